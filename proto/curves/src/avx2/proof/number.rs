//! Sets of real numbers: intervals that remember what they were summed from.
//!
//! Plain intervals cannot see that `a·b − (round(a·b + h) − h)` is small. So a number is a constant
//! plus a weighted sum of unknowns, each with an interval of its own (affine arithmetic). A product
//! is one unknown, the same whenever the same two numbers meet, and a rounding error is another.
//! In the expression above all but the error then cancels.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use super::super::power_of_two;

/// The bits in a double's significand, and its least normal exponent (IEEE 754, binary64).
const PRECISION: i32 = 53;
const LEAST_EXPONENT: i32 = -1022;

/// The grid of zero, which is a multiple of everything: coarser than any in use.
const ANY_GRID: i32 = 1000;

/// Covers the rounding in this file's own sums of limits.
const MARGIN: f64 = 1.0 + power_of_two(-40);

#[derive(Clone)]
pub struct Number {
    /// Equal only in copies of one number.
    name: u64,
    centre: f64,
    terms: BTreeMap<Unknown, Term>,
    /// The number is a multiple of `2^grid`.
    grid: i32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unknown {
    Free(u64),
    Product(u64, u64),
    /// A number, and the bits of a constant that multiplies it.
    Multiple(u64, u64),
}

#[derive(Clone, Copy)]
struct Term {
    weight: f64,
    /// The greatest magnitude of the unknown.
    limit: f64,
}

impl Number {
    pub fn constant(value: f64) -> Self {
        let grid = if value == 0.0 {
            ANY_GRID
        } else {
            let zeros = (value.to_bits() | 1 << (PRECISION - 1)).trailing_zeros();
            exponent(value) - (PRECISION - 1) + zeros.cast_signed()
        };
        Self::new(value, BTreeMap::new(), grid)
    }

    /// Any multiple of `2^grid` whose magnitude is at most `limit`.
    pub fn any(limit: f64, grid: i32) -> Self {
        Self::unknown(Unknown::Free(fresh_name()), limit, grid)
    }

    pub fn is_within(&self, limit: f64, grid: i32) -> bool {
        self.magnitude() <= limit && self.grid >= grid
    }

    pub fn either(&self, other: &Self) -> Self {
        Self::any(
            self.magnitude().max(other.magnitude()),
            self.grid.min(other.grid),
        )
    }

    /// The exact sum.
    pub fn plus(&self, other: &Self) -> Self {
        let mut terms = self.terms.clone();
        for (&key, &term) in &other.terms {
            let add = |sum: &mut Term| sum.weight = exact_sum(sum.weight, term.weight);
            terms.entry(key).and_modify(add).or_insert(term);
        }
        terms.retain(|_, term| term.weight != 0.0);
        let centre = exact_sum(self.centre, other.centre);
        Self::new(centre, terms, self.grid.min(other.grid))
    }

    /// The exact product.
    pub fn times(&self, other: &Self) -> Self {
        if other.terms.is_empty() {
            self.scaled(other.centre)
        } else if self.terms.is_empty() {
            other.scaled(self.centre)
        } else {
            let unknown = Unknown::Product(self.name.min(other.name), self.name.max(other.name));
            Self::unknown(
                unknown,
                self.magnitude() * other.magnitude(),
                self.grid + other.grid,
            )
        }
    }

    /// The exact product with a constant.
    pub fn scaled(&self, factor: f64) -> Self {
        if factor == 0.0 {
            return Self::constant(0.0);
        }
        let grid = self.grid + Self::constant(factor).grid;
        // Weights far apart would not add exactly, so a true multiple forgets its terms.
        if factor.abs() != 1.0 && !self.terms.is_empty() {
            let unknown = Unknown::Multiple(self.name, factor.to_bits());
            return Self::unknown(unknown, self.magnitude() * factor.abs(), grid);
        }
        let scale = |(&unknown, &term): (&Unknown, &Term)| {
            let weight = exact_product(term.weight, factor);
            (unknown, Term { weight, ..term })
        };
        let terms = self.terms.iter().map(scale).collect();
        Self::new(exact_product(self.centre, factor), terms, grid)
    }

    /// The nearest double, provided that is the number itself or a point of one known grid.
    pub fn rounded(mut self) -> Result<Self, String> {
        let (greatest, least) = (self.magnitude(), (self.centre - self.radius()) / MARGIN);
        if self.grid < LEAST_EXPONENT || !greatest.is_finite() {
            return Err("may be subnormal or overflow".into());
        }
        let spacing = exponent(greatest) - (PRECISION - 1);
        if spacing <= self.grid {
            return Ok(self);
        }
        if least <= 0.0 || exponent(least) != exponent(greatest) {
            return Err(format!(
                "rounds onto an unknown grid, at up to 2^{:.2}",
                greatest.log2()
            ));
        }
        self = self.plus(&Self::any(power_of_two(spacing - 1), self.grid));
        self.grid = spacing;
        Ok(self)
    }

    fn new(centre: f64, terms: BTreeMap<Unknown, Term>, grid: i32) -> Self {
        Self {
            name: fresh_name(),
            centre,
            terms,
            grid,
        }
    }

    fn unknown(unknown: Unknown, limit: f64, grid: i32) -> Self {
        Self::new(0.0, [(unknown, Term { weight: 1.0, limit })].into(), grid)
    }

    fn radius(&self) -> f64 {
        let sizes = self
            .terms
            .values()
            .map(|term| term.weight.abs() * term.limit);
        sizes.sum::<f64>() * MARGIN
    }

    fn magnitude(&self) -> f64 {
        (self.centre.abs() + self.radius()) * MARGIN
    }
}

fn fresh_name() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// `⌊log₂ |value|⌋`, for a normal value.
fn exponent(value: f64) -> i32 {
    i32::try_from(value.abs().to_bits() >> (PRECISION - 1)).unwrap() - 1023
}

fn exact_sum(a: f64, b: f64) -> f64 {
    let sum = a + b;
    assert!(
        sum - a == b && sum - b == a,
        "the proof's own sum is inexact"
    );
    sum
}

fn exact_product(a: f64, b: f64) -> f64 {
    let product = a * b;
    assert!(
        a.mul_add(b, -product) == 0.0,
        "the proof's own product is inexact"
    );
    product
}
