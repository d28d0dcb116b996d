//! The back ends, and all detection of what the CPU offers.

use core::fmt;

/// The instructions that a batch runs on. Every back end gives the same answers.
///
/// Asking for one that this CPU lacks is safe: the work falls to [`Backend::Portable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// 64-bit integer arithmetic, on any CPU.
    Portable,
    /// Four lanes of floating-point arithmetic, on x86-64 with AVX2 and FMA.
    Avx2,
}

impl Backend {
    /// Every back end, available or not, slowest first.
    pub const ALL: [Self; 2] = [Self::Portable, Self::Avx2];

    /// The fastest back end that this CPU runs.
    pub fn best() -> Self {
        Self::ALL
            .into_iter()
            .rfind(|backend| backend.is_available())
            .unwrap_or(Self::Portable)
    }

    /// Whether this CPU runs the back end.
    pub fn is_available(self) -> bool {
        match self {
            Self::Portable => true,
            Self::Avx2 => Avx2Fma::detect().is_some(),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
        })
    }
}

/// Proof that this CPU has AVX2 and FMA. The kernel cannot be called without one.
#[derive(Clone, Copy)]
pub(crate) struct Avx2Fma(());

impl Avx2Fma {
    pub(crate) fn detect() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            return Some(Self(()));
        }
        None
    }
}
