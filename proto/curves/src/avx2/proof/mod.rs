//! Proves the limb bounds of a step by interpreting its assembly, the very text that is compiled,
//! on sets of numbers.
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

use super::{LIMBS, Vector, slot};
use machine::Machine;
use number::Number;

/// For each limb of an element, its greatest magnitude, and the position of its weight.
pub type Bounds = [(f64, i32); LIMBS];

pub fn prove(
    step: &str,
    constants: &[Vector],
    state: &[Bounds],
    table: &[Bounds],
) -> Result<(), String> {
    let state = (slot::STATE..).zip(state.as_flattened());
    let mut machine = Machine::new(constants);
    for (slot, &(limit, grid)) in state
        .clone()
        .chain((slot::TABLE..).zip(table.as_flattened()))
    {
        machine.frame.insert(slot, machine::any(limit, grid));
    }

    machine.run(step)?;

    for (slot, &(limit, grid)) in state {
        let fits = |lane: &Number| lane.is_within(limit, grid);
        if !machine.frame[&slot].iter().all(fits) {
            return Err(format!("slot {slot} leaves its bounds"));
        }
    }
    Ok(())
}
