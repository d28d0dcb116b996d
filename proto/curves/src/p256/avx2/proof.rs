//! The bounds that the three steps keep.

use core::array::from_fn;

use super::layout::{BITS, CONSTANTS, position};
use crate::avx2::proof::{Bounds, prove};
use crate::avx2::{LIMBS, power_of_two};

const LADDER: &str = include_str!("ladder.s");

/// A carried limb is at most half the next one's weight, and the top one at most 2²¹ times its own.
pub const CARRIED: f64 = 1.0;
pub const DOUBLED: f64 = 2.0;

pub fn bounds(size: f64) -> Bounds {
    from_fn(|k| {
        let bits = if k == LIMBS - 1 { 21 } else { BITS - 1 };
        (1.001 * size * power_of_two(position(k) + bits), position(k))
    })
}

#[test]
fn the_ladder_keeps_its_bounds() {
    let state = [CARRIED, DOUBLED, CARRIED, CARRIED, CARRIED];
    prove(LADDER, &CONSTANTS.0, &state.map(bounds), &[]).unwrap();
}

#[test]
fn powers_keep_their_bounds() {
    for step in [include_str!("square.s"), include_str!("multiply.s")] {
        prove(step, &CONSTANTS.0, &[bounds(CARRIED)], &[bounds(CARRIED)]).unwrap();
    }
}

#[test]
fn oversized_limbs_are_noticed() {
    let error = prove(LADDER, &CONSTANTS.0, &[bounds(3.0); 5], &[]).unwrap_err();
    assert!(error.contains("unknown grid"), "{error}");
}

#[test]
fn the_callers_rounding_mode_is_ignored_and_restored() {
    for step in [super::four_ladders, super::square, super::multiply] {
        crate::avx2::kernel::check_modes(step, position);
    }
}
