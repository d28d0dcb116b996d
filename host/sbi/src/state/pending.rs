//! Challenges that wait for an answer. An AMF may never send one, so they expire.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::ContextId;

/// The most answers that are remembered as unsettled. The oldest are forgotten first.
const MAX_UNSETTLED: usize = 1 << 16;

/// One challenge.
pub(crate) struct Pending {
    /// The enclave's sealed context.
    pub(crate) context: Box<[u8]>,
    /// The serving network name, for the UDM's event.
    pub(crate) network: Box<str>,
    pub(crate) eap: Option<Box<EapExchange>>,
}

/// What a new challenge within the same EAP exchange needs.
pub(crate) struct EapExchange {
    /// The SUCI or SUPI that the AMF gave.
    pub(crate) identity: Box<str>,
    /// The identifier of the last request.
    pub(crate) id: u8,
    pub(crate) resyncs: u8,
}

/// A [`Pending`] with its place in the table, so that it can be put back.
pub(crate) struct Entry {
    token: u64,
    issued: Instant,
    pub(crate) pending: Pending,
}

/// Ordered by serial, which is also the order of expiry.
pub(crate) struct PendingTable {
    entries: BTreeMap<u64, Entry>,
    /// Serials whose answer came, and whose caller has not been given the result.
    unsettled: BTreeSet<u64>,
    next_serial: u64,
    lifetime: Duration,
}

impl PendingTable {
    pub(crate) fn new(lifetime: Duration) -> Self {
        Self {
            entries: BTreeMap::new(),
            unsettled: BTreeSet::new(),
            next_serial: 0,
            lifetime,
        }
    }

    /// Drops what has expired, and says how many that was.
    pub(crate) fn expire(&mut self, now: Instant) -> u64 {
        let mut expired = 0;
        while let Some(oldest) = self.entries.first_entry()
            && now.duration_since(oldest.get().issued) > self.lifetime
        {
            oldest.remove();
            expired += 1;
        }
        expired
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// When the newest challenge that still waits was issued.
    pub(crate) fn newest(&self) -> Option<Instant> {
        self.entries.last_key_value().map(|(_, entry)| entry.issued)
    }

    /// Gives the serial and token of the new entry.
    pub(crate) fn insert(&mut self, pending: Pending, now: Instant) -> (u64, u64) {
        let (serial, token) = (self.next_serial, rand::random());
        self.next_serial += 1;
        self.entries.insert(
            serial,
            Entry {
                token,
                issued: now,
                pending,
            },
        );
        (serial, token)
    }

    /// The entry is unsettled until it is put back or [settled](Self::settle).
    pub(crate) fn take(&mut self, id: ContextId) -> Option<Entry> {
        match self.entries.entry(id.serial) {
            std::collections::btree_map::Entry::Occupied(entry)
                if entry.get().token == id.token =>
            {
                if self.unsettled.len() == MAX_UNSETTLED {
                    self.unsettled.pop_first();
                }
                self.unsettled.insert(id.serial);
                Some(entry.remove())
            }
            _ => None,
        }
    }

    pub(crate) fn put_back(&mut self, id: ContextId, entry: Entry) {
        self.settle(id);
        self.entries.insert(id.serial, entry);
    }

    pub(crate) fn settle(&mut self, id: ContextId) {
        self.unsettled.remove(&id.serial);
    }

    pub(crate) fn is_unsettled(&self, id: ContextId) -> bool {
        self.unsettled.contains(&id.serial)
    }

    /// Forgets everything, when the enclave that could open it is gone.
    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.unsettled.clear();
    }
}
