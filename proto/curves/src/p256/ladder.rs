//! The state of a co-Z Montgomery ladder, and the way into and out of it.
//!
//! The method is Hamburg's ("Faster Montgomery and double-add ladders for short Weierstrass curves",
//! TCHES 2020): 8 multiplications and 3 squarings a bit, with no table. The state is two points A
//! and B with P + A + B = 0, so that all three lie on a line. A step replaces them with A − B and
//! 2B. From A = m·P and B = −(m + 1)·P that leads to 2m + 1, and between two swaps to 2m.

use super::Fraction;
use super::field::Fe;
use super::point::{B, y_squared};
use super::scalar::Scalar;
use crate::fraction::Field;

/// How many elements a state has.
pub const STATE: usize = 5;

/// `[Xa, Xb, Ya, Yb, G]`. For some nonzero Z, which is never computed, a point (x, y) has
/// `X = (x − xP)·Z²` and `Y = 2y·Z³`. `G = (Xa − Xb)²`.
pub type State<T = Fe> = [T; STATE];

/// A = P and B = −2P, with Z = 2·yP, in which only the square of yP appears.
pub fn start(x: Fe) -> State {
    let four_yy = y_squared(x).double().double();
    let slope = x.square().sub(Fe::ONE).triple();
    let xb = slope.square().sub(x.mul(four_yy).triple());
    let ya = four_yy.square();
    let yb = ya.add(slope.mul(xb).double());
    [Fe::ZERO, xb, ya, yb, xb.square()]
}

/// The x of A, given that of P. Z² follows from the fact that the three points are on the curve.
pub fn finish(x: Fe, [xa, xb, ya, yb, g]: State, scalar: &Scalar) -> Fraction {
    let result = xa.select(xb, scalar.last_swap);
    let (rise, twice_g) = (ya.sub(yb), g.double());
    // The branch is on the public point. Both arms are symmetric in A and B.
    let (numerator, denominator) = if x == Fe::ZERO {
        // Here `cubed² = 4b·G·Z⁶` and `fourth = −6·G·Z⁴`.
        let cubed = yb.mul(xa).sub(ya.mul(xb));
        let fourth = twice_g.mul(xa).mul(xb).add(rise.mul(cubed));
        let numerator = Fe::ZERO.sub(B.double()).mul(fourth).mul(result);
        (numerator, cubed.square().triple())
    } else {
        // The squared slope is the sum of the three points' x, so `scale = 12·G·xP·Z²`.
        let four_g = twice_g.double();
        let scale = rise.square().sub(four_g.mul(xa.add(xb)));
        (four_g.triple().mul(result).add(scale).mul(x), scale)
    };
    Fraction {
        x: numerator.select(x, scalar.is_unit),
        z: denominator.select(Fe::ONE, scalar.is_unit),
    }
}
