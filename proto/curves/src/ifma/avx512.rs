//! The kernels on the real instructions.

use core::arch::x86_64::{
    __m512i, _mm512_add_epi64, _mm512_and_si512, _mm512_madd52hi_epu64, _mm512_madd52lo_epu64,
    _mm512_set1_epi64, _mm512_srai_epi64, _mm512_sub_epi64, _mm512_ternarylogic_epi64,
};
use core::mem::transmute;

use super::{LANES, Lanes};
use crate::backend::Avx512Ifma;
use crate::kernels::Kernels;
use crate::{p256, x25519};

/// Defines each method of [`Kernels`] as a generic kernel compiled for [`Zmm`]. An item that would
/// be alone in the lanes goes to the AVX2 back end, which is quicker for one.
macro_rules! kernels {
    ($($name:ident($($key:ident: &$type:ty,)? [$item:ty]) = $kernel:expr;)*) => {
        impl Kernels for Avx512Ifma {$(
            fn $name(&self, $($key: &$type,)? items: &mut [$item]) {
                #[target_feature(enable = "avx512f,avx512ifma,bmi2")]
                fn compiled($($key: &$type,)? items: &mut [$item]) {
                    $kernel($($key,)? items);
                }
                let shared = items.len() - usize::from(items.len() % LANES == 1);
                let (shared, lone) = items.split_at_mut(shared);
                // SAFETY: `self` shows that the CPU has these features.
                unsafe { compiled($($key,)? shared) };
                if !lone.is_empty() {
                    self.avx2().$name($($key,)? lone);
                }
            }
        )*}
    };
}

kernels! {
    x25519_ladders(swaps: &x25519::Swaps, [x25519::Fraction]) = x25519::ifma::ladders::<Zmm>;
    p256_roots([p256::Fe]) = p256::ifma::roots::<Zmm>;
    p256_ladders(scalar: &p256::Scalar, [p256::Fraction]) = p256::ifma::ladders::<Zmm>;
}

/// Private, and named nowhere but above, so its methods run only on a CPU that has their
/// instructions.
#[derive(Clone, Copy)]
struct Zmm(__m512i);

impl Lanes for Zmm {
    #[inline(always)]
    fn splat(value: i64) -> Self {
        // SAFETY: See `Zmm`.
        Self(unsafe { _mm512_set1_epi64(value) })
    }

    #[inline(always)]
    fn load(values: &[i64; LANES]) -> Self {
        // SAFETY: The types have one size, and both allow any bits.
        Self(unsafe { transmute::<[i64; LANES], __m512i>(*values) })
    }

    #[inline(always)]
    fn store(self) -> [i64; LANES] {
        // SAFETY: The types have one size, and both allow any bits.
        unsafe { transmute::<__m512i, [i64; LANES]>(self.0) }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        // SAFETY: See `Zmm`.
        Self(unsafe { _mm512_add_epi64(self.0, other.0) })
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        // SAFETY: See `Zmm`.
        Self(unsafe { _mm512_sub_epi64(self.0, other.0) })
    }

    #[inline(always)]
    fn low<const BITS: u32>(self) -> Self {
        // SAFETY: See `Zmm`.
        Self(unsafe { _mm512_and_si512(self.0, Self::splat((1 << BITS) - 1).0) })
    }

    #[inline(always)]
    fn high<const BITS: u32>(self) -> Self {
        // SAFETY: See `Zmm`.
        Self(unsafe { _mm512_srai_epi64::<BITS>(self.0) })
    }

    #[inline(always)]
    fn select(self, other: Self, mask: Self) -> Self {
        /// The truth table of "if a then b else c".
        const CHOOSE: i32 = 0xca;
        // SAFETY: See `Zmm`.
        Self(unsafe { _mm512_ternarylogic_epi64::<CHOOSE>(mask.0, other.0, self.0) })
    }

    #[inline(always)]
    fn plus_low_product(self, a: Self, b: Self) -> Self {
        // SAFETY: See `Zmm`.
        Self(unsafe { _mm512_madd52lo_epu64(self.0, a.0, b.0) })
    }

    #[inline(always)]
    fn plus_high_product(self, a: Self, b: Self) -> Self {
        // SAFETY: See `Zmm`.
        Self(unsafe { _mm512_madd52hi_epu64(self.0, a.0, b.0) })
    }
}
