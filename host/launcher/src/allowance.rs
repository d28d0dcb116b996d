//! The host's count of what is left of a grant, so that it renews in time. The enclave keeps its own.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

/// How long a call waits for a renewal that is late.
const RENEWAL_WAIT: Duration = Duration::from_secs(2);

/// The calls that an enclave will still answer. At first there is no limit.
pub struct Allowance {
    used: AtomicU64,
    limit: AtomicU64,
    renew_at: AtomicU64,
    /// A call has waited in vain, so later ones need not.
    lapsed: AtomicBool,
    due: Notify,
    renewed: Notify,
}

impl Allowance {
    pub(crate) fn unlimited() -> Self {
        Self {
            used: 0.into(),
            limit: u64::MAX.into(),
            renew_at: u64::MAX.into(),
            lapsed: false.into(),
            due: Notify::new(),
            renewed: Notify::new(),
        }
    }

    /// Notes a grant for so many `operations` after the first `from`. It is due half-way.
    pub fn set(&self, from: u64, operations: Option<u64>) {
        let after = |part| operations.map_or(u64::MAX, |count| from.saturating_add(count / part));
        self.limit.store(after(1), SeqCst);
        self.renew_at.store(after(2), SeqCst);
        self.lapsed.store(false, SeqCst);
        self.renewed.notify_waiters();
        self.due.notify_one();
    }

    /// How many calls are left, if the grant expires.
    pub fn left(&self) -> Option<u64> {
        let limit = Some(self.limit.load(SeqCst)).filter(|limit| *limit != u64::MAX)?;
        Some(limit.saturating_sub(self.used.load(SeqCst)))
    }

    /// Whether it is time to renew.
    pub fn is_due(&self) -> bool {
        self.used.load(SeqCst) >= self.renew_at.load(SeqCst)
    }

    /// Waits until it is. Only one task may wait.
    pub async fn until_due(&self) {
        while !self.is_due() {
            self.due.notified().await;
        }
    }

    /// Counts one call. False if the grant has expired.
    pub(crate) async fn take(&self) -> bool {
        // Boxed, so that the rare wait does not enlarge every call's future.
        self.try_take() || Box::pin(self.take_late()).await
    }

    /// Takes back a call that was not sent.
    pub(crate) fn refund(&self) {
        self.used.fetch_sub(1, SeqCst);
    }

    fn try_take(&self) -> bool {
        let count = |used| (used < self.limit.load(SeqCst)).then_some(used + 1);
        let Ok(before) = self.used.fetch_update(SeqCst, SeqCst, count) else {
            return false;
        };
        if before + 1 == self.renew_at.load(SeqCst) {
            self.due.notify_one();
        }
        true
    }

    async fn take_late(&self) -> bool {
        let wait = async {
            loop {
                let renewed = self.renewed.notified();
                if self.try_take() {
                    return true;
                } else if self.lapsed.load(SeqCst) {
                    return false;
                }
                renewed.await;
            }
        };
        timeout(RENEWAL_WAIT, wait).await.unwrap_or_else(|_| {
            self.lapsed.store(true, SeqCst);
            false
        })
    }
}
