//! Proves the limb bounds of the floating-point ladders by interpreting their assembly, the very
//! text that is compiled, on sets of numbers.
//!
//! Starting from any state and table within the stated bounds, and either value of the swap:
//!
//! - every operation is exact, or else rounds within one binade and so onto one known grid;
//! - no value is subnormal, infinite or NaN;
//! - the new state is within the same bounds, so by induction all of this holds at every step;
//! - memory is touched only within the frame and the constants, and the table is never written.
//!
//! Under the first condition the arithmetic is a fixed polynomial identity, with no rare cases, and
//! the comparisons with other libraries show that it is the right one.

mod machine;
mod number;

use super::layout::{LIMBS, POSITION, carried_limit, power_of_two, slot};
use machine::Machine;
use number::Number;

const FOUR_POINTS: &str = include_str!("../four_points.s");
const ONE_POINT: &str = include_str!("../one_point.s");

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
    let limbs = || {
        let bounds = (0..state.len() * LIMBS).map(|i| (i, i % LIMBS, state[i / LIMBS]));
        bounds.map(|(i, k, size)| (slot::STATE + i, size * carried_limit(k), POSITION[k]))
    };
    let mut machine = Machine::default();
    for (slot, limit, grid) in limbs() {
        machine.frame.insert(slot, machine::any(limit, grid));
    }
    for (row, &shift) in table.iter().enumerate() {
        for (k, position) in POSITION[..LIMBS].iter().enumerate() {
            let entry = machine::any(carried_limit(k) * power_of_two(-shift), position - shift);
            machine.frame.insert(slot::TABLE + row * LIMBS + k, entry);
        }
    }

    machine.run(step)?;

    for (slot, limit, grid) in limbs() {
        let fits = |lane: &Number| lane.is_within(limit, grid);
        if !machine.frame[&slot].iter().all(fits) {
            return Err(format!("slot {slot} leaves its bounds"));
        }
    }
    Ok(())
}
