//! Sorts sealed cards by index, in memory that does not grow with their number.
//!
//! Indexes are random, so cards in a file's order would each land on another page of the store.
//! In order they are written in one pass, and a subscriber's repeated lines come together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::Rc;

use corekeep_aka::Sqn;
use corekeep_wire::auth::Index;

/// Cards that are sorted in memory at a time: about 20 MiB.
const RUN_LEN: usize = 1 << 17;

/// A sealed card, and the line from which it came. The order of the fields is the sort order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Staged {
    pub index: Index,
    pub line: u64,
    pub floor: Sqn,
    pub record: Vec<u8>,
}

/// Takes cards in any order. Full runs go to a file that has no name, and hold only ciphertext.
pub struct Sorter {
    directory: PathBuf,
    run_len: usize,
    run: Vec<Staged>,
    file: Option<Rc<File>>,
    /// Where each run on disk starts, and how many cards it has.
    spilled: Vec<(u64, usize)>,
}

type Run = Box<dyn Iterator<Item = io::Result<Staged>>>;

impl Sorter {
    /// A sorter whose file, if it needs one, is in `directory`.
    pub fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            run_len: RUN_LEN,
            run: Vec::new(),
            file: None,
            spilled: Vec::new(),
        }
    }

    pub fn push(&mut self, card: Staged) -> io::Result<()> {
        if self.run.len() == self.run_len {
            self.spill()?;
        }
        self.run.push(card);
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            None => Rc::new(tempfile::tempfile_in(&self.directory)?),
        };
        let mut out = BufWriter::with_capacity(1 << 16, &**self.file.insert(file));
        self.spilled.push((out.stream_position()?, self.run.len()));
        self.run.sort_unstable();
        for Staged {
            index,
            line,
            floor,
            record,
        } in self.run.drain(..)
        {
            let len = u16::try_from(record.len()).map_err(io::Error::other)?;
            for field in [
                &index.0[..],
                &line.to_be_bytes(),
                &floor.to_bytes(),
                &len.to_be_bytes(),
                &record,
            ] {
                out.write_all(field)?;
            }
        }
        out.flush()
    }

    /// All of the cards, by index and then by line.
    pub fn sorted(mut self) -> io::Result<impl Iterator<Item = io::Result<Staged>>> {
        self.run.sort_unstable();
        let mut runs: Vec<Run> = vec![Box::new(self.run.into_iter().map(Ok))];
        if let Some(file) = self.file {
            for (offset, count) in self.spilled {
                let mut input = BufReader::with_capacity(
                    1 << 15,
                    At {
                        file: file.clone(),
                        offset,
                    },
                );
                runs.push(Box::new((0..count).map(move |_| read_card(&mut input))));
            }
        }
        let mut heads = BinaryHeap::new();
        for (number, run) in runs.iter_mut().enumerate() {
            heads.extend(run.next().transpose()?.map(|card| Reverse((card, number))));
        }
        Ok(std::iter::from_fn(move || {
            let Reverse((card, number)) = heads.pop()?;
            Some(runs[number].next().transpose().map(|next| {
                heads.extend(next.map(|next| Reverse((next, number))));
                card
            }))
        }))
    }
}

/// Reads a shared file from a position of its own.
struct At {
    file: Rc<File>,
    offset: u64,
}

impl Read for At {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read_at(out, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}

fn read_card(input: &mut impl Read) -> io::Result<Staged> {
    fn field<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        input.read_exact(&mut bytes).map(|()| bytes)
    }
    let (index, line, floor) = (
        Index(field(input)?),
        u64::from_be_bytes(field(input)?),
        Sqn::from_bytes(field(input)?),
    );
    let mut record = vec![0; u16::from_be_bytes(field(input)?).into()];
    input.read_exact(&mut record)?;
    Ok(Staged {
        index,
        line,
        floor,
        record,
    })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn any_number_of_runs_merges_into_the_sorted_whole() {
        let mut random = rand::rngs::StdRng::seed_from_u64(1);
        for count in [0, 1, 7, 8, 14, 15, 500] {
            let card = |line| Staged {
                index: Index([random.random_range(0..40); 16]),
                line,
                floor: Sqn::from_bytes(random.random()),
                record: vec![random.random(); random.random_range(0..700)],
            };
            let mut cards: Vec<_> = (0..count).map(card).collect();
            let mut sorter = Sorter {
                run_len: 7,
                ..Sorter::new(std::env::temp_dir())
            };
            cards
                .iter()
                .for_each(|card| sorter.push(card.clone()).unwrap());
            cards.sort();
            assert_eq!(
                sorter
                    .sorted()
                    .unwrap()
                    .collect::<io::Result<Vec<_>>>()
                    .unwrap(),
                cards
            );
        }
    }
}
