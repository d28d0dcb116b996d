//! The field of 2²⁵⁵ − 19 in five unsigned limbs of 51 bits.
//!
//! An element is *reduced* if every limb is below 2⁵¹ + 2¹⁵, and *loose* if every limb is below 2⁵³.
//! The arithmetic is generic over its word so that `bounds` can run it on intervals.

use core::array::from_fn;

use crate::fraction::Field;

pub const BITS: u32 = 51;
pub const MASK: u64 = (1 << BITS) - 1;

/// A 64-bit limb. No operation may overflow.
pub trait Word: Copy + From<u64> {
    /// A 128-bit sum of products.
    type Wide: Copy;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, small: u64) -> Self;
    /// `other` if `mask` is all ones, and `self` if it is zero.
    fn select(self, other: Self, mask: u64) -> Self;
    fn product(self, other: Self) -> Self::Wide;
    fn sum(a: Self::Wide, b: Self::Wide) -> Self::Wide;
    /// The low 51 bits, and the rest.
    fn split(wide: Self::Wide) -> (Self, Self);
}

/// Wrapping, because an overflow check in a debug build would be a branch on a secret.
impl Word for u64 {
    type Wide = u128;

    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn minus(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }

    fn times(self, small: u64) -> Self {
        self.wrapping_mul(small)
    }

    fn select(self, other: Self, mask: u64) -> Self {
        self ^ (mask & (self ^ other))
    }

    fn product(self, other: Self) -> u128 {
        u128::from(self).wrapping_mul(u128::from(other))
    }

    fn sum(a: u128, b: u128) -> u128 {
        a.wrapping_add(b)
    }

    #[expect(
        clippy::cast_possible_truncation,
        reason = "`bounds` shows that the rest fits"
    )]
    fn split(wide: u128) -> (Self, Self) {
        (wide as u64 & MASK, (wide >> BITS) as u64)
    }
}

#[derive(Clone, Copy)]
pub struct Fe<W = u64>(pub [W; 5]);

impl<W: Word> Fe<W> {
    /// Reduced operands, loose result.
    #[inline(always)]
    pub fn add(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i].plus(other.0[i])))
    }

    /// Reduced operands, loose result. Adding twice the prime keeps the limbs positive.
    #[inline(always)]
    pub fn sub(self, other: Self) -> Self {
        let prime = [MASK - 18, MASK, MASK, MASK, MASK];
        Self(from_fn(|i| {
            self.0[i].plus((2 * prime[i]).into()).minus(other.0[i])
        }))
    }

    /// `other` if `mask` is all ones, and `self` if it is zero. Bounds are unchanged.
    #[inline(always)]
    pub fn select(self, other: Self, mask: u64) -> Self {
        Self(from_fn(|i| self.0[i].select(other.0[i], mask)))
    }

    /// Loose operands, reduced result.
    #[inline(always)]
    pub fn mul(self, other: Self) -> Self {
        let [a0, a1, a2, a3, a4] = self.0;
        let [b0, b1, b2, b3, b4] = other.0;
        let [w1, w2, w3, w4] = [b1.times(19), b2.times(19), b3.times(19), b4.times(19)];
        Self::reduce([
            dot([(a0, b0), (a1, w4), (a2, w3), (a3, w2), (a4, w1)]),
            dot([(a0, b1), (a1, b0), (a2, w4), (a3, w3), (a4, w2)]),
            dot([(a0, b2), (a1, b1), (a2, b0), (a3, w4), (a4, w3)]),
            dot([(a0, b3), (a1, b2), (a2, b1), (a3, b0), (a4, w4)]),
            dot([(a0, b4), (a1, b3), (a2, b2), (a3, b1), (a4, b0)]),
        ])
    }

    /// Loose operand, reduced result.
    #[inline(always)]
    pub fn square(self) -> Self {
        let [a0, a1, a2, a3, a4] = self.0;
        let [d0, d1, d2, d3] = [a0.times(2), a1.times(2), a2.times(2), a3.times(2)];
        let [w3, w4] = [a3.times(19), a4.times(19)];
        Self::reduce([
            dot([(a0, a0), (d1, w4), (d2, w3)]),
            dot([(d0, a1), (d2, w4), (a3, w3)]),
            dot([(d0, a2), (a1, a1), (d3, w4)]),
            dot([(d0, a3), (d1, a2), (a4, w4)]),
            dot([(d0, a4), (d1, a3), (a2, a2)]),
        ])
    }

    /// Loose operand and a factor below 2⁵³, reduced result.
    #[inline(always)]
    pub fn scale(self, factor: u64) -> Self {
        Self::reduce(from_fn(|i| self.0[i].product(factor.into())))
    }

    /// Columns no larger than those of a product of loose elements, reduced result. All limbs
    /// carry at once, twice over, which is quicker than one carry that visits each in turn.
    #[inline(always)]
    pub fn reduce(columns: [W::Wide; 5]) -> Self {
        let limbs = Self::carry(columns).0;
        Self::carry(from_fn(|i| limbs[i].product(1.into())))
    }

    #[inline(always)]
    fn carry(columns: [W::Wide; 5]) -> Self {
        let parts: [_; 5] = from_fn(|i| W::split(columns[i]));
        Self(from_fn(|i| match i {
            0 => parts[0].0.plus(parts[4].1.times(19)),
            _ => parts[i].0.plus(parts[i - 1].1),
        }))
    }
}

