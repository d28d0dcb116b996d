//! An interpreter for the instructions in a step. Anything else is an error.

use std::array::from_fn;
use std::collections::HashMap;

use super::super::{LANES, Vector, slot};
use super::number::Number;

pub type Lanes = [Number; LANES];

/// Four unrelated multiples of `2^grid`, of magnitude at most `limit`.
pub fn any(limit: f64, grid: i32) -> Lanes {
    from_fn(|_| Number::any(limit, grid))
}

#[derive(Default)]
pub struct Machine<'a> {
    constants: &'a [Vector],
    pub frame: HashMap<usize, Lanes>,
    /// `None` in a register that holds the swap mask, which is no number.
    registers: HashMap<&'a str, Option<Lanes>>,
}

impl<'a> Machine<'a> {
    pub fn new(constants: &'a [Vector]) -> Self {
        Self {
            constants,
            ..Self::default()
        }
    }

    pub fn run(&mut self, text: &'a str) -> Result<(), String> {
        for (number, line) in (1..).zip(text.lines()) {
            if !line.starts_with("//") {
                self.execute(line)
                    .map_err(|error| format!("line {number}, {line}: {error}"))?;
            }
        }
        Ok(())
    }

    fn execute(&mut self, line: &'a str) -> Result<(), String> {
        let (mnemonic, operands) = line.split_once(' ').ok_or("no operands")?;
        let operands: Vec<_> = operands.split(", ").collect();
        let read = |index: usize| self.read(operands[index]);
        let control = |index: usize| operands[index].parse::<usize>().map_err(|e| e.to_string());
        let constant = |value| from_fn(|_| Number::constant(value));

        let result = match mnemonic {
            "vpbroadcastb" if operands[1] == "byte ptr [rdx]" => {
                self.registers.insert(operands[0], None);
                return Ok(());
            }
            "vmovapd" => read(1)?,
            "vaddpd" => fused(read(1)?, constant(1.0), 1.0, read(2)?)?,
            "vsubpd" => fused(read(1)?, constant(1.0), -1.0, read(2)?)?,
            "vmulpd" => fused(read(1)?, read(2)?, 1.0, constant(0.0))?,
            "vfmadd132pd" => fused(read(0)?, read(2)?, 1.0, read(1)?)?,
            "vfmadd213pd" => fused(read(1)?, read(0)?, 1.0, read(2)?)?,
            "vfmadd231pd" => fused(read(1)?, read(2)?, 1.0, read(0)?)?,
            "vfmsub132pd" => fused(read(0)?, read(2)?, -1.0, read(1)?)?,
            "vfmsub213pd" => fused(read(1)?, read(0)?, -1.0, read(2)?)?,
            "vfmsub231pd" => fused(read(1)?, read(2)?, -1.0, read(0)?)?,
            "vblendvpd" if matches!(self.registers.get(operands[3]), Some(None)) => {
                let (a, b) = (read(1)?, read(2)?);
                from_fn(|lane| a[lane].either(&b[lane]))
            }
            "vblendpd" => {
                let (sources, control) = ([read(1)?, read(2)?], control(3)?);
                from_fn(|lane| sources[control >> lane & 1][lane].clone())
            }
            "vpermilpd" => {
                let (source, control) = (read(1)?, control(2)?);
                from_fn(|lane| source[lane & 2 | control >> lane & 1].clone())
            }
            "vpermpd" => {
                let (source, control) = (read(1)?, control(2)?);
                from_fn(|lane| source[control >> (2 * lane) & 3].clone())
            }
            _ => return Err("unknown instruction".into()),
        };
        self.write(operands[0], result)
    }

    fn read(&self, operand: &str) -> Result<Lanes, String> {
        let lanes = if let Some(slot) = index(operand, "[rdi + ") {
            self.frame.get(&slot).cloned()
        } else if let Some(index) = index(operand, "[rsi + ") {
            self.constants
                .get(index)
                .map(|vector| vector.map(Number::constant))
        } else {
            self.registers.get(operand).cloned().flatten()
        };
        lanes.ok_or_else(|| format!("{operand} holds no number"))
    }

    fn write(&mut self, operand: &'a str, lanes: Lanes) -> Result<(), String> {
        match index(operand, "[rdi + ") {
            Some(slot @ (slot::STATE..slot::TABLE | slot::SPILL..slot::COUNT)) => {
                self.frame.insert(slot, lanes);
            }
            None if operand.starts_with("ymm") => {
                self.registers.insert(operand, Some(lanes));
            }
            _ => return Err(format!("{operand} may not be written")),
        }
        Ok(())
    }
}

/// `a·b + sign·c` in each lane, rounded once.
fn fused(a: Lanes, b: Lanes, sign: f64, c: Lanes) -> Result<Lanes, String> {
    let [w, x, y, z] = from_fn(|i| a[i].times(&b[i]).plus(&c[i].scaled(sign)).rounded());
    Ok([w?, x?, y?, z?])
}

/// Which vector an aligned memory operand names, if it starts with `base`.
fn index(operand: &str, base: &str) -> Option<usize> {
    let offset: usize = operand
        .strip_prefix(base)?
        .strip_suffix(']')?
        .parse()
        .ok()?;
    offset
        .is_multiple_of(size_of::<Vector>())
        .then_some(offset / size_of::<Vector>())
}
