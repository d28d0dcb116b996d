//! The bounds that the two steps keep.

use core::array::from_fn;

use super::layout::{CONSTANTS, POSITION, carried_limit};
use crate::avx2::proof::{self, Bounds};
use crate::avx2::{LIMBS, power_of_two};

const FOUR_POINTS: &str = include_str!("four_points.s");
const ONE_POINT: &str = include_str!("one_point.s");

/// Bounds on a state, as multiples of the carried limit.
const CARRIED: f64 = 1.0;
const DOUBLED: f64 = 2.0;
const FOUR_POINTS_STATE: [f64; 4] = [CARRIED, CARRIED, DOUBLED, DOUBLED];

#[test]
fn four_points_keeps_its_bounds() {
    prove(FOUR_POINTS, &FOUR_POINTS_STATE, &POSITION[..LIMBS]).unwrap();
}

#[test]
fn one_point_keeps_its_bounds() {
    prove(ONE_POINT, &[CARRIED], &[0, 0]).unwrap();
}

#[test]
fn oversized_limbs_are_noticed() {
    let error = prove(FOUR_POINTS, &[8.0; 4], &POSITION[..LIMBS]).unwrap_err();
    assert!(error.contains("unknown grid"), "{error}");
}

#[test]
fn a_state_that_grows_is_noticed() {
    let error = prove(FOUR_POINTS, &[CARRIED; 4], &POSITION[..LIMBS]).unwrap_err();
    assert!(error.contains("leaves its bounds"), "{error}");
}

#[test]
fn a_wrong_rounder_is_noticed() {
    let altered = FOUR_POINTS.replace("[rsi + 64]", "[rsi + 32]");
    let error = prove(&altered, &FOUR_POINTS_STATE, &POSITION[..LIMBS]).unwrap_err();
    assert!(error.contains("unknown grid"), "{error}");
}

/// `state` bounds each element of the state. Each row of the table is a carried element divided by
/// two to the power of its entry in `table`.
fn prove(step: &str, state: &[f64], table: &[i32]) -> Result<(), String> {
    let bounds = |size: f64, shift: i32| -> Bounds {
        from_fn(|k| {
            (
                size * carried_limit(k) * power_of_two(-shift),
                POSITION[k] - shift,
            )
        })
    };
    let state: Vec<_> = state.iter().map(|&size| bounds(size, 0)).collect();
    let table: Vec<_> = table.iter().map(|&shift| bounds(CARRIED, shift)).collect();
    proof::prove(step, &CONSTANTS.0, &state, &table)
}

#[test]
fn the_callers_rounding_mode_is_ignored_and_restored() {
    for step in [super::four_ladders, super::one_ladder] {
        crate::avx2::kernel::check_modes(step, |k| POSITION[k]);
    }
}
