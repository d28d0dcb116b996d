//! Projective coordinates, and the inversion that a batch of them shares.

/// What division needs of a field.
pub trait Field: Copy {
    const ONE: Self;

    fn mul(self, other: Self) -> Self;
    fn invert(self) -> Self;
    /// The least residue, in the curve's own byte order.
    fn encode(self) -> [u8; 32];
}

/// The coordinate `x / z`. Both are reduced, and `z` is not zero.
#[derive(Clone, Copy)]
pub struct Fraction<F> {
    pub x: F,
    pub z: F,
}

impl<F: Field> Fraction<F> {
    pub const ONE: Self = Self {
        x: F::ONE,
        z: F::ONE,
    };
}

/// Encodes every quotient, for one inversion in all and four multiplications each (Montgomery's
/// trick). Overwrites the numerators.
pub fn divide_all<F: Field>(fractions: &mut [Fraction<F>], quotients: &mut [[u8; 32]]) {
    let mut product = F::ONE;
    for fraction in fractions.iter_mut() {
        fraction.x = fraction.x.mul(product);
        product = product.mul(fraction.z);
    }
    // At each turn, the inverse of the product of the denominators up to this one.
    let mut inverse = product.invert();
    for (fraction, quotient) in fractions.iter().zip(quotients).rev() {
        *quotient = fraction.x.mul(inverse).encode();
        inverse = inverse.mul(fraction.z);
    }
}
