//! Where a store is, and how to connect to it.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::sqlite::Sqlite;
use crate::{Database, Result, StoreError};

/// A parsed store URL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    /// A directory of SQLite files.
    Sqlite(PathBuf),
}

impl Location {
    /// Parses `sqlite:DIRECTORY`. A relative directory is taken from `base`.
    pub fn parse(url: &str, base: &Path) -> Result<Self> {
        match url.split_once(':') {
            Some(("sqlite", path)) => match path.strip_prefix("//").unwrap_or(path) {
                "" => Err(StoreError::Url("the store's URL names no directory".into())),
                path => Ok(Self::Sqlite(base.join(path))),
            },
            _ => Err(StoreError::Url(
                "the store's URL must look like sqlite:DIRECTORY".into(),
            )),
        }
    }

    /// Makes an empty store.
    pub fn create(&self) -> Result<Box<dyn Database>> {
        match self {
            Self::Sqlite(directory) => Ok(Box::new(Sqlite::create(directory)?)),
        }
    }

    /// Connects to an existing store.
    pub fn open(&self) -> Result<Box<dyn Database>> {
        match self {
            Self::Sqlite(directory) => Ok(Box::new(Sqlite::open(directory)?)),
        }
    }

    /// The directory that holds the store's files, if it is on this machine.
    pub fn directory(&self) -> Option<&Path> {
        match self {
            Self::Sqlite(directory) => Some(directory),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(directory) => write!(f, "sqlite:{}", directory.display()),
        }
    }
}
