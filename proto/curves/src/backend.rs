//! The back ends, and all detection of what the CPU offers.

use core::fmt;

use crate::Engine;

/// The instructions that a batch runs on. Every back end gives the same answers.
///
/// Asking for one that this CPU lacks is safe: the work falls to [`Backend::Portable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// 64-bit integer arithmetic, on any CPU.
    Portable,
    /// Four lanes of floating-point arithmetic, on x86-64 with AVX2, FMA and BMI2.
    Avx2,
    /// Eight lanes of 52-bit integer arithmetic, on x86-64 with AVX-512 IFMA.
    Ifma,
}

impl Backend {
    /// Every back end, available or not, slowest first.
    pub const ALL: [Self; 3] = [Self::Portable, Self::Avx2, Self::Ifma];

    /// The fastest back end that this CPU runs.
    pub fn best() -> Self {
        Self::ALL
            .into_iter()
            .rfind(|backend| backend.is_available())
            .unwrap_or(Self::Portable)
    }

    /// Whether this CPU runs the back end. [`Backend::Ifma`] must also pass a known-answer test,
    /// which runs the first time that it is asked for.
    pub fn is_available(self) -> bool {
        self.engine().is_some()
    }

    pub(crate) fn engine(self) -> Option<Engine> {
        match self {
            Self::Portable => Some(Engine::PORTABLE),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Avx2Fma::detect().map(|cpu| Engine(cpu)),
            #[cfg(target_arch = "x86_64")]
            Self::Ifma => {
                static PASSED: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
                let engine = Engine(Avx512Ifma::detect()?);
                let passed = PASSED.get_or_init(|| engine.passes_self_test());
                passed.then_some(engine)
            }
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 | Self::Ifma => None,
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Ifma => "ifma",
        })
    }
}

/// Proof that this CPU has AVX2, FMA and BMI2. The kernels cannot be called without one.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub(crate) struct Avx2Fma(());

#[cfg(target_arch = "x86_64")]
impl Avx2Fma {
    pub(crate) fn detect() -> Option<&'static Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi2");
        present.then_some(&Self(()))
    }
}

/// Proof that this CPU has AVX-512 with IFMA, and what [`Avx2Fma`] stands for.
#[cfg(target_arch = "x86_64")]
pub(crate) struct Avx512Ifma(Avx2Fma);

#[cfg(target_arch = "x86_64")]
impl Avx512Ifma {
    fn detect() -> Option<&'static Self> {
        let present = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512ifma");
        Avx2Fma::detect().and(present.then_some(&Self(Avx2Fma(()))))
    }

    pub(crate) fn avx2(&self) -> Avx2Fma {
        self.0
    }
}
