//! Square roots and the ladder on AVX2's floating-point multiply-add, a point in each of four lanes.
//!
//! The steps are assembly, which `codegen` writes and `proof` checks. This file fills the frame
//! that they work on and reads the results back.

#[cfg(test)]
mod codegen;
mod convert;
mod layout;
#[cfg(test)]
mod proof;

use core::array::from_fn;

use super::field::{Fe, ROOT_CHAIN, ROOT_TAIL};
use super::{Fraction, Scalar, ladder, portable};
use crate::avx2::kernel::steps;
use crate::avx2::{Frame, LANES, LIMBS, slot};
use crate::backend::Avx2Fma;
use convert::{from_limbs, to_limbs};

steps! {
    layout::CONSTANTS;
    square = "square.s";
    multiply = "multiply.s";
    four_ladders = "ladder.s";
}

/// A step that swaps nothing still takes a byte for each turn.
static TURNS: [u8; 256] = [0; 256];

pub fn roots(cpu: Avx2Fma, elements: &mut [Fe]) {
    let mut frame = Frame::EMPTY;
    for group in elements.chunks_mut(LANES) {
        if group.len() == 1 {
            return portable::roots(group);
        }
        for (lane, element) in group.iter().enumerate() {
            frame.set(slot::STATE, 0, lane, to_limbs(*element));
        }
        let power = |frame: &Frame| -> [_; LIMBS] { from_fn(|k| frame.0[slot::STATE + k]) };
        let base = power(&frame);
        for (count, link) in ROOT_CHAIN {
            let factor = link.choose(power(&frame), base);
            frame.0[slot::TABLE..][..LIMBS].copy_from_slice(&factor);
            square(cpu, &TURNS[..count], &mut frame);
            multiply(cpu, &TURNS[..1], &mut frame);
        }
        square(cpu, &TURNS[..ROOT_TAIL], &mut frame);
        for (lane, element) in group.iter_mut().enumerate() {
            *element = from_limbs(frame.state(0, lane));
        }
    }
}

/// An idle lane keeps what it last held, which is within bounds like any other state.
pub fn ladders(cpu: Avx2Fma, scalar: &Scalar, points: &mut [Fraction]) {
    let mut frame = Frame::EMPTY;
    for group in points.chunks_mut(LANES) {
        if group.len() == 1 {
            return one_ladder(cpu, scalar, group);
        }
        for (lane, point) in group.iter().enumerate() {
            for (index, element) in ladder::start(point.x).into_iter().enumerate() {
                frame.set(slot::STATE, index, lane, to_limbs(element));
            }
        }
        four_ladders(cpu, scalar.swaps(), &mut frame);
        for (lane, point) in group.iter_mut().enumerate() {
            let state = from_fn(|index| from_limbs(frame.state(index, lane)));
            *point = ladder::finish(point.x, state, scalar);
        }
    }
}

/// The portable ladder, which BMI2's multiplication spares many moves. It beats one busy lane.
#[allow(unsafe_code)]
fn one_ladder(_: Avx2Fma, scalar: &Scalar, point: &mut [Fraction]) {
    #[target_feature(enable = "bmi2")]
    fn compiled(scalar: &Scalar, point: &mut [Fraction]) {
        portable::ladders(scalar, point);
    }
    // SAFETY: An `Avx2Fma` shows that the CPU has BMI2.
    unsafe { compiled(scalar, point) }
}
