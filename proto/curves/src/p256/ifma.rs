//! Square roots and the ladder in eight lanes of 52-bit digits.
//!
//! An element is held times 2²⁶⁰, which is just over 16p. So a product of factors below α·p and β·p
//! reduces to less than (1 + αβ/16)·p, and nothing is ever compared with p.

use super::field::{Fe, ROOT_CHAIN, ROOT_TAIL, extend};
use super::ladder::{self, STATE, State};
use super::{Fraction, Scalar};
use crate::ifma::number::{BITS, Factor, LIMBS, Limbs, Loose, MASK, Rows, Wide, multiple};
use crate::ifma::{LANES, Lanes};

const PRIME: Limbs = [MASK, (1 << 44) - 1, 0, 1 << 36, (1 << 48) - (1 << 16)];

/// 2²⁵⁶ modulo the prime. Multiplying by it turns the factor 2²⁶⁰ into [`Fe`]'s 2²⁵⁶.
const LEAVE: Limbs = [
    1,
    MASK - (1 << 44) + 1,
    MASK,
    MASK - (1 << 36),
    (1 << 16) - 1,
];
/// 2²⁶⁴ modulo the prime, which does the opposite.
const ENTER: Limbs = multiple(LEAVE, 1 << 8);

#[inline(always)]
pub fn roots<L: Lanes>(elements: &mut [Fe]) {
    // Each squaring waits for the one before, which leaves time for a second set of lanes.
    for group in elements.chunks_mut(2 * LANES) {
        if group.len() > LANES {
            roots_in_step::<L, 2>(group);
        } else {
            roots_in_step::<L, 1>(group);
        }
    }
}

#[inline(always)]
fn roots_in_step<L: Lanes, const SETS: usize>(elements: &mut [Fe]) {
    let mut rows = [Rows::default(); SETS];
    for (i, element) in elements.iter().enumerate() {
        rows[i / LANES].set(i % LANES, element.0);
    }
    let base = enter::<L, SETS>(&rows);
    let mut power = base;
    for (count, link) in ROOT_CHAIN {
        let factor = link.choose(power, base);
        power = square_repeatedly(power, count);
        for set in 0..SETS {
            power[set] = reduce(power[set].times(factor[set])).carried();
        }
    }
    let rows = leave(&square_repeatedly(power, ROOT_TAIL));
    for (i, element) in elements.iter_mut().enumerate() {
        *element = read(&rows[i / LANES], i % LANES);
    }
}

#[inline(always)]
fn square_repeatedly<L: Lanes, const SETS: usize>(
    mut power: [Factor<L>; SETS],
    count: usize,
) -> [Factor<L>; SETS] {
    for _ in 0..count {
        for set in &mut power {
            *set = reduce(set.squared()).carried();
        }
    }
    power
}

#[inline(always)]
pub fn ladders<L: Lanes>(scalar: &Scalar, points: &mut [Fraction]) {
    for group in points.chunks_mut(LANES) {
        let mut rows = [Rows::default(); STATE];
        for (lane, point) in group.iter().enumerate() {
            for (rows, element) in rows.iter_mut().zip(ladder::start(point.x)) {
                rows.set(lane, element.0);
            }
        }
        let mut state = enter::<L, STATE>(&rows);
        for &mask in scalar.swaps() {
            state = step(state, L::splat(mask.cast_signed().into()));
        }
        rows = leave(&state);
        for (lane, point) in group.iter_mut().enumerate() {
            let state = rows.each_ref().map(|rows| read(rows, lane));
            *point = ladder::finish(point.x, state, scalar);
        }
    }
}

