//! Random bytes from the kernel, fetched in bulk because a system call is an exit on SGX.

use std::convert::Infallible;

use rand_core::{TryCryptoRng, TryRng};
use zeroize::Zeroize;

use crate::process::sys;

/// Enough for the RANDs of 128 authentications.
const POOL_LEN: usize = 2048;

/// A pool of the kernel's random bytes. Each is wiped as it is handed out.
pub struct Random {
    pool: [u8; POOL_LEN],
    next: usize,
}

impl Default for Random {
    fn default() -> Self {
        Self {
            pool: [0; POOL_LEN],
            next: POOL_LEN,
        }
    }
}

impl Random {
    /// Draws `N` bytes.
    pub fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        let Ok(()) = self.try_fill_bytes(&mut bytes);
        bytes
    }
}

impl TryRng for Random {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(u32::from_le_bytes(self.bytes()))
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(u64::from_le_bytes(self.bytes()))
    }

    fn try_fill_bytes(&mut self, mut out: &mut [u8]) -> Result<(), Infallible> {
        while !out.is_empty() {
            if self.next == POOL_LEN {
                sys::fill_random(&mut self.pool).expect("the kernel gives no random bytes");
                self.next = 0;
            }
            let len = out.len().min(POOL_LEN - self.next);
            let (filled, rest) = out.split_at_mut(len);
            let taken = &mut self.pool[self.next..self.next + len];
            filled.copy_from_slice(taken);
            taken.zeroize();
            self.next += len;
            out = rest;
        }
        Ok(())
    }
}

impl TryCryptoRng for Random {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_differ_across_refills_and_leave_no_copy() {
        let mut random = Random::default();
        let draws: std::collections::HashSet<[u8; 24]> =
            (0..1000).map(|_| random.bytes()).collect();
        assert_eq!(draws.len(), 1000);
        assert!(random.pool[..random.next].iter().all(|&byte| byte == 0));
    }
}
