//! Public points, and their validation (SEC 1, sections 2.3.4 and 3.2.2.1).
//!
//! A point and its negative give the same secret, so the ladder needs x alone. A compressed point
//! is still decompressed: that its y exists is what keeps the scalar away from the curve's twist.

use super::BATCH;
use super::field::Fe;
use crate::Engine;
use crate::fraction::Field;

/// The curve is y² = x³ − 3x + b (SEC 2, section 2.4.2).
pub const B: Fe = Fe([
    0xd89c_df62_29c4_bddf,
    0xacf0_05cd_7884_3090,
    0xe5a2_20ab_f721_2ed6,
    0xdc30_061d_0487_4834,
]);

/// What y² must be.
pub fn y_squared(x: Fe) -> Fe {
    x.square().sub(Fe::ONE.triple()).mul(x).add(B)
}

/// Gives the x of each of at most [`BATCH`] encodings, or `None` if it is no point of the curve.
#[inline(never)]
pub fn validate(engine: Engine, encodings: &[&[u8]], xs: &mut [Option<Fe>]) {
    // The compressed points, packed together to fill the lanes.
    let (mut places, mut squares, mut count) = ([0; BATCH], [Fe::ZERO; BATCH], 0);
    for (place, encoding) in encodings.iter().enumerate() {
        xs[place] = match parse(encoding) {
            Some((x, Some(y))) => (y.square() == y_squared(x)).then_some(x),
            Some((x, None)) => {
                (places[count], squares[count]) = (place, y_squared(x));
                count += 1;
                Some(x)
            }
            None => None,
        };
    }
    let mut roots = squares;
    engine.0.p256_roots(&mut roots[..count]);
    for ((&place, square), root) in places[..count].iter().zip(&squares).zip(&roots) {
        if root.square() != *square {
            xs[place] = None;
        }
    }
}

/// The coordinates that an encoding gives. The hybrid and compact forms are refused.
fn parse(encoding: &[u8]) -> Option<(Fe, Option<Fe>)> {
    let (tag, coordinates) = encoding.split_first()?;
    match (tag, coordinates.as_chunks()) {
        (2 | 3, ([x], [])) => Some((Fe::from_bytes(x)?, None)),
        (4, ([x, y], [])) => Some((Fe::from_bytes(x)?, Some(Fe::from_bytes(y)?))),
        _ => None,
    }
}
