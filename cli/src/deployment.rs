//! A deployment's directory.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use corekeep_custody::{Owner, PolicyFile};
use corekeep_store::Location;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use zeroize::Zeroizing;

use crate::Config;

/// The most bytes in a configuration, a key or a token file.
const MAX_SMALL_FILE: u64 = 1 << 20;

/// Where a deployment keeps its files.
#[derive(Debug, Clone)]
pub struct Paths(pub PathBuf);

impl Paths {
    pub fn config(&self) -> PathBuf {
        self.0.join("corekeep.toml")
    }

    pub fn owner_key(&self) -> PathBuf {
        self.0.join("owner.key")
    }

    pub fn policy(&self) -> PolicyFile {
        PolicyFile(self.0.join("policy.signed"))
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join("owner.lock")
    }

    /// Reads `owner.key`. From here on this process leaves no core dump.
    pub fn owner(&self) -> Result<Owner> {
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
        Ok(Owner::load(&self.owner_key())?)
    }
}

/// A directory that `init` has set up.
#[derive(Debug, Clone)]
pub struct Deployment {
    pub paths: Paths,
    pub config: Config,
}

impl Deployment {
    pub fn open(dir: &Path) -> Result<Self> {
        let paths = Paths(std::path::absolute(dir)?);
        let file = paths.config();
        if file
            .metadata()
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
        {
            bail!(
                "{} has no corekeep.toml; name a deployment with --dir, or make one with \"corekeep --dir DIR init --plmn MCC-MNC\"",
                paths.0.display()
            );
        }
        let config =
            Config::parse(&read_small(&file)?).with_context(|| file.display().to_string())?;
        Ok(Self { paths, config })
    }

    pub fn store(&self) -> Result<Location> {
        Location::parse(&self.config.store, &self.paths.0).context("store")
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
