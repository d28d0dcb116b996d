//! Evidence from the kernel, as its `Documentation/ABI/testing/configfs-tsm` describes.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use corekeep_wire::unlock::{Hardware, Proof};

/// Where the kernel offers reports.
pub const REPORTS: &str = "/sys/kernel/config/tsm/report";
/// Our folder there. Its name is fixed, so that root can make it and give it to another user.
const ENTRY: &str = "corekeep";
/// The most bytes in one of its files: the kernel's `TSM_OUTBLOB_MAX`.
const MAX_LEN: u64 = 32 * 1024;
/// How often a report is asked for while other processes write to the folder.
const TRIES: u32 = 4;

/// A folder from which reports can be read.
#[derive(Debug)]
pub struct Tsm {
    folder: PathBuf,
    kind: Hardware,
    turn: Mutex<()>,
}

impl Tsm {
    /// Makes or reuses a folder in `reports`. After this only the files in it are opened.
    pub fn open(reports: &Path) -> Result<Self, String> {
        let folder = reports.join(ENTRY);
        if let Err(error) = fs::create_dir(&folder)
            && !folder.is_dir()
        {
            let advice = match error.kind() {
                ErrorKind::PermissionDenied => "have root make it, and give this user its files",
                _ => {
                    "it needs an SEV-SNP or TDX guest with Linux 6.7, configfs mounted, and the \
                     module sev-guest or tdx-guest"
                }
            };
            return Err(format!(
                "cannot make {}: {error}; {advice}",
                folder.display()
            ));
        }
        let kind = match read(&folder, "provider")?.trim_ascii() {
            b"sev_guest" => Hardware::Snp,
            b"tdx_guest" => Hardware::Tdx,
            other => {
                return Err(format!(
                    "{} has the provider \"{}\", and Corekeep knows only sev_guest and tdx_guest",
                    folder.display(),
                    other[..other.len().min(32)].escape_ascii()
                ));
            }
        };
        // A guest under an SVSM may not ask for the default, VMPL 0.
        if kind == Hardware::Snp && number(&folder, "privlevel_floor")? > 0 {
            write(&folder, "privlevel", &read(&folder, "privlevel_floor")?)?;
        }
        let turn = Mutex::new(());
        Ok(Self { folder, kind, turn })
    }

    /// The folder whose files [`Tsm::attest`] opens.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The hardware that answers.
    pub fn kind(&self) -> Hardware {
        self.kind
    }

    /// Has the hardware vouch for `report_data`. The kernel waits up to 30 s for a TDX quote.
    pub fn attest(&self, report_data: &[u8; 64]) -> Result<Proof, String> {
        let (evidence, certificates) = self.blobs(report_data)?;
        Ok(Proof::Hardware {
            kind: self.kind,
            evidence,
            certificates,
        })
    }

    /// The report or quote, and the certificates that came with it.
    pub(crate) fn blobs(&self, report_data: &[u8; 64]) -> Result<(Vec<u8>, Vec<u8>), String> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = &self.folder;
        for _ in 0..TRIES {
            let before = number(folder, "generation")?;
            write(folder, "inblob", report_data)?;
            let blobs = match self.kind {
                Hardware::Snp => (read(folder, "outblob")?, read(folder, "auxblob")?),
                _ => (quote(folder)?, Vec::new()),
            };
            if number(folder, "generation")?.checked_sub(before) == Some(1) {
                return Ok(blobs);
            }
        }
        Err(format!(
            "another process wrote to {} during each of {TRIES} tries",
            folder.display()
        ))
    }
}

/// A host that cannot make a quote shows as an error, or as an empty file.
fn quote(folder: &Path) -> Result<Vec<u8>, String> {
    match read(folder, "outblob") {
        Ok(quote) if quote.is_empty() => Err("the TDX quote is empty".into()),
        outcome => outcome,
    }
    .map_err(|error| format!("{error}; check that the host runs Intel's quote generation service"))
}

fn read(folder: &Path, name: &str) -> Result<Vec<u8>, String> {
    let (path, mut bytes) = (folder.join(name), Vec::new());
    File::open(&path)
        .and_then(|file| file.take(MAX_LEN + 1).read_to_end(&mut bytes))
        .and_then(|len| match len as u64 {
            ..=MAX_LEN => Ok(bytes),
            _ => Err(io::Error::other(format!("it is over {MAX_LEN} bytes"))),
        })
        .map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn number(folder: &Path, name: &str) -> Result<u64, String> {
    str::from_utf8(read(folder, name)?.trim_ascii())
        .ok()
        .and_then(|text| text.parse().ok())
        .ok_or_else(|| format!("{} is not a number", folder.join(name).display()))
}

/// configfs passes a binary attribute on only when it is closed.
fn write(folder: &Path, name: &str, bytes: &[u8]) -> Result<(), String> {
    let path = folder.join(name);
    (OpenOptions::new().write(true).open(&path))
        .and_then(|mut file| file.write_all(bytes))
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}
