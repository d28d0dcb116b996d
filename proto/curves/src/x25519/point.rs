//! Public points, and which of them give the all-zero secret.
//!
//! The curve has 8·ℓ points and its twist 4·ℓ′, where the primes ℓ and ℓ′ both exceed 2²⁵². A
//! clamped scalar is eight times a nonzero number below 2²⁵². So a product is the neutral element
//! exactly when the point's order divides eight, whatever the scalar, and otherwise has odd order
//! and a nonzero coordinate. Refusing those points at the outset is therefore the check of
//! RFC 7748, section 6.1, made without a branch on anything secret. It also keeps zero out of the
//! shared inversion.

use super::field::Fe;

/// The base point, u = 9 (RFC 7748, section 4.1).
pub const BASE: [u8; 32] = {
    let mut bytes = [0; 32];
    bytes[0] = 9;
    bytes
};

/// The coordinates whose order divides eight, as big-endian halves: 0, 1, −1 and two of order 8.
const LOW_ORDER: [[u128; 2]; 5] = [
    [0, 0],
    [0, 1],
    [u128::MAX >> 1, u128::MAX - 19],
    [
        0x00b8_495f_1605_6286_fdb1_329c_eb8d_09da,
        0x6ac4_9ff1_fae3_5616_aeb8_413b_7c7a_ebe0,
    ],
    [
        0x5711_9fd0_dd4e_22d8_868e_1c58_c45c_4404,
        0x5bef_839c_55b1_d0b1_248c_50a3_bc95_9c5f,
    ],
];

/// A point of the curve or its twist whose order does not divide eight.
pub struct Point(Fe);

impl Point {
    /// Ignores the top bit and accepts unreduced values (RFC 7748, section 5).
    pub fn parse(bytes: &[u8; 32]) -> Option<Self> {
        let u = Fe::from_bytes(bytes);
        let [a, b, c, d] = u.to_words();
        let half = |high: u64, low: u64| u128::from(high) << 64 | u128::from(low);
        let halves = [half(d, c), half(b, a)];
        (!LOW_ORDER.contains(&halves)).then_some(Self(u))
    }

    pub fn base() -> Self {
        Self(Fe::from_bytes(&BASE))
    }

    /// The coordinate, reduced.
    pub fn u(&self) -> Fe {
        self.0
    }
}
