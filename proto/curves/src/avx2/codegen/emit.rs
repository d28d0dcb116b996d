//! Gives registers to a scheduled program and writes it in Intel syntax.

use std::array::from_fn;
use std::collections::VecDeque;

use super::super::{Vector, slot};
use super::program::{Address, Op, Program, Value};
use super::tuning::{Knobs, Tuning};

const REGISTERS: usize = 16;

/// One instruction a line. All registers are dead before and after.
pub fn emit(program: &Program, order: &[Value], tuning: Tuning) -> String {
    let mut emitter = Emitter::new(program, order, tuning.at(0));
    for (time, &value) in order.iter().enumerate() {
        emitter.time = time;
        emitter.knobs = tuning.at(value);
        emitter.compute(value);
    }
    emitter.text
}

#[derive(Clone, Copy)]
struct Use {
    time: usize,
    /// Whether the instruction can take the value from memory at no extra cost.
    from_memory: bool,
}

struct Emitter<'a> {
    program: &'a Program,
    knobs: Knobs,
    text: String,
    time: usize,
    /// The operands of the instruction being written, which must not be evicted.
    pinned: Vec<Value>,
    registers: [Option<Value>; REGISTERS],
    /// The last value to occupy each slot of the frame.
    slots: [Option<Value>; slot::COUNT],
    memory: Vec<Option<Address>>,
    /// The uses of each value that are still to come.
    uses: Vec<VecDeque<Use>>,
}

impl<'a> Emitter<'a> {
    fn new(program: &'a Program, order: &[Value], knobs: Knobs) -> Self {
        let mut uses = vec![VecDeque::new(); program.ops.len()];
        for (time, &value) in order.iter().enumerate() {
            for (index, operand) in program.ops[value].operands().enumerate() {
                let from_memory = index == 1 && !program.partial[operand];
                uses[operand].push_back(Use { time, from_memory });
            }
        }
        let address = |op: &Op| match *op {
            Op::Input(address) => Some(address),
            _ => None,
        };
        Self {
            program,
            knobs,
            text: String::new(),
            time: 0,
            pinned: Vec::new(),
            registers: [None; REGISTERS],
            slots: from_fn(|slot| {
                program
                    .ops
                    .iter()
                    .position(|&op| op == Op::Input(Address::Frame(slot)))
            }),
            memory: program.ops.iter().map(address).collect(),
            uses,
        }
    }

    fn compute(&mut self, value: Value) {
        let op = self.program.ops[value];
        self.pinned.extend(op.operands());
        for operand in op.operands() {
            self.uses[operand].pop_front();
        }
        let target = match op {
            Op::Input(_) => unreachable!("inputs are not scheduled"),
            Op::Add(a, b) if self.register(a).is_none() => self.binary("vaddpd", b, a, ""),
            Op::Add(a, b) => self.binary("vaddpd", a, b, ""),
            Op::Sub(a, b) => self.binary("vsubpd", a, b, ""),
            Op::Mul(a, b) => self.binary("vmulpd", a, b, ""),
            Op::MulAdd(a, b, c) => self.fused("vfmadd", a, b, c),
            Op::MulSub(a, b, c) => self.fused("vfmsub", a, b, c),
            Op::Blend(a, b, lanes) => self.binary("vblendpd", a, b, &format!(", {lanes}")),
            Op::Select(a, b, mask) => {
                let mask = self.load(mask);
                self.binary("vblendvpd", a, b, &format!(", ymm{mask}"))
            }
            Op::Permute(a, lanes) => self.permute(a, lanes),
        };
        self.registers[target] = Some(value);
        self.pinned.clear();
        for &(output, slot) in &self.program.outputs {
            if output == value {
                self.store(target, slot);
            }
        }
        for held in &mut self.registers {
            held.take_if(|value| self.uses[*value].is_empty());
        }
    }

    fn binary(&mut self, mnemonic: &str, a: Value, b: Value, rest: &str) -> usize {
        let a = self.load(a);
        self.load_if_worthwhile(b);
        let b = self.operand(b);
        let target = self.target();
        self.line(format!("{mnemonic} ymm{target}, ymm{a}, {b}{rest}"));
        target
    }

    fn permute(&mut self, a: Value, lanes: [u8; 4]) -> usize {
        // A shuffle within the two halves is quicker than one across them.
        let (mnemonic, control) = if lanes[0].max(lanes[1]) < 2 && lanes[2].min(lanes[3]) >= 2 {
            ("vpermilpd", lanes.iter().rfold(0, |c, l| c << 1 | l & 1))
        } else {
            ("vpermpd", lanes.iter().rfold(0, |c, l| c << 2 | l))
        };
        let source = self.operand(a);
        let target = self.target();
        self.line(format!("{mnemonic} ymm{target}, {source}, {control}"));
        target
    }

