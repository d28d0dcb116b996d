//! Proves that the integer arithmetic never overflows, by running it on intervals.

use super::field::{BITS, Fe, MASK, Word};
use super::portable;

const REDUCED: Fe<Interval> = below((1 << 51) + (1 << 15));
const LOOSE: Fe<Interval> = below(1 << 53);

#[test]
fn each_operation_keeps_its_stated_bounds() {
    assert!(within(REDUCED.add(REDUCED), LOOSE));
    assert!(within(REDUCED.sub(REDUCED), LOOSE));
    assert!(within(LOOSE.mul(LOOSE), REDUCED));
    assert!(within(LOOSE.square(), REDUCED));
    assert!(within(LOOSE.scale((1 << 53) - 1), REDUCED));
}

#[test]
fn a_ladder_step_keeps_its_state_reduced() {
    for element in portable::step([REDUCED; 4], REDUCED, 0) {
        assert!(within(element, REDUCED));
    }
}

#[test]
#[should_panic(expected = "overflow")]
fn oversized_limbs_are_noticed() {
    below(1 << 55).mul(below(1 << 55));
}

const fn below(limit: u128) -> Fe<Interval> {
    Fe([Interval(0, limit - 1); 5])
}

fn within(element: Fe<Interval>, bound: Fe<Interval>) -> bool {
    (0..5).all(|i| element.0[i].1 <= bound.0[i].1)
}

/// The least and the greatest value.
#[derive(Clone, Copy)]
struct Interval(u128, u128);

impl Interval {
    fn narrow(self) -> Self {
        assert!(self.1 <= u64::MAX.into(), "overflow of 64 bits");
        self
    }
}

impl From<u64> for Interval {
    fn from(value: u64) -> Self {
        Self(value.into(), value.into())
    }
}

impl Word for Interval {
    type Wide = Self;

    fn plus(self, other: Self) -> Self {
        Self::sum(self, other).narrow()
    }

    fn minus(self, other: Self) -> Self {
        let least = self.0.checked_sub(other.1).expect("overflow below zero");
        Self(least, self.1 - other.0)
    }

    fn times(self, small: u64) -> Self {
        self.product(small.into()).narrow()
    }

    fn select(self, other: Self, _either: u64) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn product(self, other: Self) -> Self {
        Self(self.0 * other.0, self.1 * other.1)
    }

    fn sum(a: Self, b: Self) -> Self {
        let greatest = a.1.checked_add(b.1).expect("overflow of 128 bits");
        Self(a.0 + b.0, greatest)
    }

    fn split(wide: Self) -> (Self, Self) {
        let rest = Self(wide.0 >> BITS, wide.1 >> BITS);
        (Self(0, MASK.into()), rest.narrow())
    }
}