#[inline(always)]
fn dot<W: Word, const N: usize>(pairs: [(W, W); N]) -> W::Wide {
    let first = pairs[0].0.product(pairs[0].1);
    pairs[1..]
        .iter()
        .fold(first, |sum, &(a, b)| W::sum(sum, a.product(b)))
}

impl Fe {
    pub const ZERO: Self = Self([0; 5]);
    pub const ONE: Self = Self([1, 0, 0, 0, 0]);

    /// The low 255 bits of a little-endian number, reduced.
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        let (words, _) = bytes.as_chunks();
        let [a, b, c, d] = from_fn(|i| u64::from_le_bytes(words[i]));
        Self::from_words([a, b, c, d & u64::MAX >> 1])
    }

    /// Any four words, least significant first, reduced.
    pub fn from_words([a, b, c, d]: [u64; 4]) -> Self {
        let limbs = [
            a,
            a >> 51 | b << 13,
            b >> 38 | c << 26,
            c >> 25 | d << 39,
            d >> 12,
        ];
        let mut limbs = limbs.map(|limb| limb & MASK);
        limbs[0] = limbs[0].plus((d >> 63).times(19));
        Self(limbs)
    }

    /// The least residue of a reduced element, little-endian.
    pub fn to_bytes(self) -> [u8; 32] {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(self.to_words().map(u64::to_le_bytes).as_flattened());
        bytes
    }

    /// The least residue of a reduced element, least significant word first.
    pub fn to_words(self) -> [u64; 4] {
        // The value is below twice the prime, and is at least the prime if adding 19 carries out.
        let excess = self
            .0
            .iter()
            .fold(19, |carry, limb| limb.plus(carry) >> BITS);
        let mut carry = excess.times(19);
        let [a, b, c, d, e] = self.0.map(|limb| {
            let sum = limb.plus(carry);
            carry = sum >> BITS;
            sum & MASK
        });
        [
            a | b << 51,
            b >> 13 | c << 38,
            c >> 26 | d << 25,
            d >> 39 | e << 12,
        ]
    }

    /// The power 2²⁵⁵ − 21, by Fermat's little theorem. Loose operand, reduced result.
    pub fn invert(self) -> Self {
        // `ones_n` is the power whose exponent is n ones in binary.
        let square = self.square();
        let ninth = square.shift_in(2, self);
        let eleventh = ninth.shift_in(0, square);
        let ones_5 = eleventh.shift_in(1, ninth);
        let ones_10 = ones_5.shift_in(5, ones_5);
        let ones_20 = ones_10.shift_in(10, ones_10);
        let ones_40 = ones_20.shift_in(20, ones_20);
        let ones_50 = ones_40.shift_in(10, ones_10);
        let ones_100 = ones_50.shift_in(50, ones_50);
        let ones_200 = ones_100.shift_in(100, ones_100);
        let ones_250 = ones_200.shift_in(50, ones_50);
        ones_250.shift_in(5, eleventh)
    }

    /// Squares `count` times, then multiplies by `factor`. Loose operands, reduced result.
    #[inline(never)]
    fn shift_in(self, count: u32, factor: Self) -> Self {
        (0..count).fold(self, |power, _| power.square()).mul(factor)
    }
}

impl Field for Fe {
    const ONE: Self = Self::ONE;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.mul(other)
    }

    fn invert(self) -> Self {
        self.invert()
    }

    fn encode(self) -> [u8; 32] {
        self.to_bytes()
    }
}
