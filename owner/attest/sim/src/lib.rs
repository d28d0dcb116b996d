//! For tests: evidence in the real formats under throwaway roots, and a mock of the vendors' services.
//!
//! It shares no code with the verifier. Its roots bear the vendors' names but are made anew in each process,
//! so they can never match a pin.

#![forbid(unsafe_code)]

mod amd;
mod intel;
mod mock;
mod pki;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use amd::Snp;
pub use intel::Dcap;
pub use mock::{Mock, Response};

/// A time at which all simulated collateral is valid.
pub const NOW: u64 = 1_800_000_000;
/// A day in seconds. Statements last for 20 after [`NOW`], revocation lists for 30, and certificates for 365.
pub const DAY: u64 = 86_400;

/// Evidence with all that is needed to verify it.
#[derive(Clone)]
pub struct Sample {
    /// The report or quote.
    pub evidence: Vec<u8>,
    /// The collateral folder's files.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The SHA-256 of the root certificate.
    pub root: [u8; 32],
}

impl Sample {
    /// Writes the collateral and `evidence.bin` to `folder`, and returns the path of the latter.
    pub fn write(&self, folder: &Path) -> PathBuf {
        for (name, contents) in &self.files {
            std::fs::write(folder.join(name), contents).unwrap();
        }
        let path = folder.join("evidence.bin");
        std::fs::write(&path, &self.evidence).unwrap();
        path
    }
}

fn put(structure: &mut [u8], at: usize, field: &[u8]) {
    structure[at..at + field.len()].copy_from_slice(field);
}

fn hex(bytes: &[u8]) -> String {
    base16ct::upper::encode_string(bytes)
}

fn rfc3339(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(
        std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds),
    )
    .to_string()
}
