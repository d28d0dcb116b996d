//! The number format, which the assembly, its generator, its proof and its caller all share.
//!
//! Limb `k` is a multiple of `2^POSITION[k]`. It is *carried* if its magnitude is at most
//! `1.001·2^(POSITION[k + 1] − 1)`, and *doubled* if it is at most twice that.

use crate::avx2::{Aligned, LANES, LIMBS, Vector, power_of_two, rounder};

/// `⌈42.5·k⌉`. Two positions never add up to less than the position of their column.
pub const POSITION: [i32; LIMBS + 1] = [0, 43, 85, 128, 170, 213, 255];

/// Half the next limb's weight, with some slack for the last small carry that lands on a limb.
#[cfg(test)]
pub fn carried_limit(k: usize) -> f64 {
    1.001 * power_of_two(POSITION[k + 1] - 1)
}

/// One, modulo 2²⁵⁵ − 19. Multiplying by it brings a weight of 2²⁵⁵ or more back to the bottom.
pub const WRAP: f64 = 19.0 * power_of_two(-255);

/// (486662 − 2) / 4 (RFC 7748, section 5).
pub const A24: f64 = 121_665.0;

pub const PLUS_MINUS_PLUS_MINUS: Vector = [1.0, -1.0, 1.0, -1.0];
pub const ZERO_MINUS_PLUS_MINUS: Vector = [0.0, -1.0, 1.0, -1.0];
pub const SECOND_LANE: Vector = [0.0, 1.0, 0.0, 0.0];

/// Every constant that a step uses. The generator looks them up by value.
pub static CONSTANTS: Aligned<19> = Aligned([
    [rounder(POSITION[1]); LANES],
    [rounder(POSITION[2]); LANES],
    [rounder(POSITION[3]); LANES],
    [rounder(POSITION[4]); LANES],
    [rounder(POSITION[5]); LANES],
    [rounder(POSITION[6]); LANES],
    [rounder(POSITION[2]) - rounder(POSITION[1]); LANES],
    [rounder(POSITION[3]) - rounder(POSITION[2]); LANES],
    [rounder(POSITION[4]) - rounder(POSITION[3]); LANES],
    [rounder(POSITION[5]) - rounder(POSITION[4]); LANES],
    [rounder(POSITION[6]) - rounder(POSITION[5]); LANES],
    [1.0; LANES],
    [WRAP; LANES],
    [2.0 * WRAP; LANES],
    [A24; LANES],
    [-A24 - 1.0; LANES],
    PLUS_MINUS_PLUS_MINUS,
    ZERO_MINUS_PLUS_MINUS,
    SECOND_LANE,
]);
