//! Square roots and the ladder on 64-bit integers, a point at a time.

use super::field::{Fe, Link, ROOT_CHAIN, ROOT_TAIL};
use super::ladder::{self, State};
use super::{Fraction, Scalar};

pub fn roots(elements: &mut [Fe]) {
    for base in elements {
        let link =
            |power: Fe, (count, link): (_, Link)| power.shift_in(count, link.choose(power, *base));
        let power = ROOT_CHAIN.into_iter().fold(*base, link);
        *base = power.square_repeatedly(ROOT_TAIL);
    }
}

#[inline(always)]
pub fn ladders(scalar: &Scalar, points: &mut [Fraction]) {
    for point in points {
        let mut state = ladder::start(point.x);
        for &mask in scalar.swaps() {
            state = step(state, i64::from(mask.cast_signed()).cast_unsigned());
        }
        *point = ladder::finish(point.x, state, scalar);
    }
}

/// Swaps A and B if `swap` is all ones, and replaces them with A − B and 2B. Z gains the factor
/// `(Xa − Xb)·Yb`. The other back ends use the same names.
#[inline(always)]
fn step([xa, xb, ya, yb, g]: State, swap: u64) -> State {
    let l = ya.mul_inline(yb);
    let b = xb.select(xa, swap).mul_inline(g);
    let h = yb.select(ya, swap).square_inline();
    let a = xa.select(xb, swap).mul_inline(g);
    let j = b.sub(l);
    // Twice the slope of the new line.
    let slope = j.add(b).sub(h);
    let xa = h.mul_inline(l);
    let v = a.mul_inline(h).add(l.mul_inline(j));
    let xb = v.add(j.square_inline());
    let (u, run) = (v.sub(xa), xb.sub(xa));
    let ya = h.mul_inline(u);
    let yb = ya.add(slope.mul_inline(run));
    [xa, xb, ya, yb, run.square_inline()]
}
