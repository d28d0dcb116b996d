//! Integers in five limbs of radix 2⁵², and their products. Each curve adds its own reduction.

use core::array::from_fn;

use super::{LANES, Lanes};

pub const LIMBS: usize = 5;
pub const BITS: u32 = 52;
pub const MASK: i64 = (1 << BITS) - 1;

/// One number's limbs, outside the lanes.
pub type Limbs = [i64; LIMBS];

/// A number whose limbs are signed and uncarried, so that sums cost one instruction a limb.
#[derive(Clone, Copy)]
pub struct Loose<L>(pub [L; LIMBS]);

/// A number in `0..2²⁶⁰`, ready to be multiplied: only the low 52 bits of each limb count.
#[derive(Clone, Copy)]
pub struct Factor<L>(pub [L; LIMBS]);

/// The ten uncarried limbs of a product.
#[derive(Clone, Copy)]
pub struct Wide<L>(pub [L; 2 * LIMBS]);

impl<L: Lanes> Loose<L> {
    #[inline(always)]
    pub fn splat(limbs: Limbs) -> Self {
        let mut number = [L::splat(0); LIMBS];
        for (lanes, limb) in number.iter_mut().zip(limbs) {
            *lanes = L::splat(limb);
        }
        Self(number)
    }

    #[inline(always)]
    pub fn load(rows: &Rows) -> Self {
        let mut number = [L::splat(0); LIMBS];
        for (lanes, row) in number.iter_mut().zip(&rows.0) {
            *lanes = L::load(row);
        }
        Self(number)
    }

    #[inline(always)]
    pub fn plus(mut self, other: Self) -> Self {
        for i in 0..LIMBS {
            self.0[i] = self.0[i].plus(other.0[i]);
        }
        self
    }

    /// `self + offset − other`. The offset is a multiple of the prime that keeps this positive.
    #[inline(always)]
    pub fn minus(self, other: Self, offset: Limbs) -> Self {
        let mut sum = self.plus(Self::splat(offset));
        for i in 0..LIMBS {
            sum.0[i] = sum.0[i].minus(other.0[i]);
        }
        sum
    }

    /// The same number, which must lie in `0..2²⁶⁰`.
    #[inline(always)]
    pub fn carried(self) -> Factor<L> {
        let mut limbs = self.0;
        for i in 1..LIMBS {
            limbs[i] = limbs[i].plus(limbs[i - 1].high::<BITS>());
            limbs[i - 1] = limbs[i - 1].digit();
        }
        Factor(limbs)
    }
}

impl<L: Lanes> Factor<L> {
    /// `other` if `mask` is all ones, and `self` if it is zero.
    #[inline(always)]
    pub fn select(mut self, other: Self, mask: L) -> Self {
        for i in 0..LIMBS {
            self.0[i] = self.0[i].select(other.0[i], mask);
        }
        self
    }

    #[inline(always)]
    pub fn store(self) -> Rows {
        let mut rows = Rows::default();
        for i in 0..LIMBS {
            rows.0[i] = self.0[i].low::<BITS>().store();
        }
        rows
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Wide<L> {
        Wide([L::splat(0); 2 * LIMBS]).plus_product(self, other)
    }

    #[inline(always)]
    pub fn squared(self) -> Wide<L> {
        let mut wide = Wide([L::splat(0); 2 * LIMBS]);
        for i in 0..LIMBS {
            for j in 0..LIMBS {
                if i < j {
                    wide.accumulate(i + j, self.0[i], self.0[j]);
                }
            }
        }
        for k in 1..2 * LIMBS - 1 {
            wide.0[k] = wide.0[k].plus(wide.0[k]);
        }
        for i in 0..LIMBS {
            wide.accumulate(2 * i, self.0[i], self.0[i]);
        }
        wide
    }
}

impl<L: Lanes> Wide<L> {
    #[inline(always)]
    pub fn plus_product(mut self, a: Factor<L>, b: Factor<L>) -> Self {
        for i in 0..LIMBS {
            for j in 0..LIMBS {
                self.accumulate(i + j, a.0[i], b.0[j]);
            }
        }
        self
    }

    /// Adds the product of two digits at limb `k`.
    #[inline(always)]
    pub fn accumulate(&mut self, k: usize, a: L, b: L) {
        self.0[k] = self.0[k].plus_low_product(a, b);
        self.0[k + 1] = self.0[k + 1].plus_high_product(a, b);
    }
}

/// Eight numbers on their way into or out of the lanes: a row for each limb.
#[derive(Clone, Copy, Default)]
pub struct Rows([[i64; LANES]; LIMBS]);

impl Rows {
    /// Takes four words, least significant first.
    pub fn set(&mut self, lane: usize, [a, b, c, d]: [u64; 4]) {
        let limbs = [
            a,
            a >> 52 | b << 12,
            b >> 40 | c << 24,
            c >> 28 | d << 36,
            d >> 16,
        ];
        for (row, limb) in self.0.iter_mut().zip(limbs) {
            row[lane] = limb.cast_signed() & MASK;
        }
    }

    /// The number must be below 2²⁵⁶.
    pub fn get(&self, lane: usize) -> [u64; 4] {
        let [a, b, c, d, e] = from_fn(|i| self.0[i][lane].cast_unsigned());
        [
            a | b << 52,
            b >> 12 | c << 40,
            c >> 24 | d << 28,
            d >> 36 | e << 16,
        ]
    }
}

/// A multiple of a number, uncarried.
pub const fn multiple([a, b, c, d, e]: Limbs, factor: i64) -> Limbs {
    [a * factor, b * factor, c * factor, d * factor, e * factor]
}
