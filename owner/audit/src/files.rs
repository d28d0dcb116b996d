//! Searches the files under a directory.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::{CHUNK, Examination, Needles, Scanner};

/// Examines every regular file under `directory` but `exempt`. Links to directories are not followed.
pub fn examine_files(needles: &Needles, directory: &Path, exempt: &Path) -> Vec<Examination> {
    let (mut examined, mut waiting) = (Vec::new(), vec![directory.to_owned()]);
    while let Some(path) = waiting.pop() {
        let mut scanner = needles.scanner();
        let outcome = if path == exempt {
            continue;
        } else if path.is_dir() && (path == directory || !path.is_symlink()) {
            match fs::read_dir(&path).and_then(|entries| entries.collect::<io::Result<Vec<_>>>()) {
                Ok(entries) => {
                    waiting.extend(entries.iter().map(fs::DirEntry::path));
                    continue;
                }
                Err(error) => Err(error),
            }
        } else {
            match path.metadata() {
                Ok(metadata) if !metadata.is_file() => continue,
                metadata => metadata.and_then(|_| read(&path, &mut scanner)),
            }
        };
        // A running server removes its temporary files at any time.
        if !outcome
            .as_ref()
            .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        {
            examined.push(Examination::new(
                path.display().to_string(),
                None,
                scanner,
                outcome,
            ));
        }
    }
    examined.sort_by(|a, b| a.name.cmp(&b.name));
    examined
}

fn read(path: &Path, scanner: &mut Scanner<'_>) -> io::Result<u64> {
    let (mut file, mut chunk) = (File::open(path)?, vec![0; CHUNK]);
    loop {
        match file.read(&mut chunk)? {
            0 => return Ok(0),
            len => scanner.feed(&chunk[..len]),
        }
    }
}
