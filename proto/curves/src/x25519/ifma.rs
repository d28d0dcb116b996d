//! The Montgomery ladder in eight lanes of 52-bit digits.
//!
//! A factor is *folded* if its top limb is at most 2⁴⁷ + 2¹¹, which puts it just above 2²⁵⁵ at most.

use super::field::Fe;
use super::portable::A24;
use super::{Fraction, Swaps};
use crate::ifma::number::{BITS, Factor, LIMBS, Limbs, Loose, MASK, Rows, Wide, multiple};
use crate::ifma::{LANES, Lanes};

/// How many of the prime's 255 bits are in the top limb.
const TOP_BITS: u32 = 47;

/// A multiple of the prime whose every limb exceeds that limb of any reduced product.
const OFFSET: Limbs = multiple([MASK - 18, MASK, MASK, MASK, (1 << TOP_BITS) - 1], 1 << 9);

/// 2²⁶⁰, modulo the prime.
const WRAP: i64 = 19 << 5;

/// Replaces each point, whose denominator is one, with its multiple.
#[inline(always)]
pub fn ladders<L: Lanes>(swaps: &Swaps, points: &mut [Fraction]) {
    for group in points.chunks_mut(LANES) {
        let mut rows = Rows::default();
        for (lane, point) in group.iter().enumerate() {
            rows.set(lane, point.x.to_words());
        }
        let (u, one) = (Loose::<L>::load(&rows), Loose::splat([1, 0, 0, 0, 0]));
        let [a, b] = butterfly(one, Loose::splat([0; LIMBS]));
        let [c, d] = butterfly(u, one);
        let (mut state, mut doubled) = ([a, b, c, d], [one; 2]);
        for &mask in swaps.masks() {
            let swap = L::splat(mask.cast_signed().into());
            (state, doubled) = step(state, u.carried(), swap);
        }
        let (x, z) = (fold(doubled[0]).store(), fold(doubled[1]).store());
        for (lane, point) in group.iter_mut().enumerate() {
            point.x = Fe::from_words(x.get(lane));
            point.z = Fe::from_words(z.get(lane));
        }
    }
}

/// Takes and gives the folded `A, B, C, D` of RFC 7748, section 5. Also gives `x₂, z₂`.
#[inline(always)]
fn step<L: Lanes>(
    [a, b, c, d]: [Factor<L>; 4],
    u: Factor<L>,
    swap: L,
) -> ([Factor<L>; 4], [Loose<L>; 2]) {
    // Addition is symmetric in its two points, so only the doubling needs the swap. Neighbouring
    // lines are independent, so that one's carries overlap the next one's products.
    let da = reduce(d.times(a));
    let cb = reduce(c.times(b));
    let aa = reduce(a.select(c, swap).squared());
    let [sum, difference] = butterfly(da, cb);
    let bb = reduce(b.select(d, swap).squared());
    let difference = reduce(difference.squared());
    let e = fold(aa.minus(bb, OFFSET));
    let x3 = reduce(sum.squared());
    let (difference, scaled) = (fold(difference), plus_a24_times(aa, e));
    let (aa, bb) = (fold(aa), fold(bb));
    let z3 = reduce(u.times(difference));
    let scaled = fold(scaled);
    let x2 = reduce(aa.times(bb));
    let [c, d] = butterfly(x3, z3);
    let z2 = reduce(e.times(scaled));
    let [a, b] = butterfly(x2, z2);
    ([a, b, c, d], [x2, z2])
}

/// The folded sum and difference of two reduced products.
#[inline(always)]
fn butterfly<L: Lanes>(a: Loose<L>, b: Loose<L>) -> [Factor<L>; 2] {
    [fold(a.plus(b)), fold(a.minus(b, OFFSET))]
}

/// Limbs from zero to 2⁶², folded.
#[inline(always)]
fn fold<L: Lanes>(Loose([a, b, c, d, top]): Loose<L>) -> Factor<L> {
    let a = a.plus_small_product(top.high::<TOP_BITS>(), L::splat(19));
    Loose([a, b, c, d, top.low::<TOP_BITS>()]).carried()
}

/// A product of folded factors, in limbs from zero to 2⁵⁶.
#[inline(always)]
fn reduce<L: Lanes>(mut wide: Wide<L>) -> Loose<L> {
    let wrap = L::splat(WRAP);
    for k in LIMBS..2 * LIMBS - 1 {
        wide.0[k + 1] = wide.0[k + 1].plus(wide.0[k].high::<BITS>());
        wide.accumulate(k - LIMBS, wide.0[k].digit(), wrap);
    }
    let [a, b, c, d, e, .., top] = wide.0;
    Loose([a, b, c, d, e.plus_small_product(top, wrap)])
}

/// `sum + 121665·factor`, for a reduced product and a folded factor.
#[inline(always)]
fn plus_a24_times<L: Lanes>(Loose([a, b, c, d, e]): Loose<L>, factor: Factor<L>) -> Loose<L> {
    let zero = L::splat(0);
    let mut wide = Wide([a, b, c, d, e, zero, zero, zero, zero, zero]);
    for k in 0..LIMBS {
        wide.accumulate(k, factor.0[k], L::splat(A24.cast_signed()));
    }
    let [a, b, c, d, e, top, ..] = wide.0;
    Loose([a.plus_small_product(top, L::splat(WRAP)), b, c, d, e])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ifma::interval::{Interval, up_to, within};

    const FOLDED: i64 = (1 << TOP_BITS) + (1 << 11);

    #[test]
    fn a_ladder_step_keeps_its_state_folded() {
        let folded = up_to(FOLDED);
        let (state, doubled) = step([folded; 4], folded, Interval::splat(0));
        let start = butterfly(Loose(folded.0), Loose(folded.0));
        for element in state.into_iter().chain(doubled.map(fold)).chain(start) {
            assert!(within(element, folded));
        }
    }

    #[test]
    #[should_panic(expected = "a product loses bits")]
    fn an_unfolded_factor_is_noticed() {
        reduce(up_to(2 * FOLDED).squared());
    }
}
