//! Straight-line vector code in which every value is assigned once.

use super::super::{LANES, Vector};

/// The result of the operation at this index of [`Program::ops`].
pub type Value = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Address {
    Frame(usize),
    Constant(usize),
    /// This step's byte of the swap schedule, repeated across the vector.
    Swap,
}

/// In a product the first factor is best kept in a register, while the second may stay in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Op {
    /// A value that is in memory when the step begins.
    Input(Address),
    Add(Value, Value),
    Sub(Value, Value),
    Mul(Value, Value),
    /// `a·b + c`, rounded once.
    MulAdd(Value, Value, Value),
    /// `a·b − c`, rounded once.
    MulSub(Value, Value, Value),
    /// The second value if the third, a mask, is set, and otherwise the first.
    Select(Value, Value, Value),
    /// The second value in the lanes whose bit is set, and the first in the others.
    Blend(Value, Value, u8),
    /// Lane `i` takes the value's lane `lanes[i]`.
    Permute(Value, [u8; 4]),
}

impl Op {
    pub fn operands(self) -> impl Iterator<Item = Value> {
        let (operands, count) = match self {
            Self::Input(_) => ([0; 3], 0),
            Self::Permute(a, _) => ([a, 0, 0], 1),
            Self::Add(a, b) | Self::Sub(a, b) | Self::Mul(a, b) | Self::Blend(a, b, _) => {
                ([a, b, 0], 2)
            }
            Self::MulAdd(a, b, c) | Self::MulSub(a, b, c) | Self::Select(a, b, c) => ([a, b, c], 3),
        };
        operands.into_iter().take(count)
    }
}

#[derive(Clone, Default)]
pub struct Program {
    /// The table at `rsi`.
    constants: &'static [Vector],
    pub ops: Vec<Op>,
    /// For each value, whether it is a partial sum: short-lived, and costly to spill.
    pub partial: Vec<bool>,
    /// For each value, whether it finishes a product that the operations just before it began.
    pub follower: Vec<bool>,

    /// The values to leave in the frame, with their slots.
    pub outputs: Vec<(Value, usize)>,
}

impl Program {
    pub fn new(constants: &'static [Vector]) -> Self {
        Self {
            constants,
            ..Self::default()
        }
    }

    /// Appends an operation, unless the same one is already there.
    pub fn push(&mut self, op: Op) -> Value {
        let known = self.ops.iter().position(|&other| other == op);
        known.unwrap_or_else(|| {
            self.ops.push(op);
            self.partial.push(false);
            self.follower.push(false);
            self.ops.len() - 1
        })
    }

    pub fn push_partial(&mut self, op: Op) -> Value {
        let value = self.push(op);
        self.partial[value] = true;
        value
    }

    pub fn push_follower(&mut self, op: Op) -> Value {
        let value = self.push_partial(op);
        self.follower[value] = true;
        value
    }

    pub fn constant(&mut self, value: f64) -> Value {
        self.vector([value; LANES])
    }

    pub fn vector(&mut self, lanes: Vector) -> Value {
        let index = self.constants.iter().position(|&known| known == lanes);
        let index = index.unwrap_or_else(|| panic!("{lanes:?} is not among the constants"));
        self.push(Op::Input(Address::Constant(index)))
    }
}
