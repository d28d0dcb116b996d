//! The Montgomery ladder on 64-bit integers, a point at a time.

use super::Fraction;
use super::field::{Fe, Word};
use super::swaps::Swaps;

/// (486662 − 2) / 4 (RFC 7748, section 5).
pub const A24: u64 = 121_665;

/// Replaces each point, whose denominator is one, with its multiple.
pub fn ladders(swaps: &Swaps, points: &mut [Fraction]) {
    for point in points {
        let mut state = [Fe::ONE, Fe::ZERO, point.x, Fe::ONE];
        for &mask in swaps.masks() {
            let mask = i64::from(mask.cast_signed()).cast_unsigned();
            state = step(state, point.x, mask);
        }
        [point.x, point.z, ..] = state;
    }
}

/// Doubles the point that `swap` chooses and adds the two. Names follow RFC 7748, section 5.
/// Every element is reduced, on entry and on exit.
#[inline(always)]
pub fn step<W: Word>([x2, z2, x3, z3]: [Fe<W>; 4], u: Fe<W>, swap: u64) -> [Fe<W>; 4] {
    let (a, b, c, d) = (x2.add(z2), x2.sub(z2), x3.add(z3), x3.sub(z3));
    // Addition is symmetric in its two points, so only the doubling needs the swap.
    let (da, cb) = (d.mul(a), c.mul(b));
    let (aa, bb) = (a.select(c, swap).square(), b.select(d, swap).square());
    let e = aa.sub(bb);
    [
        aa.mul(bb),
        e.mul(aa.add(e.scale(A24))),
        da.add(cb).square(),
        da.sub(cb).square().mul(u),
    ]
}
