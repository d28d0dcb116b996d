//! Lanes that hold intervals. Running a kernel on them proves that no sum overflows and that no
//! product loses a bit, for every input within the intervals.

use core::array::from_fn;

use super::number::{BITS, Factor, LIMBS, MASK};
use super::{LANES, Lanes};

/// The least and the greatest value in each lane.
#[derive(Clone, Copy, Debug)]
pub struct Interval([(i128, i128); LANES]);

/// Every number whose top limb is at most `top`.
pub fn up_to(top: i64) -> Factor<Interval> {
    Factor(from_fn(|i| {
        Interval::new(|_| (0, if i == LIMBS - 1 { top } else { MASK }.into()))
    }))
}

pub fn within(number: Factor<Interval>, bound: Factor<Interval>) -> bool {
    let lanes = |number: Factor<Interval>| number.0.into_iter().flat_map(|limb| limb.0);
    lanes(number)
        .zip(lanes(bound))
        .all(|(inner, outer)| outer.0 <= inner.0 && inner.1 <= outer.1)
}

impl Interval {
    fn new(lane: impl Fn(usize) -> (i128, i128)) -> Self {
        let lanes = from_fn(lane);
        for bound in lanes.into_iter().flat_map(<[i128; 2]>::from) {
            assert!(i64::try_from(bound).is_ok(), "a sum overflows");
        }
        Self(lanes)
    }

    fn product(a: Self, b: Self, lane: usize) -> (i128, i128) {
        let (a, b) = (a.0[lane], b.0[lane]);
        let is_digit = |(least, greatest)| 0 <= least && greatest <= i128::from(MASK);
        assert!(is_digit(a) && is_digit(b), "a factor loses bits");
        (a.0 * b.0, a.1 * b.1)
    }
}

fn low_bits((least, greatest): (i128, i128), bits: u32) -> (i128, i128) {
    let mask = (1 << bits) - 1;
    if least >> bits == greatest >> bits {
        (least & mask, greatest & mask)
    } else {
        (0, mask)
    }
}

impl Lanes for Interval {
    fn splat(value: i64) -> Self {
        Self::load(&[value; LANES])
    }

    fn load(values: &[i64; LANES]) -> Self {
        Self::new(|i| (values[i].into(), values[i].into()))
    }

    fn store(self) -> [i64; LANES] {
        unreachable!("an interval has no one value")
    }

    fn plus(self, other: Self) -> Self {
        Self::new(|i| (self.0[i].0 + other.0[i].0, self.0[i].1 + other.0[i].1))
    }

    fn minus(self, other: Self) -> Self {
        Self::new(|i| (self.0[i].0 - other.0[i].1, self.0[i].1 - other.0[i].0))
    }

    fn low<const BITS: u32>(self) -> Self {
        Self::new(|i| low_bits(self.0[i], BITS))
    }

    fn high<const BITS: u32>(self) -> Self {
        Self::new(|i| (self.0[i].0 >> BITS, self.0[i].1 >> BITS))
    }

    fn select(self, other: Self, _either: Self) -> Self {
        Self::new(|i| (self.0[i].0.min(other.0[i].0), self.0[i].1.max(other.0[i].1)))
    }

    fn plus_low_product(self, a: Self, b: Self) -> Self {
        self.plus(Self::new(|i| low_bits(Self::product(a, b, i), BITS)))
    }

    fn plus_high_product(self, a: Self, b: Self) -> Self {
        self.plus(Self::new(|i| {
            let (least, greatest) = Self::product(a, b, i);
            (least >> BITS, greatest >> BITS)
        }))
    }

    fn plus_small_product(self, a: Self, b: Self) -> Self {
        let fits = (0..LANES).all(|i| Self::product(a, b, i).1 <= MASK.into());
        assert!(fits, "a product loses bits");
        self.plus_low_product(a, b)
    }

    fn digit(self) -> Self {
        self.low::<BITS>()
    }
}
