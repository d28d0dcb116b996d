//! Sums of products of limbs, which both fields are built from.
//!
//! A product of two limbs has too many bits for one double. So each column of a multiplication
//! keeps a high sum, offset by a constant that makes it round at the next limb's position, and a
//! low sum of exactly what those roundings dropped.

use std::array::from_fn;

use super::super::{LIMBS, rounder};
use super::program::{Address, Op, Program, Value};

pub type Element = [Value; LIMBS];

/// A factor whose scaling is put off until a column needs it, which keeps its life short.
#[derive(Clone, Copy)]
pub enum Factor {
    Plain(Value),
    Twice(Value),
    Scaled(Value, f64),
}

pub type Term = (Value, Factor);

/// A column to be summed.
#[derive(Clone, Copy)]
pub struct Sum<'a> {
    pub terms: &'a [Term],
    /// The position of the next limb. The total must stay below `2^(cut + 51)`.
    pub cut: i32,
    /// The `cut` of the column below, if the low sum is to start at minus that column's offset. Its
    /// high sum can then be added as it is, which saves a subtraction.
    pub below: Option<i32>,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub high: Value,
    pub low: Value,
}

impl Program {
    /// The `index`th element from the frame's slot `base`.
    pub fn input(&mut self, base: usize, index: usize) -> Element {
        from_fn(|k| self.push(Op::Input(Address::Frame(base + index * LIMBS + k))))
    }

    pub fn output(&mut self, base: usize, index: usize, element: Element) {
        self.outputs
            .extend(element.into_iter().zip(base + index * LIMBS..));
    }

    /// Applies one operation to every limb. Bounds add; nothing is carried.
    pub fn limbwise(&mut self, op: impl Fn(usize) -> Op) -> Element {
        from_fn(|k| self.push(op(k)))
    }

    /// Sums columns side by side, so that they share loads. Two of them fit in the registers.
    pub fn columns(&mut self, sums: &[Sum]) -> Vec<Column> {
        let mut columns = vec![None; sums.len()];
        for row in 0..sums.iter().map(|sum| sum.terms.len()).max().unwrap() {
            for (column, sum) in columns.iter_mut().zip(sums) {
                if let Some(&(a, factor)) = sum.terms.get(row) {
                    let b = self.factor(factor);
                    *column = Some(match *column {
                        Some(column) => self.accumulate(column, a, b),
                        None => self.begin(sum, a, b),
                    });
                }
            }
        }
        columns.into_iter().map(Option::unwrap).collect()
    }

    fn begin(&mut self, sum: &Sum, a: Value, b: Value) -> Column {
        let offset = self.constant(rounder(sum.cut));
        let high = self.push_partial(Op::MulAdd(a, b, offset));
        let before = self.constant(rounder(sum.cut) - sum.below.map_or(0.0, rounder));
        let taken = self.push_follower(Op::Sub(high, before));
        let low = self.push_follower(Op::MulSub(a, b, taken));
        Column { high, low }
    }

    pub fn accumulate(&mut self, column: Column, a: Value, b: Value) -> Column {
        let high = self.push_partial(Op::MulAdd(a, b, column.high));
        let taken = self.push_follower(Op::Sub(high, column.high));
        let dropped = self.push_follower(Op::MulSub(a, b, taken));
        let low = self.push_follower(Op::Add(column.low, dropped));
        Column { high, low }
    }

    /// Moves into the high sum all that it can hold. The low sum is then a carried limb.
    pub fn settle(&mut self, column: Column) -> Column {
        let high = self.push_partial(Op::Add(column.high, column.low));
        let taken = self.push_partial(Op::Sub(high, column.high));
        let low = self.push(Op::Sub(column.low, taken));
        Column { high, low }
    }

    /// A high sum without its offset.
    pub fn high_part(&mut self, high: Value, cut: i32) -> Value {
        let offset = self.constant(rounder(cut));
        self.push_partial(Op::Sub(high, offset))
    }

    pub fn factor(&mut self, factor: Factor) -> Value {
        match factor {
            Factor::Plain(value) => value,
            Factor::Twice(value) => self.push(Op::Add(value, value)),
            Factor::Scaled(value, scale) => {
                let scale = self.constant(scale);
                self.push(Op::Mul(value, scale))
            }
        }
    }
}
