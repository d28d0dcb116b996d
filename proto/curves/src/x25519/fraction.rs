//! Projective coordinates, and the inversion that a batch of them shares.

use super::field::Fe;

/// The coordinate `x / z`. Both are reduced, and `z` is not zero.
#[derive(Clone, Copy)]
pub struct Fraction {
    pub x: Fe,
    pub z: Fe,
}

impl Fraction {
    pub const ONE: Self = Self {
        x: Fe::ONE,
        z: Fe::ONE,
    };
}

/// Encodes every quotient, for one inversion in all and four multiplications each (Montgomery's
/// trick). Overwrites the numerators.
pub fn divide_all(fractions: &mut [Fraction], quotients: &mut [[u8; 32]]) {
    let mut product = Fe::ONE;
    for fraction in fractions.iter_mut() {
        fraction.x = fraction.x.mul(product);
        product = product.mul(fraction.z);
    }
    // At each turn, the inverse of the product of the denominators up to this one.
    let mut inverse = product.invert();
    for (fraction, quotient) in fractions.iter().zip(quotients).rev() {
        *quotient = fraction.x.mul(inverse).to_bytes();
        inverse = inverse.mul(fraction.z);
    }
}
