//! What a back end must provide, and which code provides it.

use crate::{Backend, Lanes, ifma, p256, x25519};

/// The parts of an agreement that are worth running in lanes. Slices have any length.
pub(crate) trait Kernels: Sync {
    /// Replaces each point, whose denominator is one, with its multiple.
    fn x25519_ladders(&self, swaps: &x25519::Swaps, points: &mut [x25519::Fraction]);
    /// Replaces each element with its square root, or with something else if it has none.
    fn p256_roots(&self, elements: &mut [p256::Fe]);
    /// Replaces each point, which is on the curve and whose denominator is one, with its multiple.
    fn p256_ladders(&self, scalar: &p256::Scalar, points: &mut [p256::Fraction]);
}

/// A set of kernels that can run here. It is public so that tests can bring their own [`Lanes`].
#[derive(Clone, Copy)]
pub struct Engine(pub(crate) &'static dyn Kernels);

impl Engine {
    pub(crate) const PORTABLE: Self = Self(&Portable);

    /// The IFMA kernels, on a model of the instructions.
    pub fn on<L: Lanes + 'static>() -> Self {
        Self(&Modelled::<L>(core::marker::PhantomData))
    }

    /// Whether both curves give known answers in every lane.
    pub fn passes_self_test(self) -> bool {
        ifma::self_test::passes(self)
    }
}

impl From<Backend> for Engine {
    fn from(backend: Backend) -> Self {
        backend.engine().unwrap_or(Self::PORTABLE)
    }
}

struct Portable;

impl Kernels for Portable {
    fn x25519_ladders(&self, swaps: &x25519::Swaps, points: &mut [x25519::Fraction]) {
        x25519::portable::ladders(swaps, points);
    }

    fn p256_roots(&self, elements: &mut [p256::Fe]) {
        p256::portable::roots(elements);
    }

    fn p256_ladders(&self, scalar: &p256::Scalar, points: &mut [p256::Fraction]) {
        p256::portable::ladders(scalar, points);
    }
}

#[cfg(target_arch = "x86_64")]
impl Kernels for crate::backend::Avx2Fma {
    fn x25519_ladders(&self, swaps: &x25519::Swaps, points: &mut [x25519::Fraction]) {
        x25519::avx2::ladders(*self, swaps, points);
    }

    fn p256_roots(&self, elements: &mut [p256::Fe]) {
        p256::avx2::roots(*self, elements);
    }

    fn p256_ladders(&self, scalar: &p256::Scalar, points: &mut [p256::Fraction]) {
        p256::avx2::ladders(*self, scalar, points);
    }
}

struct Modelled<L>(core::marker::PhantomData<fn() -> L>);

impl<L: Lanes> Kernels for Modelled<L> {
    fn x25519_ladders(&self, swaps: &x25519::Swaps, points: &mut [x25519::Fraction]) {
        x25519::ifma::ladders::<L>(swaps, points);
    }

    fn p256_roots(&self, elements: &mut [p256::Fe]) {
        p256::ifma::roots::<L>(elements);
    }

    fn p256_ladders(&self, scalar: &p256::Scalar, points: &mut [p256::Fraction]) {
        p256::ifma::ladders::<L>(scalar, points);
    }
}
