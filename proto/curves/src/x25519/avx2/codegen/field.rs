//! Field arithmetic on floating-point limbs. `layout` defines *carried* and *doubled*.
//!
//! A product of two limbs has too many bits for one double. So each column of a multiplication
//! keeps a high sum, offset by a constant that makes it round at the next limb's position, and a
//! low sum of exactly what those roundings dropped.

use std::array::from_fn;

use super::super::layout::{LIMBS, constant};
use super::program::{Address, Op, Program, Value};

/// How many columns are summed side by side. More would share more loads, but need more registers.
const GROUP: usize = 2;

pub type Element = [Value; LIMBS];

/// An unevaluated product: for each column, the pairs of factors to sum.
pub type Terms = [Vec<(Value, Factor)>; LIMBS];

/// A factor whose scaling is put off until a column needs it, which keeps its life short.
#[derive(Clone, Copy)]
pub enum Factor {
    Plain(Value),
    Twice(Value),
    Scaled(Value, usize),
}

#[derive(Clone, Copy)]
struct Column {
    high: Value,
    low: Value,
}

/// The terms of `a·b`, for limbs that are at most doubled.
pub fn product(a: Element, b: Element) -> Terms {
    from_fn(|k| {
        let term = |j| match k.checked_sub(j) {
            Some(i) => (a[i], Factor::Plain(b[j])),
            None => (a[k + LIMBS - j], Factor::Scaled(b[j], constant::WRAP)),
        };
        (0..LIMBS).map(term).collect()
    })
}

/// The terms of `a²`, for limbs that are at most doubled. Terms that share a factor are kept level.
pub fn square(a: Element) -> Terms {
    let mut terms = Terms::default();
    for j in (LIMBS / 2..LIMBS).rev() {
        for i in LIMBS - j..=j {
            let scale = if i == j {
                constant::WRAP
            } else {
                constant::TWICE_WRAP
            };
            terms[i + j - LIMBS].push((a[i], Factor::Scaled(a[j], scale)));
        }
    }
    for i in 0..LIMBS / 2 {
        terms[2 * i].push((a[i], Factor::Plain(a[i])));
        for j in i + 1..LIMBS - i {
            terms[i + j].push((a[j], Factor::Twice(a[i])));
        }
    }
    terms
}

