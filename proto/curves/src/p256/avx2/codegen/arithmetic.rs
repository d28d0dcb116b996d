//! Montgomery multiplication on floating-point limbs.
//!
//! Measured in carried limbs, the sizes of two factors may multiply to six at most.

use std::array::from_fn;

use super::super::layout::{LOWER, UPPER, column};
use crate::avx2::LIMBS;
use crate::avx2::codegen::columns::{Element, Factor, Sum, Term};
use crate::avx2::codegen::program::{Op, Program};

const COLUMNS: usize = 2 * LIMBS - 1;

/// An unevaluated product: for each column, the pairs of factors to sum.
pub type Terms = [Vec<Term>; COLUMNS];

pub fn product(a: Element, b: Element) -> Terms {
    from_fn(|k| {
        let term = |j: usize| Some((*a.get(k.checked_sub(j)?)?, Factor::Plain(b[j])));
        (0..LIMBS).filter_map(term).collect()
    })
}

pub fn square(a: Element) -> Terms {
    let mut terms = Terms::default();
    for i in 0..LIMBS {
        terms[2 * i].push((a[i], Factor::Plain(a[i])));
        for j in i + 1..LIMBS {
            terms[i + j].push((a[j], Factor::Twice(a[i])));
        }
    }
    terms
}

/// Two products that share one reduction.
pub fn sum(mut terms: Terms, more: Terms) -> Terms {
    for (column, more) in terms.iter_mut().zip(more) {
        column.extend(more);
    }
    terms
}

/// Evaluates `terms`, plus `addend` if there is one, to carried limbs.
///
/// The prime is −1 modulo 2⁹⁶, so a lower column is cleared by adding the prime times its low sum.
/// That sum needs no carry first, which keeps both the count and the chain of operations short.
pub fn reduce(p: &mut Program, mut terms: Terms, addend: Option<Element>) -> Element {
    // The top limbs are so small that their product is exact.
    let tops = std::mem::take(&mut terms[COLUMNS - 1]);
    let (mut lows, mut below) = (Vec::new(), None);
    for first in (0..COLUMNS).step_by(2) {
        let pair = first..COLUMNS.min(first + 2);
        let sum = |k: usize| Sum {
            terms: &terms[k],
            cut: column(k + 1),
            below: (k > 0).then(|| column(k)),
        };
        let sums: Vec<_> = pair.clone().map(sum).collect();
        for (k, mut column) in pair.zip(p.columns(&sums)) {
            if let Some(high) = below {
                column.low = p.push_partial(Op::Add(column.low, high));
            }
            if let Some(cleared) = k.checked_sub(LOWER.0).filter(|&k| k < LIMBS) {
                let weight = p.constant(LOWER.1);
                column.low = p.push_partial(Op::MulAdd(lows[cleared], weight, column.low));
            }
            if k < LIMBS {
                p.partial[column.low] = false;
                for (distance, weight) in UPPER {
                    terms[k + distance].push((column.low, Factor::Plain(p.constant(weight))));
                }
            } else {
                for &(a, factor) in tops.iter().filter(|_| k == COLUMNS - 1) {
                    let b = p.factor(factor);
                    column.low = p.push_partial(Op::MulAdd(a, b, column.low));
                }
                if let Some(addend) = addend {
                    column.low = p.push_partial(Op::Add(column.low, addend[k - LIMBS]));
                }
                column = p.settle(column);
            }
            lows.push(column.low);
            below = Some(column.high);
        }
    }
    let top = p.high_part(below.unwrap(), column(COLUMNS));
    p.partial[top] = false;
    lows.push(addend.map_or(top, |addend| p.push(Op::Add(top, addend[LIMBS - 1]))));
    from_fn(|k| lows[LIMBS + k])
}
