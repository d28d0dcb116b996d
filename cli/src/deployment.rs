//! A deployment's directory.

use std::ffi::OsString;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use corekeep_custody::log::HeadFile;
use corekeep_custody::{KeyFile, Owner, PolicyFile};
use corekeep_store::Location;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use zeroize::Zeroizing;

use crate::{Config, prompt};

/// The most bytes in a configuration, a key or a token file.
const MAX_SMALL_FILE: u64 = 1 << 20;

/// Where a deployment keeps its files.
#[derive(Debug, Clone)]
pub struct Paths {
    /// Absolute.
    pub dir: PathBuf,
    /// The file that holds the passphrase of `owner.key`.
    pub passphrase_file: Option<PathBuf>,
}

impl Paths {
    pub fn new(dir: &Path, passphrase_file: Option<PathBuf>) -> Result<Self> {
        Ok(Self {
            dir: std::path::absolute(dir).context("--dir")?,
            passphrase_file,
        })
    }

    /// The arguments for another run of this program in this deployment.
    pub fn command(&self, words: &[&str]) -> Vec<OsString> {
        let dir = ["--dir".into(), self.dir.clone().into()];
        dir.into_iter()
            .chain(words.iter().map(Into::into))
            .collect()
    }

    pub fn config(&self) -> PathBuf {
        self.dir.join("corekeep.toml")
    }

    pub fn owner_key(&self) -> PathBuf {
        self.dir.join("owner.key")
    }

    pub fn policy(&self) -> PolicyFile {
        PolicyFile(self.dir.join("policy.signed"))
    }

    pub fn log_head(&self) -> HeadFile {
        HeadFile(self.dir.join("log.head"))
    }

    pub fn lock(&self) -> PathBuf {
        self.dir.join("owner.lock")
    }

    /// Reads `owner.key`. From here on this process leaves no core dump.
    pub fn owner(&self) -> Result<Owner> {
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
        let path = self.owner_key();
        let file = KeyFile::read(&path)?;
        if !file.has_passphrase() {
            return Ok(file.open(b"")?);
        }
        Ok(file.open(&prompt::passphrase(self.passphrase_file.as_deref())?)?)
    }
}

/// A directory that `init` has set up.
#[derive(Debug, Clone)]
pub struct Deployment {
    pub paths: Paths,
    pub config: Config,
}

impl Deployment {
    pub fn open(paths: Paths) -> Result<Self> {
        let file = paths.config();
        if file
            .metadata()
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
        {
            bail!(
                "{} has no corekeep.toml; name a deployment with --dir, or make one with \"corekeep --dir DIR init --plmn MCC-MNC\"",
                paths.dir.display()
            );
        }
        let config =
            Config::parse(&read_small(&file)?).with_context(|| file.display().to_string())?;
        Ok(Self { paths, config })
    }

    pub fn store(&self) -> Result<Location> {
        Location::parse(&self.config.store, &self.paths.dir).context("store")
    }
}

/// Opens a file, or standard input for `-`.
pub fn open_input(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(std::io::stdin()));
    }
    let file =
        std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!path.is_dir(), "{} is a directory", path.display());
    Ok(Box::new(file))
}

/// Reads a short file, or standard input for `-`, into memory that is wiped.
pub fn read_small(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(16 * 1024));
    (open_input(path)?
        .take(MAX_SMALL_FILE + 1)
        .read_to_end(&mut bytes))
    .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MAX_SMALL_FILE,
        "{} is over the limit of 1 MiB",
        path.display()
    );
    Ok(bytes)
}
