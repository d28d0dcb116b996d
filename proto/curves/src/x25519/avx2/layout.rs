//! The number format and the memory layout, which the assembly, its generator, its proof and its
//! caller all share.
//!
//! A field element is the sum of six signed limbs. Limb `k` is a double that includes its weight:
//! a multiple of `2^POSITION[k]`. A limb is *carried* if its magnitude is at most
//! `1.001·2^(POSITION[k + 1] − 1)`, and *doubled* if it is at most twice that.

/// One AVX2 register: the same limb of four field elements.
pub type Vector = [f64; LANES];

pub const LANES: usize = 4;
pub const LIMBS: usize = 6;

/// `⌈42.5·k⌉`. Two positions never add up to less than the position of their column.
pub const POSITION: [i32; LIMBS + 1] = [0, 43, 85, 128, 170, 213, 255];

/// Half the next limb's weight, with some slack for the last small carry that lands on a limb.
#[cfg(test)]
pub fn carried_limit(k: usize) -> f64 {
    1.001 * power_of_two(POSITION[k + 1] - 1)
}

/// Slots of the frame, a [`Vector`] each, addressed from `rdi`.
pub mod slot {
    use super::LIMBS;

    /// Up to four elements that each step reads and replaces.
    pub const STATE: usize = 0;
    /// Up to six elements that stay the same throughout a ladder.
    pub const TABLE: usize = STATE + 4 * LIMBS;
    /// Room for values that do not fit in registers.
    pub const SPILL: usize = TABLE + 6 * LIMBS;
    pub const COUNT: usize = SPILL + 68;
}

/// Vectors on a cache line's boundary, so that no load straddles two lines.
#[repr(C, align(64))]
pub struct Aligned<const N: usize>(pub [Vector; N]);

/// In the order that the module `constant` names them.
pub static CONSTANTS: Aligned<13> = Aligned([
    [rounder(POSITION[1]); LANES],
    [rounder(POSITION[2]); LANES],
    [rounder(POSITION[3]); LANES],
    [rounder(POSITION[4]); LANES],
    [rounder(POSITION[5]); LANES],
    [rounder(POSITION[6]); LANES],
    [WRAP; LANES],
    [2.0 * WRAP; LANES],
    [A24; LANES],
    [-A24 - 1.0; LANES],
    [1.0, -1.0, 1.0, -1.0],
    [0.0, -1.0, 1.0, -1.0],
    [0.0, 1.0, 0.0, 0.0],
]);

/// One, modulo 2²⁵⁵ − 19. Multiplying by it brings a weight of 2²⁵⁵ or more back to the bottom.
const WRAP: f64 = 19.0 * power_of_two(-255);

/// (486662 − 2) / 4 (RFC 7748, section 5).
pub const A24: f64 = 121_665.0;

/// The middle of the range in which doubles are `2^position` apart. Adding it to anything smaller
/// than `2^(position + 51)` rounds that to a multiple of `2^position`.
pub const fn rounder(position: i32) -> f64 {
    3.0 * power_of_two(position + 51)
}

/// `2^exponent`, for an exponent in the normal range (IEEE 754, binary64).
pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023).cast_unsigned() as u64) << 52)
}

/// Indices into [`CONSTANTS`], which is addressed from `rsi`.
#[cfg(test)]
pub mod constant {
    /// The first of six: [`rounder`](super::rounder) at the position above each limb.
    pub const ROUNDER: usize = 0;
    pub const WRAP: usize = 6;
    pub const TWICE_WRAP: usize = 7;
    pub const A24: usize = 8;
    pub const MINUS_A24_MINUS_ONE: usize = 9;
    pub const PLUS_MINUS_PLUS_MINUS: usize = 10;
    pub const ZERO_MINUS_PLUS_MINUS: usize = 11;
    pub const SECOND_LANE: usize = 12;
}
