//! The field of p = 2²⁵⁶ − 2²²⁴ + 2¹⁹² + 2⁹⁶ − 1 in four words, in Montgomery form.
//!
//! Every element is below p, on entry to each operation and on exit. All take constant time.

use core::array::from_fn;

use super::words::{self, Words, add, mask, product, select, sub};
use crate::fraction::Field;

/// SEC 2, section 2.4.2.
pub const PRIME: Words = [u64::MAX, 0xffff_ffff, 0, 0xffff_ffff_0000_0001];

/// 2⁵¹², modulo the prime.
const R_SQUARED: Words = [3, 0xffff_fffb_ffff_ffff, u64::MAX - 1, 0x4_ffff_fffd];

/// The power (p + 1) / 4, which is a square root if there is one. Each link squares the power so
/// many times and multiplies it by a factor. [`ROOT_TAIL`] squarings follow.
pub const ROOT_CHAIN: [(usize, Link); 7] = [
    (1, Link::Previous),
    (2, Link::Previous),
    (4, Link::Previous),
    (8, Link::Previous),
    (16, Link::Previous),
    (32, Link::Base),
    (96, Link::Base),
];
pub const ROOT_TAIL: usize = 94;

#[derive(Clone, Copy)]
pub enum Link {
    /// The power as it was before this link's squarings.
    Previous,
    /// The element whose root is sought.
    Base,
}

impl Link {
    #[inline(always)]
    pub fn choose<T>(self, previous: T, base: T) -> T {
        match self {
            Self::Previous => previous,
            Self::Base => base,
        }
    }
}

/// An element times 2²⁵⁶, modulo the prime. Comparison is for public values only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fe(pub Words);

impl Fe {
    pub const ZERO: Self = Self([0; 4]);

    /// A public big-endian number, or `None` unless it is below the prime.
    pub fn from_bytes(bytes: &[u8; 32]) -> Option<Self> {
        let words = words::from_be_bytes(bytes);
        let (_, is_below) = sub(words, PRIME);
        is_below.then(|| Self(words).mul(Self(R_SQUARED)))
    }

    /// Takes a number below twice the prime, in five words.
    #[inline(always)]
    pub fn from_unreduced(number: [u64; 5]) -> Self {
        let ([difference @ .., _], borrow) = sub(number, extend(PRIME));
        Self::restore(difference, borrow)
    }

    /// Adds the prime to a difference that borrowed.
    #[inline(always)]
    fn restore(difference: Words, borrow: bool) -> Self {
        Self(add(difference, select([0; 4], PRIME, mask(borrow))).0)
    }

    #[inline(always)]
    pub fn add(self, other: Self) -> Self {
        Self::from_unreduced(add(extend(self.0), extend(other.0)).0)
    }

    #[inline(always)]
    pub fn sub(self, other: Self) -> Self {
        let (difference, borrow) = sub(self.0, other.0);
        Self::restore(difference, borrow)
    }

    pub fn double(self) -> Self {
        self.add(self)
    }

    pub fn triple(self) -> Self {
        self.double().add(self)
    }

    /// `other` if `mask` is all ones, and `self` if it is zero.
    #[inline(always)]
    pub fn select(self, other: Self, mask: u64) -> Self {
        Self(select(self.0, other.0, mask))
    }

    #[inline(never)]
    pub fn mul(self, other: Self) -> Self {
        self.mul_inline(other)
    }

    #[inline(never)]
    pub fn square(self) -> Self {
        self.square_inline()
    }

    #[inline(always)]
    pub fn mul_inline(self, other: Self) -> Self {
        let mut low = [0; 4];
        let mut high = [0; 4];
        for (low, word) in low.iter_mut().zip(other.0) {
            [*low, high[0], high[1], high[2], high[3]] = add(extend(high), row(self.0, word)).0;
        }
        Self::reduce(low, high)
    }

    #[inline(always)]
    pub fn square_inline(self) -> Self {
        let [a, b, c, d] = self.0;
        let [(ab, ab_high), (ac, ac_high), (ad, ad_high)] = [b, c, d].map(|word| product(a, word));
        let [(bc, bc_high), (bd, bd_high)] = [c, d].map(|word| product(b, word));
        let (cd, cd_high) = product(c, d);
        // The products of different words, from the second word of the result up.
        let (outer, _) = add(
            [ab_high, ac_high, ad_high, bd_high, cd_high],
            [ac, ad, bd, cd, 0],
        );
        let ([t3, t4, t5, t6], _) = add(from_fn(|i| outer[i + 1]), [bc, bc_high, 0, 0]);
        let cross = [ab, outer[0], t3, t4, t5, t6, 0];
        let [(aa, aa_high), (bb, bb_high), (cc, cc_high), (dd, dd_high)] =
            self.0.map(|word| product(word, word));
        let diagonal = [aa_high, bb, bb_high, cc, cc_high, dd, dd_high];
        let ([t1, t2, t3, high @ ..], _) = add(add(cross, cross).0, diagonal);
        Self::reduce([aa, t1, t2, t3], high)
    }

    /// Divides a product by 2²⁵⁶. The prime is −1 modulo 2⁶⁴, so adding the prime times the lowest
    /// word clears that word. What is left of `low` never exceeds the prime.
    #[inline(always)]
    pub fn reduce(mut low: Words, high: Words) -> Self {
        for _ in 0..4 {
            let [q, a, b, c] = low;
            let (third, fourth) = product(q, PRIME[3]);
            (low, _) = add([a, b, c, 0], [q << 32, q >> 32, third, fourth]);
        }
        Self::from_unreduced(add(extend(low), extend(high)).0)
    }

    #[inline(never)]
    pub fn square_repeatedly(self, count: usize) -> Self {
        (0..count).fold(self, |power, _| power.square_inline())
    }

    /// Squares `count` times, then multiplies by `factor`.
    pub fn shift_in(self, count: usize, factor: Self) -> Self {
        self.square_repeatedly(count).mul(factor)
    }
}

impl Field for Fe {
    const ONE: Self = Self([1, 0xffff_ffff_0000_0000, u64::MAX, 0xffff_fffe]);

    fn mul(self, other: Self) -> Self {
        self.mul(other)
    }

    /// The power p − 2, by Fermat's little theorem.
    fn invert(self) -> Self {
        // `ones_n` is the power whose exponent is n ones in binary.
        let ones_2 = self.shift_in(1, self);
        let ones_3 = ones_2.shift_in(1, self);
        let ones_6 = ones_3.shift_in(3, ones_3);
        let ones_15 = ones_6.shift_in(6, ones_6).shift_in(3, ones_3);
        let ones_30 = ones_15.shift_in(15, ones_15);
        let ones_32 = ones_30.shift_in(2, ones_2);
        let upper = ones_32.shift_in(32, self).shift_in(128, ones_32);
        let lower = upper.shift_in(32, ones_32).shift_in(30, ones_30);
        lower.shift_in(2, self)
    }

    fn encode(self) -> [u8; 32] {
        words::to_be_bytes(Self::reduce(self.0, [0; 4]).0)
    }
}

#[inline(always)]
pub fn extend([a, b, c, d]: Words) -> [u64; 5] {
    [a, b, c, d, 0]
}

#[inline(always)]
fn row(number: Words, word: u64) -> [u64; 5] {
    let [a, b, c, d] = number.map(|limb| product(limb, word));
    let ([w, x, y, z], _) = add([a.1, b.1, c.1, d.1], [b.0, c.0, d.0, 0]);
    [a.0, w, x, y, z]
}
