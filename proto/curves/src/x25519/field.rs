//! The field of 2²⁵⁵ − 19 in five unsigned limbs of 51 bits.

use subtle::{Choice, ConditionallySelectable};

const MASK: u64 = (1 << 51) - 1;

#[derive(Clone, Copy)]
pub struct Fe(pub [u64; 5]);

impl Fe {
    pub const ZERO: Self = Self([0; 5]);
    pub const ONE: Self = Self([1, 0, 0, 0, 0]);

    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        let (words, _) = bytes.as_chunks();
        let [a, b, c, d] = core::array::from_fn(|i| u64::from_le_bytes(words[i]));
        Self(
            [
                a,
                a >> 51 | b << 13,
                b >> 38 | c << 26,
                c >> 25 | d << 39,
                d >> 12,
            ]
            .map(|l| l & MASK),
        )
    }

    pub fn to_bytes(self) -> [u8; 32] {
        let mut l = self.0;
        let mut carry = 19 * l.iter().fold(19, |carry, limb| (limb + carry) >> 51);
        for limb in &mut l {
            carry += *limb;
            *limb = carry & MASK;
            carry >>= 51;
        }
        let words = [
            l[0] | l[1] << 51,
            l[1] >> 13 | l[2] << 38,
            l[2] >> 26 | l[3] << 25,
            l[3] >> 39 | l[4] << 12,
        ];
        let mut bytes = [0; 32];
        bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        bytes
    }

    pub fn select(self, other: Self, choice: Choice) -> Self {
        Self(core::array::from_fn(|i| {
            u64::conditional_select(&self.0[i], &other.0[i], choice)
        }))
    }

    pub fn add(self, other: Self) -> Self {
        Self(core::array::from_fn(|i| self.0[i] + other.0[i]))
    }

    pub fn sub(self, other: Self) -> Self {
        let two_p = [2 * (MASK - 18), 2 * MASK, 2 * MASK, 2 * MASK, 2 * MASK];
        Self(core::array::from_fn(|i| self.0[i] + two_p[i] - other.0[i]))
    }

    #[allow(clippy::cast_possible_truncation)]
    pub fn mul(self, other: Self) -> Self {
        let mut out = [0; 5];
        let mut sum = 0;
        for (k, limb) in out.iter_mut().enumerate() {
            for i in 0..5 {
                let b = if i <= k {
                    other.0[k - i]
                } else {
                    19 * other.0[5 + k - i]
                };
                sum += u128::from(self.0[i]) * u128::from(b);
            }
            *limb = sum as u64 & MASK;
            sum >>= 51;
        }
        out[0] += 19 * sum as u64;
        out[1] += out[0] >> 51;
        out[0] &= MASK;
        Self(out)
    }

    pub fn square(self) -> Self {
        self.mul(self)
    }

    pub fn invert(self) -> Self {
        (0..255).rev().fold(Self::ONE, |power, i| {
            if i == 2 || i == 4 {
                power.square()
            } else {
                power.square().mul(self)
            }
        })
    }
}
