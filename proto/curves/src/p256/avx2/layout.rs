//! The number format, which the assembly, its generator, its proof and its caller all share.
//!
//! An element is held times 2²⁸⁸ modulo the prime, as a fraction with 288 bits after the point.
//! A product has twice as many, so Montgomery's reduction only has to clear the lower six limbs.
//! Limbs have 48 bits, which lines them up with the prime's terms 2⁹⁶ and 2¹⁹².

use crate::avx2::{Aligned, LANES, LIMBS, power_of_two, rounder};

pub const BITS: i32 = 48;

/// The position of a product's column `k`.
#[expect(clippy::cast_possible_truncation, clippy::cast_possible_wrap)]
pub const fn column(k: usize) -> i32 {
    BITS * (k as i32 - 2 * LIMBS as i32)
}

/// The position of limb `k`.
pub const fn position(k: usize) -> i32 {
    column(LIMBS + k)
}

/// The terms of p + 1, and how many columns up each of them reaches.
pub const LOWER: (usize, f64) = (2, power_of_two(96));
pub const UPPER: [(usize, f64); 2] = [
    (4, power_of_two(192) - power_of_two(224)),
    (5, power_of_two(256)),
];

/// Every constant that a step uses. The generator looks them up by value.
pub static CONSTANTS: Aligned<26> = {
    let mut constants = [[1.0; LANES]; 26];
    let mut k = 0;
    while k < 2 * LIMBS - 1 {
        constants[2 * k] = [rounder(column(k + 1)); LANES];
        constants[2 * k + 1] = [rounder(column(k + 1)) - rounder(column(k)); LANES];
        k += 1;
    }
    constants[23] = [LOWER.1; LANES];
    constants[24] = [UPPER[0].1; LANES];
    constants[25] = [UPPER[1].1; LANES];
    Aligned(constants)
};
