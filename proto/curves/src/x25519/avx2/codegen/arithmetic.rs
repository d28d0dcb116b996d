//! Field arithmetic on floating-point limbs. `layout` defines *carried* and *doubled*.

use std::array::from_fn;

use super::super::layout::{POSITION, WRAP};
use crate::avx2::codegen::columns::{Column, Element, Factor, Sum, Term};
use crate::avx2::codegen::program::{Op, Program, Value};
use crate::avx2::{LIMBS, rounder};

/// An unevaluated product: for each column, the pairs of factors to sum.
pub type Terms = [Vec<Term>; LIMBS];

/// The terms of `a·b`, for limbs that are at most doubled.
pub fn product(a: Element, b: Element) -> Terms {
    from_fn(|k| {
        let term = |j| match k.checked_sub(j) {
            Some(i) => (a[i], Factor::Plain(b[j])),
            None => (a[k + LIMBS - j], Factor::Scaled(b[j], WRAP)),
        };
        (0..LIMBS).map(term).collect()
    })
}

/// The terms of `a²`, for limbs that are at most doubled. Terms that share a factor are kept level.
pub fn square(a: Element) -> Terms {
    let mut terms = Terms::default();
    for j in (LIMBS / 2..LIMBS).rev() {
        for i in LIMBS - j..=j {
            let scale = if i == j { WRAP } else { 2.0 * WRAP };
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
    /// Evaluates `terms` to limbs that are below 2⁵¹ times their weight.
    pub fn uncarried(&mut self, terms: &Terms) -> Element {
        let mut below = self.column(terms, 0, 0);
        self.partial[below.low] = false;
        let mut limbs = [below.low; LIMBS];
        for (k, limb) in limbs.iter_mut().enumerate().skip(1) {
            let column = self.column(terms, 0, k);
            *limb = self.add_high(column.low, below.high, k);
            below = column;
        }
        limbs[0] = self.add_high(limbs[0], below.high, 0);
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
        let mut below = self.column(terms, start, 0);
        self.partial[below.low] = false;
        let mut limbs = [below.low; LIMBS];
        for offset in 1..LIMBS {
            let k = (start + offset) % LIMBS;
            let mut column = self.column(terms, start, offset);
            if k == 0 {
                // Nineteen times this carry may not fit in a double, so it is one more product.
                let carry = self.high_part(below.high, POSITION[LIMBS]);
                let wrap = self.constant(WRAP);
                column = self.accumulate(column, carry, wrap);
            } else {
                column.low = self.push_partial(Op::Add(column.low, below.high));
            }
            below = self.settle(column);
            limbs[k] = below.low;
        }
        let last = self.add_high(limbs[start], below.high, start);
        let (limb, carry) = self.split(last, start);
        let next = (start + 1) % LIMBS;
        (limbs[start], limbs[next]) = (limb, self.add_carry(limbs[next], carry, next));
        limbs
    }

    /// Sums the column that is `offset` places past `start`, beside the other of its pair. Asking
    /// for that other then finds its operations already there.
    fn column(&mut self, terms: &Terms, start: usize, offset: usize) -> Column {
        let pair = [offset & !1, offset | 1].map(|offset| {
            let k = (start + offset) % LIMBS;
            Sum {
                terms: &terms[k],
                cut: POSITION[k + 1],
                below: (k > 0).then_some(POSITION[k]),
            }
        });
        self.columns(&pair)[offset % 2]
    }

    /// Adds to column `k`'s low sum the high sum of the column below.
    fn add_high(&mut self, low: Value, high: Value, k: usize) -> Value {
        let carry = match k {
            0 => self.high_part(high, POSITION[LIMBS]),
            _ => high,
        };
        self.add_carry(low, carry, k)
    }

    /// Splits limb `k` into a carried limb and a carry.
    fn split(&mut self, limb: Value, k: usize) -> (Value, Value) {
        let offset = self.constant(rounder(POSITION[k + 1]));
        let high = self.push_partial(Op::Add(limb, offset));
        let carry = self.high_part(high, POSITION[k + 1]);
        (self.push(Op::Sub(limb, carry)), carry)
    }

    /// Adds to limb `k` the carry from the limb below, which for limb 0 is the top one.
    fn add_carry(&mut self, limb: Value, carry: Value, k: usize) -> Value {
        if k == 0 {
            let wrap = self.constant(WRAP);
            self.push(Op::MulAdd(carry, wrap, limb))
        } else {
            self.push(Op::Add(limb, carry))
        }
    }
}
