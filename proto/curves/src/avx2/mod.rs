//! What the two curves' AVX2 kernels share: a frame of floating-point limbs, the loop around a
//! step, and, for tests, the generator of a step's assembly and the proof of its bounds.
//!
//! A field element is the sum of six signed limbs. Each is a double that includes its weight.

#[cfg(test)]
pub mod codegen;
#[allow(unsafe_code)]
pub mod kernel;
#[cfg(test)]
pub mod proof;

use core::array::from_fn;

pub const LANES: usize = 4;
pub const LIMBS: usize = 6;

/// One AVX2 register: the same limb of four field elements.
pub type Vector = [f64; LANES];
/// One field element.
pub type Limbs = [f64; LIMBS];

/// Slots of the frame, a [`Vector`] each, addressed from `rdi`.
pub mod slot {
    use super::LIMBS;

    /// Up to five elements that each step reads and replaces.
    pub const STATE: usize = 0;
    /// Up to six elements that stay the same from step to step.
    pub const TABLE: usize = STATE + 5 * LIMBS;
    /// Room for values that do not fit in registers.
    pub const SPILL: usize = TABLE + 6 * LIMBS;
    pub const COUNT: usize = SPILL + 68;
}

/// Vectors on a cache line's boundary, so that no load straddles two lines.
#[repr(C, align(64))]
pub struct Aligned<const N: usize>(pub [Vector; N]);

pub type Frame = Aligned<{ slot::COUNT }>;

impl Frame {
    pub const EMPTY: Self = Self([[0.0; LANES]; slot::COUNT]);

    /// Sets one lane of the `index`th element from the slot `base`.
    pub fn set(&mut self, base: usize, index: usize, lane: usize, element: Limbs) {
        for (vector, limb) in self.0[base + index * LIMBS..].iter_mut().zip(element) {
            vector[lane] = limb;
        }
    }

    pub fn state(&self, index: usize, lane: usize) -> Limbs {
        from_fn(|k| self.0[slot::STATE + index * LIMBS + k][lane])
    }
}

/// The middle of the range in which doubles are `2^position` apart. Adding it to anything smaller
/// than `2^(position + 51)` rounds that to a multiple of `2^position`.
pub const fn rounder(position: i32) -> f64 {
    3.0 * power_of_two(position + 51)
}

/// `2^exponent`, for an exponent in the normal range (IEEE 754, binary64).
pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023).cast_unsigned() as u64) << 52)
}

/// A limb divided by its weight, `2^position`. Exact in any rounding mode, and in constant time.
pub fn digit(limb: f64, position: i32) -> i64 {
    // Near the rounder, consecutive bit patterns are consecutive multiples of the weight.
    let offset = rounder(position);
    let digit = (limb + offset).to_bits().wrapping_sub(offset.to_bits());
    digit.cast_signed()
}
