//! `suci deconceal`: the owner's bulk deconcealment. A serving enclave offers no such call.

use std::io::{BufRead, BufReader, Read, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::mpsc::sync_channel;

use anyhow::{Context, Result, bail, ensure};
use corekeep_aka::{DeconcealError, HomeKey, Suci, deconceal_batch};
use corekeep_curves::Backend;

use crate::deployment::{Deployment, open_input};
use crate::output::{self, counted};
use crate::vault::Vault;

/// The most lines that one thread takes at a time.
const CHUNK_LINES: usize = 1024;
/// The most bytes that are kept of a line. The rest of a longer one is skipped.
const MAX_LINE: usize = 2 * Suci::MAX_LEN;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turn SUCIs into SUPIs: one line out for each line in, in order
    Deconceal {
        /// A SUCI on each line [default: standard input]
        file: Option<PathBuf>,
        /// The curve kernel. One that this machine cannot run is an error
        #[arg(long, default_value = "auto")]
        backend: Choice,
        /// How many threads [default: one for each core]
        #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
        threads: Option<u16>,
    },
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Choice {
    Auto,
    Portable,
    Avx2,
    Ifma,
    Cuda,
    Opencl,
}

impl Choice {
    fn backend(self) -> Result<Backend> {
        if matches!(self, Self::Auto) {
            return Ok(Backend::best());
        }
        let name = format!("{self:?}").to_lowercase();
        let usable = Backend::ALL
            .into_iter()
            .filter(|backend| backend.is_available());
        let usable = usable
            .map(|backend| backend.to_string())
            .collect::<Vec<_>>()
            .join(", ");
        let Some(backend) = Backend::ALL
            .into_iter()
            .find(|backend| backend.to_string() == name)
        else {
            bail!("the {name} back end is not available in this release; choose auto, {usable}");
        };
        ensure!(
            backend.is_available(),
            "the {name} back end is not available on this CPU; choose auto, {usable}"
        );
        Ok(backend)
    }
}

impl Command {
    pub fn run(self, deployment: &Deployment) -> Result<()> {
        let Self::Deconceal {
            file,
            backend,
            threads,
        } = self;
        let backend = backend.backend()?;
        let keys = {
            let mut vault = Vault::open(deployment)?;
            vault.log(
                "deconceal",
                "the home network keys were opened for bulk use",
            )?;
            vault.keys.open_home_keys(&vault.policy)?
        };
        let input = open_input(&file.unwrap_or("-".into()))?;
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = threads
            .and_then(NonZeroU16::new)
            .map_or_else(cores, |threads| threads.get().into());
        match stream(input, keys, backend, threads)? {
            0 => {}
            failed => output::warn(format_args!(
                "{} could not be deconcealed",
                counted(failed, "line")
            )),
        }
        Ok(())
    }
}

/// Deals chunks to the threads in turn and collects them in the same turn, which keeps the order
/// and bounds the memory. Gives the number of lines that failed.
fn stream(
    input: Box<dyn Read + Send>,
    keys: Vec<HomeKey>,
    backend: Backend,
    threads: usize,
) -> Result<u64> {
    let keys = std::sync::Arc::new(keys);
    let (mut inboxes, mut outboxes) = (Vec::new(), Vec::new());
    for _ in 0..threads {
        let ((inbox, chunks), (results, outbox)) = (sync_channel::<Vec<u8>>(2), sync_channel(2));
        let keys = keys.clone();
        std::thread::Builder::new().spawn(move || {
            chunks
                .iter()
                .all(|chunk| results.send(deconceal(&keys, backend, &chunk)).is_ok())
        })?;
        inboxes.push(inbox);
        outboxes.push(outbox);
    }
    let reader = std::thread::spawn(move || -> Result<()> {
        let mut input = BufReader::with_capacity(256 * 1024, input);
        let start = input.fill_buf()?;
        ensure!(
            !start.starts_with(b"\xff\xfe") && !start.starts_with(b"\xfe\xff"),
            "it is UTF-16; save it as UTF-8"
        );
        for inbox in inboxes.iter().cycle() {
            let chunk = read_chunk(&mut input)?;
            if chunk.is_empty() || inbox.send(chunk).is_err() {
                break;
            }
        }
        Ok(())
    });

    let (mut out, mut failed) = (std::io::stdout().lock(), 0);
    for (text, failures) in outboxes
        .iter()
        .cycle()
        .map_while(|outbox| outbox.recv().ok())
    {
        output::written(out.write_all(text.as_bytes()))?;
        failed += failures;
    }
    reader
        .join()
        .expect("the reader does not panic")
        .context("cannot read the SUCIs")?;
    Ok(failed)
}

/// Reads whole lines, each with its newline. It stops early rather than wait for a slow writer.
fn read_chunk(input: &mut BufReader<impl Read>) -> std::io::Result<Vec<u8>> {
    let mut chunk = Vec::new();
    for _ in 0..CHUNK_LINES {
        let len = input
            .by_ref()
            .take(MAX_LINE as u64)
            .read_until(b'\n', &mut chunk)?;
        if len > 0 && !chunk.ends_with(b"\n") {
            if len == MAX_LINE {
                input.skip_until(b'\n')?;
                // So that a line which was cut can never pass as what is left of it.
                chunk.push(b'?');
            }
            chunk.push(b'\n');
        }
        if len == 0 || !input.buffer().contains(&b'\n') {
            break;
        }
    }
    Ok(chunk)
}

/// The lines for one chunk, and how many are errors.
fn deconceal(keys: &[HomeKey], backend: Backend, chunk: &[u8]) -> (String, u64) {
    let text = String::from_utf8_lossy(chunk);
    let (mut lines, mut sucis, mut places) = (Vec::new(), Vec::new(), Vec::new());
    for line in text.split_terminator('\n') {
        let line = line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '"'));
        lines.push(match Suci::parse(line) {
            Ok(suci) => {
                places.push(lines.len());
                sucis.push(suci);
                Ok(String::new())
            }
            Err(_) if line.is_empty() => Err("the line is empty".into()),
            Err(error) => Err(error.to_string()),
        });
    }
    deconceal_batch(keys, backend, &sucis, |lane, supi| {
        lines[places[lane]] = match (supi, sucis[lane].key_id()) {
            (Ok(supi), _) => Ok(supi.as_str().into()),
            (Err(DeconcealError::UnknownKeyId), Some(id)) => {
                let loaded: Vec<_> = keys.iter().map(|key| key.id().to_string()).collect();
                let loaded = if loaded.is_empty() {
                    "none".into()
                } else {
                    loaded.join(", ")
                };
                Err(format!(
                    "no home network key with id {id} (loaded: {loaded})"
                ))
            }
            (Err(error), _) => Err(error.to_string()),
        };
    });
    let (mut out, mut failed) = (String::with_capacity(24 * lines.len()), 0);
    for line in &lines {
        if line.is_err() {
            out.push_str("error: ");
            failed += 1;
        }
        let (Ok(text) | Err(text)) = line;
        out.extend([text, "\n"]);
    }
    (out, failed)
}
