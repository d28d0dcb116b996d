//! What every back end offers. Each call takes a whole batch.

use std::ops::{Deref, DerefMut};

use corekeep_aka::Sqn;
use corekeep_wire::auth::Index;
use serde::{Deserialize, Serialize};

use crate::{Draw, Drawn, Result};

/// One subscriber's row. Only the owner writes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    /// The blinded SUPI.
    pub index: Index,
    /// The sealed record.
    pub record: Vec<u8>,
    /// The highest SQN that an import has given. The next one issued is above it.
    #[serde(with = "crate::remote::sqn")]
    pub floor: Sqn,
}

/// The owner's newest policy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredPolicy {
    /// Repeats the signed version, so that a server can watch it cheaply.
    pub version: u64,
    /// The signed policy.
    pub signed: Vec<u8>,
}

/// How much a home network key has been used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyUsage {
    /// The key's id.
    pub id: u8,
    /// SUCIs deconcealed with it.
    pub count: u64,
    /// When the last was, in seconds since 1970.
    pub last_used: u64,
}

/// One sealed entry of the owner's log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    /// Its place, from 1.
    pub number: u64,
    /// The sealed entry.
    pub sealed: Vec<u8>,
}

/// One connection to a store.
///
/// Its calls block, so asynchronous code must use [`Store`](crate::Store) instead. After a call
/// fails in a transaction, the transaction is good only for rolling back.
pub trait Database: Send {
    /// Advances each card's SQN, in order, with one durable commit for all of them.
    ///
    /// Also gives the version of the policy, which is no older than the records. It cannot be part
    /// of a [`Transaction`].
    fn draw(&mut self, draws: &[Draw]) -> Result<(u64, Vec<Drawn>)>;

    /// The cards at these indexes.
    fn cards(&mut self, indexes: &[Index]) -> Result<Vec<Option<Card>>>;

    /// Up to `limit` cards whose indexes follow `after`, in the order of their indexes.
    fn scan(&mut self, after: Option<Index>, limit: usize) -> Result<Vec<Card>>;

    /// How many cards there are.
    fn count(&mut self) -> Result<u64>;

    /// For each card, the SQN above which the next will be issued.
    fn sqns(&mut self, cards: &[Card]) -> Result<Vec<Sqn>>;

    /// The policy. There is none only while `init` is at work.
    fn policy(&mut self) -> Result<Option<StoredPolicy>>;

    /// The version of the policy, or 0.
    fn policy_version(&mut self) -> Result<u64>;

    /// Adds to the counts of the home network keys.
    fn add_key_usage(&mut self, usage: &[KeyUsage]) -> Result<()>;

    /// The counts of the home network keys that have been used.
    fn key_usage(&mut self) -> Result<Vec<KeyUsage>>;

    /// Adds or replaces cards. A floor never falls.
    fn put(&mut self, cards: &[Card]) -> Result<()>;

    /// Removes cards. Their SQNs stay, so that a card which comes back goes on from there.
    fn delete(&mut self, indexes: &[Index]) -> Result<()>;

    /// Replaces the policy if its version is still `replaces` (0 for none).
    fn put_policy(&mut self, policy: &StoredPolicy, replaces: u64) -> Result<()>;

    /// Up to `limit` entries of the owner's log that follow the number `after`, in order.
    fn log(&mut self, after: u64, limit: usize) -> Result<Vec<LogEntry>>;

    /// The last entry of the log.
    fn last_log_entry(&mut self) -> Result<Option<LogEntry>>;

    /// Adds entries to the log. It fails if one's number is taken.
    fn append_log(&mut self, entries: &[LogEntry]) -> Result<()>;

    /// Starts a transaction over cards, policy and log. It never holds up a server. Use [`Transaction`].
    fn begin(&mut self, write: bool) -> Result<()>;

    /// Ends the transaction, durably if it commits.
    fn end(&mut self, commit: bool) -> Result<()>;
}

/// A transaction that rolls back unless it is committed.
pub struct Transaction<'a> {
    database: &'a mut dyn Database,
    open: bool,
}

impl<'a> Transaction<'a> {
    /// Sees the cards and the policy as they are now, whatever others write.
    pub fn read(database: &'a mut dyn Database) -> Result<Self> {
        database.begin(false)?;
        Ok(Self {
            database,
            open: true,
        })
    }

    /// Keeps other owners' commands out, and applies all of its writes or none.
    pub fn write(database: &'a mut dyn Database) -> Result<Self> {
        database.begin(true)?;
        Ok(Self {
            database,
            open: true,
        })
    }

    /// Makes the writes durable.
    pub fn commit(mut self) -> Result<()> {
        self.database.end(true)?;
        self.open = false;
        Ok(())
    }
}

impl<'a> Deref for Transaction<'a> {
    type Target = dyn Database + 'a;

    fn deref(&self) -> &Self::Target {
        self.database
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.database
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.open {
            // If this fails the connection is broken, and the database rolls back by itself.
            let _ = self.database.end(false);
        }
    }
}