    /// A multiply-add overwrites one of its operands, and only its last may be in memory.
    fn fused(&mut self, mnemonic: &str, mut a: Value, mut b: Value, c: Value) -> usize {
        self.load(a);
        self.load_if_worthwhile(b);
        let expendable = |v| self.register(v).filter(|_| self.uses[v].is_empty());
        let (target, overwrites_addend) = if let Some(register) = expendable(c) {
            (register, true)
        } else if let Some(register) = expendable(b) {
            (register, false)
        } else if let Some(register) = expendable(a) {
            (a, b) = (b, a);
            (register, false)
        } else if self.register(b).is_none() && self.register(c).is_some() {
            (self.copy(b), false)
        } else {
            (self.copy(c), true)
        };
        let (form, second, third) = if overwrites_addend {
            (231, a, b)
        } else if self.register(a).is_some() {
            (213, a, c)
        } else {
            (132, c, a)
        };
        let (second, third) = (self.load(second), self.operand(third));
        self.line(format!(
            "{mnemonic}{form}pd ymm{target}, ymm{second}, {third}"
        ));
        target
    }

    fn load_if_worthwhile(&mut self, value: Value) {
        let soon = |next: &Use| next.time <= self.time + self.knobs.reuse_distance;
        let idle = |held: &Option<Value>| {
            held.is_none_or(|other| self.patience(other) >= Some(self.knobs.idle_distance))
        };
        if self.uses[value].front().is_some_and(soon) && self.registers.iter().any(idle) {
            self.load(value);
        }
    }

    fn load(&mut self, value: Value) -> usize {
        self.register(value).unwrap_or_else(|| {
            let register = self.copy(value);
            self.registers[register] = Some(value);
            register
        })
    }

    /// Copies a value into a vacant register, which the caller must claim.
    fn copy(&mut self, value: Value) -> usize {
        let source = self.operand(value);
        let register = self.vacate();
        let mnemonic = match self.memory[value] {
            Some(Address::Swap) => "vpbroadcastb",
            _ => "vmovapd",
        };
        self.line(format!("{mnemonic} ymm{register}, {source}"));
        register
    }

    /// A register for a result, which may be that of an operand on its last use.
    fn target(&mut self) -> usize {
        let ending = |held: &Option<Value>| held.is_some_and(|value| self.uses[value].is_empty());
        let reused = self.registers.iter().position(ending);
        reused.unwrap_or_else(|| self.vacate())
    }

    /// A free register, if need be by evicting the value that can wait longest.
    fn vacate(&mut self) -> usize {
        if let Some(free) = self.registers.iter().position(Option::is_none) {
            return free;
        }
        let held = self.registers.into_iter().flatten().enumerate();
        let (register, value) = held
            .max_by_key(|&(_, value)| self.patience(value))
            .expect("no register is free");
        if self.memory[value].is_none() {
            let slot = (slot::SPILL..slot::COUNT).find(|&slot| self.is_vacant(slot));
            self.store(register, slot.expect("the frame has too few spill slots"));
        }
        self.registers[register] = None;
        register
    }

    /// How long a value can do without its register, or `None` if it is needed now.
    fn patience(&self, value: Value) -> Option<usize> {
        if self.pinned.contains(&value) {
            return None;
        }
        let wait = |next: &Use| {
            next.time - self.time + usize::from(next.from_memory) * self.knobs.memory_bonus
        };
        let stored = usize::from(self.memory[value].is_some()) * self.knobs.stored_bonus;
        Some(self.uses[value].iter().map(wait).min()? + stored)
    }

    fn store(&mut self, register: usize, slot: usize) {
        let value = self.registers[register].expect("only live registers are stored");
        assert!(self.is_vacant(slot), "slot {slot} is still to be read");
        let address = Address::Frame(slot);
        self.slots[slot] = Some(value);
        self.memory[value] = Some(address);
        self.line(format!("vmovapd {}, ymm{register}", reference(address)));
    }

    fn is_vacant(&self, slot: usize) -> bool {
        self.slots[slot]
            .is_none_or(|value| self.uses[value].is_empty() && !self.pinned.contains(&value))
    }

    fn register(&self, value: Value) -> Option<usize> {
        self.registers.iter().position(|&held| held == Some(value))
    }

    fn operand(&self, value: Value) -> String {
        match self.register(value) {
            Some(register) => format!("ymm{register}"),
            None => reference(self.memory[value].expect("a live value is somewhere")),
        }
    }

    fn line(&mut self, instruction: String) {
        self.text.extend([instruction.as_str(), "\n"]);
    }
}

fn reference(address: Address) -> String {
    match address {
        Address::Frame(slot) => format!("[rdi + {}]", slot * size_of::<Vector>()),
        Address::Constant(index) => format!("[rsi + {}]", index * size_of::<Vector>()),
        Address::Swap => "byte ptr [rdx]".to_owned(),
    }
}