/// As in `portable`. The state stays below 1.5p, 3.75p, 2p, 6.5p and 3.25p.
#[inline(always)]
fn step<L: Lanes>([xa, xb, ya, yb, g]: State<Factor<L>>, swap: L) -> State<Factor<L>> {
    let (two, four) = (const { multiple(PRIME, 2) }, const { multiple(PRIME, 4) });
    // Neighbouring lines are independent, so that one's carries overlap the next one's products.
    let l = reduce(ya.times(yb));
    let h = reduce(yb.select(ya, swap).squared());
    let b = reduce(xb.select(xa, swap).times(g));
    let a = reduce(xa.select(xb, swap).times(g)).carried();
    let j = b.minus(l, two);
    let slope = j.plus(b).minus(h, four).carried();
    let (h, j, l) = (h.carried(), j.carried(), l.carried());
    let jj = reduce(j.squared());
    let v = reduce(l.times(j).plus_product(a, h));
    let xa = reduce(h.times(l));
    let u = v.minus(xa, two);
    let run = u.plus(jj).carried();
    let (xa, xb) = (xa.carried(), v.plus(jj).carried());
    let ya = reduce(h.times(u.carried()));
    let yb = ya.plus(reduce(slope.times(run)));
    let g = reduce(run.squared());
    [xa, xb, ya.carried(), yb.carried(), g.carried()]
}

/// Divides by 2²⁶⁰. The prime is −1 modulo 2⁵², so adding the prime times the lowest digit clears
/// that digit.
#[inline(always)]
fn reduce<L: Lanes>(mut wide: Wide<L>) -> Loose<L> {
    for k in 0..LIMBS {
        let digit = wide.0[k].digit();
        wide.0[k + 1] = wide.0[k + 1].plus(wide.0[k].high::<BITS>());
        // The limbs of p + 1.
        wide.accumulate(k + 1, digit, L::splat(PRIME[1] + 1));
        wide.accumulate(k + 3, digit, L::splat(PRIME[3]));
        wide.accumulate(k + 4, digit, L::splat(PRIME[4]));
    }
    let [_, _, _, _, _, upper @ ..] = wide.0;
    Loose(upper)
}

#[inline(always)]
fn enter<L: Lanes, const N: usize>(rows: &[Rows; N]) -> [Factor<L>; N] {
    let mut elements = [Loose::splat([0; LIMBS]).carried(); N];
    for (element, rows) in elements.iter_mut().zip(rows) {
        *element = scale(Loose::load(rows).carried(), ENTER);
    }
    elements
}

#[inline(always)]
fn leave<L: Lanes, const N: usize>(elements: &[Factor<L>; N]) -> [Rows; N] {
    let mut rows = [Rows::default(); N];
    for (rows, element) in rows.iter_mut().zip(elements) {
        *rows = scale(*element, LEAVE).store();
    }
    rows
}

#[inline(always)]
fn scale<L: Lanes>(element: Factor<L>, constant: Limbs) -> Factor<L> {
    reduce(element.times(Loose::splat(constant).carried())).carried()
}

fn read(rows: &Rows, lane: usize) -> Fe {
    Fe::from_unreduced(extend(rows.get(lane)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ifma::interval::{Interval, up_to, within};

    /// Everything up to about `quarters`/4 times the prime.
    fn below(quarters: i64) -> Factor<Interval> {
        up_to((quarters << 46) - 1)
    }

    #[test]
    fn a_ladder_step_keeps_its_bounds() {
        let bounds = [6, 15, 8, 26, 13].map(below);
        for (element, bound) in step(bounds, Interval::splat(0)).into_iter().zip(bounds) {
            assert!(within(scale(below(4), ENTER), bound));
            assert!(within(element, bound));
            assert!(within(scale(bound, LEAVE), below(4)));
        }
    }

    #[test]
    fn powers_keep_their_bounds() {
        let bound = below(8);
        assert!(within(reduce(bound.squared()).carried(), bound));
        assert!(within(reduce(bound.times(bound)).carried(), bound));
    }

    #[test]
    #[should_panic(expected = "a factor loses bits")]
    fn an_oversized_state_is_noticed() {
        step([below(32); STATE], Interval::splat(0));
    }
}
