//! The Montgomery ladder on AVX2's floating-point multiply-add.
//!
//! The ladder's step is assembly, which `codegen` writes and `proof` checks. This file fills the
//! frame that the step works on and reads the result back.

#[cfg(test)]
mod codegen;
mod convert;
mod layout;
#[cfg(test)]
mod proof;

use core::array::from_fn;

use super::Fraction;
use super::swaps::Swaps;
use crate::avx2::kernel::steps;
use crate::avx2::{Frame, LANES, LIMBS, Limbs, power_of_two, slot};
use crate::backend::Avx2Fma;
use convert::{from_limbs, to_limbs};
use layout::{A24, POSITION};

steps! {
    layout::CONSTANTS;
    four_ladders = "four_points.s";
    one_ladder = "one_point.s";
}

const ZERO: Limbs = [0.0; LIMBS];
const ONE: Limbs = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0];

/// Replaces each point, whose denominator is one, with its multiple.
pub fn ladders(cpu: Avx2Fma, swaps: &Swaps, points: &mut [Fraction]) {
    let mut frame = Frame::EMPTY;
    for group in points.chunks_mut(LANES) {
        // Two turns of the one-point ladder take longer than four lanes with two of them idle.
        match group {
            [point] => one_point(cpu, swaps, &mut frame, point),
            _ => four_points(cpu, swaps, &mut frame, group),
        }
    }
}

/// Lanes past the end of `points` repeat its last.
fn four_points(cpu: Avx2Fma, swaps: &Swaps, frame: &mut Frame, points: &mut [Fraction]) {
    for lane in 0..LANES {
        let mut multiple = points[lane.min(points.len() - 1)].x;
        // The sums and differences of (1 : 0) and (u : 1).
        let u = to_limbs(multiple);
        let (sum, difference) = (from_fn(|k| u[k] + ONE[k]), from_fn(|k| u[k] - ONE[k]));
        for (index, element) in [ONE, ONE, sum, difference].into_iter().enumerate() {
            frame.set(slot::STATE, index, lane, element);
        }
        frame.set(slot::TABLE, 0, lane, u);
        for row in 1..LIMBS {
            multiple = multiple.scale(1 << (POSITION[row] - POSITION[row - 1]));
            let (limbs, unweight) = (to_limbs(multiple), power_of_two(-POSITION[row]));
            let entries = from_fn(|k| limbs[k] * unweight);
            frame.set(slot::TABLE, row, lane, entries);
        }
    }
    four_ladders(cpu, swaps.masks(), frame);
    for (lane, point) in points.iter_mut().enumerate() {
        let (sum, difference) = (frame.state(0, lane), frame.state(1, lane));
        point.x = from_limbs(from_fn(|k| sum[k] + difference[k]));
        point.z = from_limbs(from_fn(|k| sum[k] - difference[k]));
    }
}

fn one_point(cpu: Avx2Fma, swaps: &Swaps, frame: &mut Frame, point: &mut Fraction) {
    let u = to_limbs(point.x);
    let a24 = ONE.map(|limb| limb * A24);
    for lane in 0..LANES {
        frame.set(slot::STATE, 0, lane, [ONE, ZERO, u, ONE][lane]);
        frame.set(slot::TABLE, 0, lane, [ONE, ZERO, ONE, u][lane]);
        frame.set(slot::TABLE, 1, lane, [ZERO, a24, ZERO, ZERO][lane]);
    }
    one_ladder(cpu, swaps.masks(), frame);
    point.x = from_limbs(frame.state(0, 0));
    point.z = from_limbs(frame.state(0, 1));
}
