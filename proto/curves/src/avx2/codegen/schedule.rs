//! Orders a program for a core that starts two multiply-adds and two additions a cycle.
//!
//! The core reorders instructions itself, but only within a few dozen of them. This order keeps
//! independent work that close together without needing many more than sixteen registers.

use super::program::{Op, Program, Value};
use super::tuning::Tuning;

/// There are more additions than multiplications, so some become multiply-adds with a factor of one.
pub fn balance(program: &mut Program, tuning: Tuning) {
    let (one, mut credit) = (program.constant(1.0), 0);
    for (value, op) in program.ops.iter_mut().enumerate() {
        if let (Op::Add(sum, dropped), true) = (*op, program.follower[value]) {
            credit += tuning.at(value).fused_eighths;
            if credit >= 8 {
                credit -= 8;
                *op = Op::MulAdd(dropped, one, sum);
            }
        }
    }
}

/// The operations of `program`, inputs aside, in the order to emit them.
pub fn schedule(program: &Program, tuning: Tuning) -> Vec<Value> {
    let mut scheduler = Scheduler::new(program, tuning);
    let mut order = Vec::new();
    while !scheduler.waiting.is_empty() {
        let mut idle = [2, 2];
        while let Some(value) = scheduler.next(idle) {
            idle[unit(program.ops[value])] -= 1;
            scheduler.issue(value);
            order.push(value);
        }
        scheduler.cycle += 1;
    }
    order
}

/// Which pair of pipes runs an operation: 0 for the adders, 1 for the multipliers.
fn unit(op: Op) -> usize {
    usize::from(!matches!(op, Op::Add(..) | Op::Sub(..)))
}

struct Scheduler<'a> {
    program: &'a Program,
    tuning: Tuning<'a>,
    cycle: usize,
    /// Operations not yet issued, in the program's order.
    waiting: Vec<Value>,
    /// The cycle in which each operation was issued.
    issued: Vec<Option<usize>>,
    uses_left: Vec<usize>,
    live_partials: usize,
}

impl<'a> Scheduler<'a> {
    fn new(program: &'a Program, tuning: Tuning<'a>) -> Self {
        let count = program.ops.len();
        let is_input = |value: Value| matches!(program.ops[value], Op::Input(_));
        let mut uses_left = vec![0; count];
        for operand in program.ops.iter().flat_map(|op| op.operands()) {
            uses_left[operand] += 1;
        }
        Self {
            program,
            tuning,
            cycle: 0,
            waiting: (0..count).filter(|&value| !is_input(value)).collect(),
            issued: (0..count)
                .map(|value| is_input(value).then_some(0))
                .collect(),
            uses_left,
            live_partials: 0,
        }
    }

    /// The oldest operation that can start now on an idle pipe.
    fn next(&self, idle: [usize; 2]) -> Option<Value> {
        let oldest = *self.waiting.first()?;
        let knobs = self.tuning.at(oldest);
        let limit = knobs.partials.max(self.live_partials);
        let near = |value: &Value| *value < oldest + knobs.window;
        self.waiting
            .iter()
            .copied()
            .take_while(near)
            .find(|&value| {
                let op = self.program.ops[value];
                idle[unit(op)] > 0
                    && op.operands().all(|v| self.is_ready(v, value))
                    && (value == oldest || self.partials_after(value) <= limit)
            })
    }

    fn issue(&mut self, value: Value) {
        let op = self.program.ops[value];
        self.live_partials = self.partials_after(value);
        self.waiting.retain(|&other| other != value);
        for operand in op.operands() {
            self.uses_left[operand] -= 1;
        }
        self.issued[value] = Some(self.cycle);
    }

    fn is_ready(&self, operand: Value, user: Value) -> bool {
        let knobs = self.tuning.at(user);
        let latency = match self.program.ops[operand] {
            Op::Input(_) => 0,
            _ if self.program.follower[user] => knobs.follower_latency,
            op => knobs.latency[unit(op)],
        };
        self.issued[operand].is_some_and(|cycle| cycle + latency <= self.cycle)
    }

    fn partials_after(&self, value: Value) -> usize {
        let partial = &self.program.partial;
        let operands = self.program.ops[value].operands();
        let ending = operands.filter(|&v| partial[v] && self.uses_left[v] == 1);
        self.live_partials + usize::from(partial[value]) - ending.count()
    }
}
