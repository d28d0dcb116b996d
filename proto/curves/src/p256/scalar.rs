//! A secret scalar in the form that the ladder consumes, clear of the ladder's exceptions.
//!
//! The ladder passes through the multiples m·P and (m + 1)·P for each m that is a run of the
//! scalar's leading bits. It fails only if the two are opposite, that is if 2m + 1 is a multiple of
//! the order n. The order is prime, so that depends on the scalar and never on the point.
//!
//! Only x is wanted, so k may be replaced by ±k plus a multiple of n. With j = min(k, n − k), the
//! ladder runs on 2n − j. That always has 257 bits, and exceeds (3n − 1) / 2. The only other
//! exception in range is m = (n − 1) / 2, which leads the numbers from 2n − 2 to 2n + 1. So j = 2
//! runs on 2n + 2 instead. So does j = 1, whose result is then replaced by the point itself.

use core::array::from_fn;
use core::hint::black_box;

use super::words::{Words, add, from_be_bytes, mask, select, sub};

/// One for each bit after the first.
const STEPS: usize = 256;

/// SEC 2, section 2.4.2.
const ORDER: Words = [
    0xf3b9_cac2_fc63_2551,
    0xbce6_faad_a717_9e84,
    u64::MAX,
    0xffff_ffff_0000_0000,
];

pub struct Scalar {
    swaps: [u8; STEPS],
    /// All ones if the ladder's points must trade places once more at the end.
    pub last_swap: u64,
    /// All ones if the scalar is ±1.
    pub is_unit: u64,
}

impl Scalar {
    /// Takes a big-endian number for which [`is_valid`] holds.
    pub fn new(bytes: &[u8; 32]) -> Self {
        let k = from_be_bytes(bytes);
        let (negated, _) = sub(ORDER, k);
        let j = select(k, negated, is_below(negated, k));
        // The top bit falls off, and is known to be one.
        let (twice_order, _) = add(ORDER, ORDER);
        let bits = select(
            sub(twice_order, j).0,
            add(twice_order, [2, 0, 0, 0]).0,
            is_below(j, [3, 0, 0, 0]),
        );
        let bit = |index: usize| match index {
            STEPS => 1,
            _ => (bits[index / 64] >> (index % 64)).to_le_bytes()[0] & 1,
        };
        let swap = |step| (bit(STEPS - step) ^ bit(STEPS - step - 1)).wrapping_neg();
        Self {
            // An optimiser that knew each byte to be one of two values could branch on it.
            swaps: black_box(from_fn(swap)),
            last_swap: mask(bit(0) == 0),
            is_unit: is_below(j, [2, 0, 0, 0]),
        }
    }

    /// For each step of the ladder, `0xff` if its two points trade places first and `0` if not.
    pub fn swaps(&self) -> &[u8; STEPS] {
        &self.swaps
    }
}

/// Whether a big-endian number is from 1 to n − 1. Only the answer depends on it.
#[inline(never)]
pub fn is_valid(bytes: &[u8; 32]) -> bool {
    let k = from_be_bytes(bytes);
    is_below([0; 4], k) & is_below(k, ORDER) != 0
}

fn is_below(a: Words, b: Words) -> u64 {
    mask(sub(a, b).1)
}
