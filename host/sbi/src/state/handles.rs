//! Sealed KAMFs under random handles.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// How often a full table is searched for expired handles.
const SWEEP_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Handles {
    /// The sealed key, and when it was last used.
    keys: HashMap<[u8; 16], (Box<[u8]>, Instant)>,
    capacity: usize,
    lifetime: Duration,
    swept: Instant,
}

impl Handles {
    pub(crate) fn new(capacity: usize, lifetime: Duration, now: Instant) -> Self {
        Self {
            keys: HashMap::new(),
            capacity,
            lifetime,
            swept: now,
        }
    }

    /// `None` if the table is full.
    pub(crate) fn insert(&mut self, sealed: &[u8], now: Instant) -> Option<[u8; 16]> {
        if self.keys.len() >= self.capacity && now.duration_since(self.swept) > SWEEP_PAUSE {
            self.keys
                .retain(|_, (_, used)| now.duration_since(*used) <= self.lifetime);
            self.swept = now;
        }
        (self.keys.len() < self.capacity).then(|| {
            let handle = rand::random();
            self.keys.insert(handle, (sealed.into(), now));
            handle
        })
    }

    pub(crate) fn get(&mut self, handle: &[u8; 16], now: Instant) -> Option<Box<[u8]>> {
        let (sealed, used) = self.keys.get_mut(handle)?;
        if now.duration_since(*used) > self.lifetime {
            self.keys.remove(handle);
            return None;
        }
        *used = now;
        Some(sealed.clone())
    }

    pub(crate) fn remove(&mut self, handle: &[u8; 16]) -> bool {
        self.keys.remove(handle).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn use_keeps_a_handle_alive_and_expiry_makes_room() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let mut handles = Handles::new(2, 10 * second, start);
        let (used, idle) = (
            handles.insert(b"a", start).unwrap(),
            handles.insert(b"b", start).unwrap(),
        );
        assert_eq!(handles.insert(b"c", start + 5 * second), None);
        assert!(handles.get(&used, start + 8 * second).is_some());
        assert!(handles.insert(b"c", start + 12 * second).is_some());
        assert_eq!(
            handles.get(&used, start + 12 * second).as_deref(),
            Some(&b"a"[..])
        );
        assert_eq!(handles.get(&idle, start + 12 * second), None);
    }
}
