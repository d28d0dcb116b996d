//! Bounds the threads that serve connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub struct Seats(Arc<AtomicUsize>);

impl Seats {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(count.into()))
    }

    /// Runs `work` on a thread. False if every seat is taken.
    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) -> bool {
        struct Seat(Arc<AtomicUsize>);
        impl Drop for Seat {
            fn drop(&mut self) {
                self.0.fetch_add(1, Ordering::Relaxed);
            }
        }
        let take = |free: usize| free.checked_sub(1);
        if (self
            .0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take))
        .is_err()
        {
            return false;
        }
        let seat = Seat(self.0.clone());
        let thread = std::thread::Builder::new().spawn(move || {
            work();
            drop(seat);
        });
        thread.is_ok()
    }
}
