//! One step of the Montgomery ladder, in two arrangements. Names follow RFC 7748, section 5.

use std::array::from_fn;

use super::super::layout::{
    A24, CONSTANTS, PLUS_MINUS_PLUS_MINUS, SECOND_LANE, ZERO_MINUS_PLUS_MINUS,
};
use super::arithmetic::{plus_multiple, product, square};
use crate::avx2::codegen::program::{Address, Op, Program};
use crate::avx2::slot;

/// Four ladders, one in each lane.
///
/// The state is `A, B = x₂ ± z₂`, carried, and `C, D = x₃ ± z₃`, doubled. In those terms doubling
/// needs only squarings, which cost two thirds of a multiplication:
/// `A' = AA² + 121665·E²` and `B' = BB² − 121666·E²`. Addition is symmetric in its two points, so
/// the swap only has to choose which of them to double.
///
/// Neighbouring operations are independent, so that one's carries overlap the next one's products.
pub fn four_points() -> Program {
    let mut p = Program::new(&CONSTANTS.0);
    let [a, b, c, d] = from_fn(|index| p.input(slot::STATE, index));
    let table = from_fn(|row| p.input(slot::TABLE, row));
    let swap = p.push(Op::Input(Address::Swap));

    let chosen = p.limbwise(|k| Op::Select(a[k], c[k], swap));
    let aa = p.carried(&square(chosen));
    let chosen = p.limbwise(|k| Op::Select(b[k], d[k], swap));
    let bb = p.carried(&square(chosen));
    let da = p.carried(&product(d, a));
    let cb = p.carried(&product(c, b));

    let e = p.limbwise(|k| Op::Sub(aa[k], bb[k]));
    let ee = p.uncarried(&square(e));
    let difference = p.limbwise(|k| Op::Sub(da[k], cb[k]));
    let difference_squared = p.uncarried(&square(difference));
    let sum = p.limbwise(|k| Op::Add(da[k], cb[k]));
    let x3 = p.carried(&square(sum));
    let z3 = p.times_table(difference_squared, table);

    let small = p.constant(A24);
    let a = p.carried(&plus_multiple(square(aa), ee, small));
    let c = p.limbwise(|k| Op::Add(x3[k], z3[k]));
    let d = p.limbwise(|k| Op::Sub(x3[k], z3[k]));
    let small = p.constant(-A24 - 1.0);
    let b = p.carried(&plus_multiple(square(bb), ee, small));

    for (index, element) in [a, b, c, d].into_iter().enumerate() {
        p.output(slot::STATE, index, element);
    }
    p
}

/// One ladder, spread over the lanes so that a step takes three multiplications.
///
/// The state is the one carried element `[x₂, z₂, x₃, z₃]`. The table holds `[1, 0, 1, u]` and
/// `[0, 121665, 0, 0]`, also carried.
pub fn one_point() -> Program {
    const NEIGHBOUR: [u8; 4] = [1, 0, 3, 2];
    let mut p = Program::new(&CONSTANTS.0);
    let state = p.input(slot::STATE, 0);
    let [u, a24] = from_fn(|row| p.input(slot::TABLE, row));
    let swap = p.push(Op::Input(Address::Swap));

    // [A, B, C, D] · [A, B, B, A]
    let signs = p.vector(PLUS_MINUS_PLUS_MINUS);
    let neighbour = p.limbwise(|k| Op::Permute(state[k], NEIGHBOUR));
    let sums = p.limbwise(|k| Op::MulAdd(state[k], signs, neighbour[k]));
    let kept = p.limbwise(|k| Op::Permute(sums[k], [0, 1, 1, 0]));
    let swapped = p.limbwise(|k| Op::Permute(sums[k], [2, 3, 3, 2]));
    let right = p.limbwise(|k| Op::Select(kept[k], swapped[k], swap));
    let swapped = p.limbwise(|k| Op::Permute(sums[k], [2, 3, 0, 1]));
    let left = p.limbwise(|k| Op::Select(sums[k], swapped[k], swap));
    let first = p.carried_in_parallel(&product(left, right));

    // [BB, E, DA + CB, CB − DA] · [AA, 121665, DA + CB, CB − DA]
    let signs = p.vector(ZERO_MINUS_PLUS_MINUS);
    let neighbour = p.limbwise(|k| Op::Permute(first[k], NEIGHBOUR));
    let sums = p.limbwise(|k| Op::MulAdd(first[k], signs, neighbour[k]));
    let right = p.limbwise(|k| Op::Blend(first[k], a24[k], 0b0010));
    let right = p.limbwise(|k| Op::Blend(right[k], sums[k], 0b1100));
    let second = p.carried_in_parallel(&product(sums, right));

    // [x₂, AA + 121665·E, x₃, (CB − DA)²] · [1, E, 1, u]
    let lane = p.vector(SECOND_LANE);
    let right = p.limbwise(|k| Op::Blend(sums[k], u[k], 0b1101));
    let left = p.limbwise(|k| Op::MulAdd(neighbour[k], lane, second[k]));
    let third = p.carried_in_parallel(&product(left, right));

    p.output(slot::STATE, 0, third);
    p
}