/// Adds `a·small` to `terms`, for limbs up to 2⁵¹ times their weight and `|small|` below 2¹⁷.
pub fn plus_multiple(mut terms: Terms, a: Element, small: Value) -> Terms {
    for (column, limb) in terms.iter_mut().zip(a) {
        column.push((limb, Factor::Plain(small)));
    }
    terms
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

    /// Evaluates `terms` to limbs that are below 2⁵¹ times their weight.
    pub fn uncarried(&mut self, terms: &Terms) -> Element {
        let first = self.column(terms, 0, 0);
        let mut carry = self.high_part(first.high, 0);
        let mut limbs = [first.low; LIMBS];
        for (k, limb) in limbs.iter_mut().enumerate().skip(1) {
            let column = self.column(terms, 0, k);
            *limb = self.add_carry(column.low, carry, k);
            carry = self.high_part(column.high, k);
        }
        self.partial[first.low] = false;
        limbs[0] = self.add_carry(first.low, carry, 0);
        limbs
    }

    /// Evaluates `terms` to carried limbs with a short chain of dependencies.
    pub fn carried_in_parallel(&mut self, terms: &Terms) -> Element {
        let limbs = self.uncarried(terms);
        let parts: [_; LIMBS] = from_fn(|k| self.split(limbs[k], k));
        from_fn(|k| self.add_carry(parts[k].0, parts[(k + LIMBS - 1) % LIMBS].1, k))
    }

    /// Evaluates `terms` to carried limbs with the fewest operations.
    pub fn carried(&mut self, terms: &Terms) -> Element {
        self.carry_around(terms, 0)
    }

    /// `a·u` in carried limbs, where `a` is [`uncarried`](Self::uncarried). Row `i` of `table` holds
    /// the carried limbs of `u·2^POSITION[i]`, each divided by `2^POSITION[i]`. No term then
    /// needs the factor 19, which leaves room for the large limbs of `a`.
    pub fn times_table(&mut self, a: Element, table: [Element; LIMBS]) -> Element {
        let column = |k: usize| {
            let terms = (1..=LIMBS).map(|i| i % LIMBS);
            terms.map(|i| (a[i], Factor::Plain(table[i][k]))).collect()
        };
        self.carry_around(&from_fn(column), LIMBS - 1)
    }

    /// Takes the columns in a circle from `start`. Each one's high sum rounds its low sum too, so
    /// one carry serves both.
    fn carry_around(&mut self, terms: &Terms, start: usize) -> Element {
        let first = self.column(terms, start, 0);
        self.partial[first.low] = false;
        let mut carry = self.high_part(first.high, start);
        let mut limbs = [first.low; LIMBS];
        for offset in 1..LIMBS {
            let k = (start + offset) % LIMBS;
            let mut column = self.column(terms, start, offset);
            if k == 0 {
                // Nineteen times this carry may not fit in a double, so it is one more product.
                let wrap = self.constant(constant::WRAP);
                column = self.accumulate(Some(column), k, carry, wrap);
            } else {
                column.low = self.push_partial(Op::Add(column.low, carry));
            }
            let high = self.push_partial(Op::Add(column.high, column.low));
            carry = self.high_part(high, k);
            let taken = self.push_partial(Op::Sub(high, column.high));
            limbs[k] = self.push(Op::Sub(column.low, taken));
        }
        let last = self.add_carry(first.low, carry, start);
        (limbs[start], carry) = self.split(last, start);
        let next = (start + 1) % LIMBS;
        limbs[next] = self.add_carry(limbs[next], carry, next);
        limbs
    }

    /// Sums the column that is `offset` places past `start`, interleaved with the rest of its
    /// group. Asking for another of the group then finds its operations already there.
    fn column(&mut self, terms: &Terms, start: usize, offset: usize) -> Column {
        let group = offset - offset % GROUP;
        let mut columns = [None; LIMBS];
        for row in 0..LIMBS {
            for k in (group..group + GROUP).map(|offset| (start + offset) % LIMBS) {
                if let Some(&(a, factor)) = terms[k].get(row) {
                    let b = self.factor(factor);
                    columns[k] = Some(self.accumulate(columns[k], k, a, b));
                }
            }
        }
        columns[(start + offset) % LIMBS].expect("every column has a term")
    }

    /// Adds `a·b` to column `k`, whose total must stay below `2^(POSITION[k + 1] + 51)`.
    fn accumulate(&mut self, column: Option<Column>, k: usize, a: Value, b: Value) -> Column {
        let before = column.map_or_else(|| self.constant(constant::ROUNDER + k), |sum| sum.high);
        let high = self.push_partial(Op::MulAdd(a, b, before));
        let taken = self.push_follower(Op::Sub(high, before));
        let dropped = self.push_follower(Op::MulSub(a, b, taken));
        let low = column.map_or(dropped, |sum| self.push_follower(Op::Add(sum.low, dropped)));
        Column { high, low }
    }

    fn factor(&mut self, factor: Factor) -> Value {
        match factor {
            Factor::Plain(value) => value,
            Factor::Twice(value) => self.push(Op::Add(value, value)),
            Factor::Scaled(value, index) => {
                let scale = self.constant(index);
                self.push(Op::Mul(value, scale))
            }
        }
    }

    /// What column `k`'s high sum has gathered.
    fn high_part(&mut self, high: Value, k: usize) -> Value {
        let rounder = self.constant(constant::ROUNDER + k);
        self.push_partial(Op::Sub(high, rounder))
    }

    /// Splits limb `k` into a carried limb and a carry.
    fn split(&mut self, limb: Value, k: usize) -> (Value, Value) {
        let rounder = self.constant(constant::ROUNDER + k);
        let high = self.push_partial(Op::Add(limb, rounder));
        let carry = self.high_part(high, k);
        (self.push(Op::Sub(limb, carry)), carry)
    }

    /// Adds to limb `k` the carry from the limb below, which for limb 0 is the top one.
    fn add_carry(&mut self, limb: Value, carry: Value, k: usize) -> Value {
        if k == 0 {
            let wrap = self.constant(constant::WRAP);
            self.push(Op::MulAdd(carry, wrap, limb))
        } else {
            self.push(Op::Add(limb, carry))
        }
    }
}
