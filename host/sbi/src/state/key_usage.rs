//! Counts the use of each home network key, and adds it to the store's count now and then.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use corekeep_store::{KeyUsage, Store};
use tokio::sync::Notify;

use super::lock;

/// How long counts gather. A crash loses at most this much of them.
const GATHER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct KeyUsageCounts {
    counts: Mutex<BTreeMap<u8, u64>>,
    changed: Notify,
}

impl KeyUsageCounts {
    pub(crate) fn add(&self, key_id: u8, count: u64) {
        let mut counts = lock(&self.counts);
        if counts.is_empty() {
            self.changed.notify_one();
        }
        *counts.entry(key_id).or_default() += count;
    }

    /// Sleeps for as long as no key is used.
    pub(crate) async fn keep_flushing(&self, store: &Store) {
        loop {
            self.changed.notified().await;
            tokio::time::sleep(GATHER).await;
            self.flush(store).await;
        }
    }

    pub(crate) async fn flush(&self, store: &Store) {
        let counts = std::mem::take(&mut *lock(&self.counts));
        let last_used = SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |now| now.as_secs());
        let usage: Vec<_> = counts
            .iter()
            .map(|(&id, &count)| KeyUsage {
                id,
                count,
                last_used,
            })
            .collect();
        if !usage.is_empty() && store.add_key_usage(usage).await.is_err() {
            counts
                .into_iter()
                .for_each(|(id, count)| self.add(id, count));
        }
    }
}
