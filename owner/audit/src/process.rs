//! Searches a process's memory through `/proc`, as an attacker with the same rights would.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::{CHUNK, Examination, Needles, Scanner};

/// How often the search starts again because the process changed its mappings meanwhile.
const ATTEMPTS: usize = 3;

struct Mapping {
    addresses: Range<u64>,
    secret: bool,
    /// Whether any page of it is in memory or in swap.
    used: bool,
    /// Whether its pages are the kernel's own, such as its clock, and not the process's memory.
    kernels: bool,
}

/// Examines the process `pid`, whose job is `name`.
pub fn examine_process(needles: &Needles, name: &str, pid: u32) -> Examination {
    let attempt = || {
        let mut scanner = needles.scanner();
        let outcome = read(pid, &mut scanner);
        Examination::new(name.into(), Some(pid), scanner, outcome)
    };
    let mut examination = attempt();
    for _ in 1..ATTEMPTS {
        if examination.verdict == crate::Verdict::NotExamined {
            examination = attempt();
        }
    }
    examination
}

/// Gives the size of the secret memory that the kernel refused to show.
fn read(pid: u32, scanner: &mut Scanner<'_>) -> io::Result<u64> {
    let memory = File::open(format!("/proc/{pid}/mem")).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => {
            io::Error::other("this user may not read its memory; root may")
        }
        _ => error,
    })?;
    let mappings = mappings(&String::from_utf8_lossy(&fs::read(format!(
        "/proc/{pid}/smaps"
    ))?));
    if mappings.is_empty() {
        return Err(io::Error::other("it has ended"));
    }
    let (mut chunk, mut hidden) = (vec![0; CHUNK], 0);
    for Mapping {
        mut addresses,
        secret,
        used,
        ..
    } in mappings
    {
        while (used || secret) && !addresses.is_empty() {
            let left = addresses.end - addresses.start;
            let len = usize::try_from(left).map_or(CHUNK, |left| left.min(CHUNK));
            match memory.read_at(&mut chunk[..len], addresses.start) {
                Ok(0) => return Err(io::Error::other("it has ended")),
                Ok(len) => {
                    scanner.feed(&chunk[..len]);
                    addresses.start += len as u64;
                }
                Err(_) if secret => {
                    hidden += left;
                    break;
                }
                Err(error) => {
                    return Err(io::Error::other(format!(
                        "at {:#x}: {error}",
                        addresses.start
                    )));
                }
            }
        }
    }
    Ok(hidden)
}

fn mappings(smaps: &str) -> Vec<Mapping> {
    let mut mappings: Vec<Mapping> = Vec::new();
    for line in smaps.lines() {
        let mut words = line.split_ascii_whitespace();
        let first = words.next().unwrap_or("");
        let address = |hex| u64::from_str_radix(hex, 16).ok();
        if let Some((start, end)) = first
            .split_once('-')
            .and_then(|(a, b)| address(a).zip(address(b)))
        {
            let name = words.nth(4).unwrap_or("");
            mappings.push(Mapping {
                addresses: start..end,
                secret: name == "/secretmem",
                used: false,
                kernels: name.starts_with("[vvar"),
            });
        } else if let ("Rss:" | "Swap:", Some(mapping)) = (first, mappings.last_mut()) {
            mapping.used |= words.next() != Some("0");
        } else if let ("VmFlags:", Some(mapping)) = (first, mappings.last_mut()) {
            mapping.kernels |= words.any(|flag| flag == "pf");
        }
    }
    mappings.retain(|mapping| !mapping.kernels);
    mappings
}
