//! What a server remembers between requests. Each table has a ceiling, and expires without a timer.

mod context_id;
mod handles;
mod key_usage;
mod pending;
mod recent;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use context_id::ContextId;
pub(crate) use handles::Handles;
pub(crate) use key_usage::KeyUsageCounts;
pub(crate) use pending::{EapExchange, Entry, Pending, PendingTable};
pub(crate) use recent::RecentChallenges;

/// No table is left half-changed by a panic, so a poisoned lock is as good as any.
pub(crate) fn lock<T>(table: &Mutex<T>) -> MutexGuard<'_, T> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}
