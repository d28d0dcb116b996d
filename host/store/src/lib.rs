//! The vault: sealed records under blinded indexes, their SQNs, and the owner's signed policy.
//!
//! A [`Database`] is one connection to a back end. The owner's commands use it directly, and a
//! server uses it through [`Store`], which is asynchronous and batches. Other writers may always be
//! at work: more servers, and the owner.

#![forbid(unsafe_code)]

mod backend;
mod batcher;
mod counter;
mod database;
mod location;
mod postgres;
mod relocate;
mod remote;
mod sqlite;

pub use batcher::{Store, Versioned};
pub use counter::{CommittedSqn, Draw, Drawn, Resync};
pub use database::{Card, Database, KeyUsage, LogEntry, StoredPolicy, Transaction};
pub use location::Location;
pub use postgres::{PostgresUrl, TemporarySchema};
pub use relocate::{Copied, Relocation};
pub use remote::{Carrier, Dial, Session};

/// Why the store failed. No message holds a password, an identity or a key.
#[derive(Debug, Clone, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum StoreError {
    /// The URL, or a file that it names, cannot be used.
    #[error("{0}")]
    Url(String),
    /// There is no store there.
    #[error("{0} is missing or is not part of a Corekeep store")]
    Missing(String),
    /// A new store would overwrite an old one.
    #[error("{0} already holds a store")]
    Exists(String),
    /// A later release wrote it.
    #[error("{what} has format {found}, and this release reads format {known}; upgrade Corekeep")]
    Newer {
        /// The file or database.
        what: String,
        /// Its format.
        found: u32,
        /// Ours.
        known: u32,
    },
    /// A move has taken the store out of use, or stands in the way of another.
    #[error("{0}")]
    Fenced(String),
    /// More is waiting than the store takes, or another writer held it for too long.
    #[error("the store is busy; try again")]
    Busy,
    /// Another owner's command came between a read of the policy and its update.
    #[error("another command changed the policy meanwhile; run this one again")]
    PolicyChanged,
    /// The disk or the database failed.
    #[error("the store failed: {0}")]
    Failed(String),
}

/// The result of a store's call.
pub type Result<T> = std::result::Result<T, StoreError>;
