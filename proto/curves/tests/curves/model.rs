//! A portable model of the AVX-512 instructions that the IFMA kernels use (Intel SDM, volume 2).
//!
//! It runs the same kernels on any CPU and under valgrind. Nothing is inlined, which keeps the
//! kernels small and quick to compile.

use std::array::from_fn;

use corekeep_curves::Lanes;

const DIGIT: i64 = (1 << 52) - 1;

/// In the lane `FAULTY`, if there is one, each high product loses a bit.
#[derive(Clone, Copy)]
pub struct Model<const FAULTY: usize = { usize::MAX }>([i64; 8]);

fn product(a: i64, b: i64) -> i128 {
    i128::from(a & DIGIT).wrapping_mul((b & DIGIT).into())
}

#[expect(clippy::cast_possible_truncation, reason = "it takes the low bits")]
fn digit(number: i128) -> i64 {
    number as i64 & DIGIT
}

/// Wrapping, because an overflow check would be a branch on a secret.
impl<const FAULTY: usize> Lanes for Model<FAULTY> {
    fn splat(value: i64) -> Self {
        Self([value; 8])
    }

    fn load(values: &[i64; 8]) -> Self {
        Self(*values)
    }

    fn store(self) -> [i64; 8] {
        self.0
    }

    #[inline(never)]
    fn plus(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i].wrapping_add(other.0[i])))
    }

    #[inline(never)]
    fn minus(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i].wrapping_sub(other.0[i])))
    }

    #[inline(never)]
    fn low<const BITS: u32>(self) -> Self {
        Self(self.0.map(|lane| lane & ((1 << BITS) - 1)))
    }

    #[inline(never)]
    fn high<const BITS: u32>(self) -> Self {
        Self(self.0.map(|lane| lane >> BITS))
    }

    #[inline(never)]
    fn select(self, other: Self, mask: Self) -> Self {
        Self(from_fn(|i| mask.0[i] & other.0[i] | !mask.0[i] & self.0[i]))
    }

    #[inline(never)]
    fn plus_low_product(self, a: Self, b: Self) -> Self {
        Self(from_fn(|i| {
            self.0[i].wrapping_add(digit(product(a.0[i], b.0[i])))
        }))
    }

    #[inline(never)]
    fn plus_high_product(self, a: Self, b: Self) -> Self {
        Self(from_fn(|i| {
            let high = digit(product(a.0[i], b.0[i]) >> 52);
            self.0[i].wrapping_add(high & !i64::from(i == FAULTY))
        }))
    }
}
