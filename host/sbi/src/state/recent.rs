//! Which challenges went to which card lately. Only an AUTS that answers one may lower an SQN.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use corekeep_wire::auth::Index;

/// Two generations of fingerprints. A challenge is remembered for one period at least, unless
/// `capacity` newer ones come first, and for two at most.
pub(crate) struct RecentChallenges {
    young: HashSet<u64>,
    old: HashSet<u64>,
    born: Instant,
    period: Duration,
    capacity: usize,
}

impl RecentChallenges {
    pub(crate) fn new(period: Duration, capacity: usize, now: Instant) -> Self {
        Self {
            young: HashSet::new(),
            old: HashSet::new(),
            born: now,
            period,
            capacity,
        }
    }

    pub(crate) fn insert(&mut self, index: Index, rand: &[u8; 16], now: Instant) {
        self.age(now);
        self.young.insert(fingerprint(index, rand));
    }

    /// Whether the challenge is recent. It is so only once.
    pub(crate) fn take(&mut self, index: Index, rand: &[u8; 16], now: Instant) -> bool {
        self.age(now);
        let fingerprint = fingerprint(index, rand);
        self.young.remove(&fingerprint) || self.old.remove(&fingerprint)
    }

    fn age(&mut self, now: Instant) {
        let age = now.duration_since(self.born);
        if age > self.period || self.young.len() >= self.capacity {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            // Keeping to the period's beat is what bounds the age of the old generation.
            self.born = now.min(self.born + self.period);
            if age > 2 * self.period {
                self.old.clear();
                self.born = now;
            }
        }
    }
}

/// The caller of `take` has verified an AUTS over `rand`, so nobody can search for a collision.
fn fingerprint(index: Index, rand: &[u8; 16]) -> u64 {
    let rand = u128::from_ne_bytes(*rand);
    #[allow(
        clippy::cast_possible_truncation,
        reason = "the halves are folded together"
    )]
    let folded = (rand >> 64) as u64 ^ rand as u64;
    index.prefix() ^ folded
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rand(number: u8) -> [u8; 16] {
        u128::from(number).to_be_bytes()
    }

    #[test]
    fn a_challenge_is_recent_once_for_its_own_card_and_not_for_ever() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let (card, other) = (Index([1; 16]), Index([2; 16]));
        let mut recent = RecentChallenges::new(10 * second, 100, start);
        (1..=3).for_each(|number| recent.insert(card, &rand(number), start));
        assert!(!recent.take(other, &rand(1), start));
        assert!(recent.take(card, &rand(1), start));
        assert!(!recent.take(card, &rand(1), start));
        assert!(recent.take(card, &rand(2), start + 19 * second));
        assert!(!recent.take(card, &rand(3), start + 21 * second));
    }

    #[test]
    fn a_flood_keeps_it_within_its_capacity() {
        let now = Instant::now();
        let mut recent = RecentChallenges::new(Duration::from_secs(10), 10, now);
        (0..=255).for_each(|number| recent.insert(Index([1; 16]), &rand(number), now));
        assert!(recent.young.len() + recent.old.len() <= 20);
        assert!(recent.take(Index([1; 16]), &rand(250), now));
    }
}
