//! A secret scalar in the form that the ladder consumes.

use core::hint::black_box;

/// One for each bit of a clamped scalar.
pub const STEPS: usize = 255;

/// For each step of the ladder, `0xff` if its two points trade places first and `0` if not.
///
/// A clamped scalar is even, so no swap is left over after the last step.
pub struct Swaps([u8; STEPS]);

impl Swaps {
    pub fn new(scalar: &[u8; 32]) -> Self {
        // Clamping, from RFC 7748, section 5.
        let bit = |index: usize| match index {
            0..3 | 255 => 0,
            254 => 1,
            _ => scalar[index / 8] >> (index % 8) & 1,
        };
        let swap = |step| (bit(STEPS - step) ^ bit(STEPS - step - 1)).wrapping_neg();
        // An optimiser that knew each byte to be one of two values could branch on it.
        Self(black_box(core::array::from_fn(swap)))
    }

    pub fn masks(&self) -> &[u8; STEPS] {
        &self.0
    }
}
