//! What a back end offers beyond [`Database`], to the batcher and to a move.

use serde::{Deserialize, Serialize};

use crate::counter::Counter;
use crate::{Database, KeyUsage, Result, StoreError};

pub(crate) trait Backend: Database {
    /// False if the other end is known to have closed the connection.
    fn is_connected(&mut self) -> bool;

    fn standing(&mut self) -> Result<Standing>;

    /// Starts an owner's transaction whatever the standing is, and gives the standing.
    fn lock(&mut self) -> Result<Standing>;

    /// Waits for every write in progress, then durably replaces the standing if it is still `old`.
    fn swap_standing(&mut self, old: &Standing, new: &Standing) -> Result<()>;

    /// Up to `limit` counters whose slots follow `after`, in order. Removed cards have them too.
    fn counters(&mut self, after: Option<i64>, limit: usize) -> Result<Vec<(i64, Counter)>>;

    /// Adds counters for slots that have none.
    fn put_counters(&mut self, counters: &[(i64, Counter)]) -> Result<()>;

    /// As [`Database::add_key_usage`], whatever the standing is.
    fn put_key_usage(&mut self, usage: &[KeyUsage]) -> Result<()>;

    /// Removes everything but the standing.
    fn clear(&mut self) -> Result<()>;
}

/// Whether a store may be used, and the last move that it had a part in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub(crate) phase: Phase,
    /// A random number that both stores of one move hold.
    pub(crate) token: i64,
    /// The id of the deployment that moved.
    pub(crate) deployment: String,
    /// Where to, for messages.
    pub(crate) destination: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Phase {
    InUse = 0,
    /// It is being copied, and the move can still be called off.
    Leaving = 1,
    /// Its copy may have issued SQNs.
    Left = 2,
    /// It is being filled.
    Arriving = 3,
}

impl Phase {
    pub(crate) fn from_column(number: i32) -> Result<Self> {
        [Self::InUse, Self::Leaving, Self::Left, Self::Arriving]
            .into_iter()
            .find(|phase| *phase as i32 == number)
            .ok_or_else(|| StoreError::Failed(format!("its standing, {number}, is unknown")))
    }
}

impl Standing {
    pub(crate) fn with(&self, phase: Phase) -> Self {
        Self {
            phase,
            ..self.clone()
        }
    }

    /// Fails unless servers and owners may use the store.
    pub(crate) fn admit(&self) -> Result<()> {
        let to = self.destination.escape_debug();
        Err(StoreError::Fenced(match self.phase {
            Phase::InUse => return Ok(()),
            Phase::Leaving => format!(
                "the store is being moved to {to}; if that was interrupted, run \"corekeep store move\" again, or with --cancel"
            ),
            Phase::Left => format!(
                "the store has moved to {to}; run \"corekeep store move\" with that store's URL to follow it"
            ),
            Phase::Arriving => "the store is the destination of an unfinished move; run \"corekeep store move\" again from the old store".into(),
        }))
    }

    /// Fails if another move has changed the standing from `expected`.
    pub(crate) fn expect(&self, expected: &Self) -> Result<()> {
        if self == expected {
            return Ok(());
        }
        Err(StoreError::Fenced(
            "another \"corekeep store move\" took over meanwhile; let it finish".into(),
        ))
    }
}
