//! Arithmetic in eight lanes of 52-bit digits, as AVX-512 IFMA offers it.
//!
//! The kernels are generic over [`Lanes`], which has three implementations: the instructions, in
//! `avx512`; intervals, which prove the bounds; and a portable model, in `tests/curves/model.rs`.
//!
//! Generic code must be inlined into `avx512`'s functions to be compiled with its instructions.
//! Hence every `#[inline(always)]` in the kernels, and their loops in place of closures.

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx512;
#[cfg(test)]
pub mod interval;
pub mod number;
pub mod self_test;

pub const LANES: usize = 8;

/// Eight signed 64-bit integers. No operation may overflow.
pub trait Lanes: Copy {
    /// The same value in every lane.
    fn splat(value: i64) -> Self;
    /// Lane `i` takes `values[i]`.
    fn load(values: &[i64; LANES]) -> Self;
    /// The inverse of [`load`](Self::load).
    fn store(self) -> [i64; LANES];
    /// `vpaddq`.
    fn plus(self, other: Self) -> Self;
    /// `vpsubq`.
    fn minus(self, other: Self) -> Self;
    /// The low `BITS` bits: `vpandq`.
    fn low<const BITS: u32>(self) -> Self;
    /// The quotient by `2^BITS`, rounded down: `vpsraq`.
    fn high<const BITS: u32>(self) -> Self;
    /// `other` where `mask` is all ones, and `self` where it is zero: `vpternlogq`.
    fn select(self, other: Self, mask: Self) -> Self;
    /// Adds the low 52 bits of the product of the low 52 bits of `a` and `b`: `vpmadd52luq`.
    fn plus_low_product(self, a: Self, b: Self) -> Self;
    /// Adds the high 52 bits of that product: `vpmadd52huq`.
    fn plus_high_product(self, a: Self, b: Self) -> Self;

    /// Adds a product that is below 2⁵², as the proof checks.
    #[inline(always)]
    fn plus_small_product(self, a: Self, b: Self) -> Self {
        self.plus_low_product(a, b)
    }

    /// Says that a product is meant to ignore all but the low 52 bits. Costs nothing, and the
    /// proof refuses a factor that loses bits without it.
    #[inline(always)]
    fn digit(self) -> Self {
        self
    }
}
