//! The ladder's step, and the two steps of an exponentiation.

use std::array::from_fn;

use super::super::layout::CONSTANTS;
use super::arithmetic::{self, product, reduce, sum};
use crate::avx2::codegen::program::{Address, Op, Program};
use crate::avx2::slot;

/// As in `portable`. The state is carried, except that `Xb` is doubled.
pub fn ladder() -> Program {
    let mut program = Program::new(&CONSTANTS.0);
    let p = &mut program;
    let [xa, xb, ya, yb, g] = from_fn(|index| p.input(slot::STATE, index));
    let swap = p.push(Op::Input(Address::Swap));

    let l = reduce(p, product(ya, yb), None);
    let chosen = p.limbwise(|k| Op::Select(xb[k], xa[k], swap));
    let b = reduce(p, product(chosen, g), None);
    let chosen = p.limbwise(|k| Op::Select(yb[k], ya[k], swap));
    let h = reduce(p, arithmetic::square(chosen), None);
    let chosen = p.limbwise(|k| Op::Select(xa[k], xb[k], swap));
    let a = reduce(p, product(chosen, g), None);

    let j = p.limbwise(|k| Op::Sub(b[k], l[k]));
    let slope = p.limbwise(|k| Op::Add(j[k], b[k]));
    let slope = p.limbwise(|k| Op::Sub(slope[k], h[k]));
    let xa = reduce(p, product(h, l), None);
    let v = reduce(p, sum(product(l, j), product(a, h)), None);
    let u = p.limbwise(|k| Op::Sub(v[k], xa[k]));
    let run = reduce(p, arithmetic::square(j), Some(u));

    let ya = reduce(p, product(h, u), None);
    let xb = p.limbwise(|k| Op::Add(run[k], xa[k]));
    let yb = reduce(p, product(slope, run), Some(ya));
    let g = reduce(p, arithmetic::square(run), None);

    for (index, element) in [xa, xb, ya, yb, g].into_iter().enumerate() {
        p.output(slot::STATE, index, element);
    }
    program
}

/// Squares the one element of the state.
pub fn square() -> Program {
    let mut p = Program::new(&CONSTANTS.0);
    let power = p.input(slot::STATE, 0);
    let power = reduce(&mut p, arithmetic::square(power), None);
    p.output(slot::STATE, 0, power);
    p
}

/// Multiplies it by the one element of the table.
pub fn multiply() -> Program {
    let mut p = Program::new(&CONSTANTS.0);
    let (power, factor) = (p.input(slot::STATE, 0), p.input(slot::TABLE, 0));
    let power = reduce(&mut p, product(power, factor), None);
    p.output(slot::STATE, 0, power);
    p
}
