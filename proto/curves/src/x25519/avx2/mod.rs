//! The Montgomery ladder on AVX2's floating-point multiply-add.
//!
//! The ladder's step is assembly, which `codegen` writes and `proof` checks. This file fills the
//! frame that the step works on and reads the result back.

#[cfg(test)]
mod codegen;
mod convert;
#[allow(unsafe_code)]
mod kernel;
mod layout;
#[cfg(test)]
mod proof;

use core::array::from_fn;

use super::Fraction;
use super::swaps::Swaps;
use crate::backend::Avx2Fma;
use convert::{Limbs, from_limbs, to_limbs};
use layout::{A24, Aligned, LANES, LIMBS, POSITION, power_of_two, slot};

type Frame = Aligned<{ slot::COUNT }>;

const ZERO: Limbs = [0.0; LIMBS];
const ONE: Limbs = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0];

/// Replaces each point, whose denominator is one, with its multiple.
pub fn ladders(cpu: Avx2Fma, swaps: &Swaps, points: &mut [Fraction]) {
    let mut frame = Aligned([[0.0; LANES]; slot::COUNT]);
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
            let entries = to_limbs(multiple).map(|limb| limb * power_of_two(-POSITION[row]));
            frame.set(slot::TABLE, row, lane, entries);
        }
    }
    kernel::four_points(cpu, swaps, frame);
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
    kernel::one_point(cpu, swaps, frame);
    point.x = from_limbs(frame.state(0, 0));
    point.z = from_limbs(frame.state(0, 1));
}

impl Frame {
    fn set(&mut self, base: usize, index: usize, lane: usize, element: Limbs) {
        for (vector, limb) in self.0[base + index * LIMBS..].iter_mut().zip(element) {
            vector[lane] = limb;
        }
    }

    fn state(&self, index: usize, lane: usize) -> Limbs {
        from_fn(|k| self.0[slot::STATE + index * LIMBS + k][lane])
    }
}
