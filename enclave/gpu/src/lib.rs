//! Whole SUCI deconcealments on a GPU, the scheduler that decides when to use one, and the
//! enclave in which a server does so.
//!
//! One kernel source, in `kernel/`, is compiled at run time for CUDA or OpenCL. Drivers are loaded
//! at run time too, so neither building nor starting needs one. `docs/gpu.md` is the manual.

mod driver;
mod gpu;
mod launch;
mod scheduler;
mod self_test;
pub mod service;

use std::fmt;

pub use driver::nvrtc::{Compiled, Nvrtc};
pub use gpu::Gpu;
pub use scheduler::{Crossover, Scheduler};

/// The kernel, as CUDA, OpenCL C or plain C.
pub const SOURCE: &str = concat!(
    include_str!("../kernel/dialect.h"),
    include_str!("../kernel/carry.h"),
    include_str!("../kernel/number.h"),
    include_str!("../kernel/x25519.h"),
    include_str!("../kernel/p256.h"),
    include_str!("../kernel/sha256.h"),
    include_str!("../kernel/aes.h"),
    include_str!("../kernel/suci.h"),
);

/// A way to reach a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// NVIDIA's driver, with its compiler NVRTC.
    Cuda,
    /// Any vendor's driver for OpenCL 1.2 or later.
    OpenCl,
}

impl Api {
    /// Both, in the order of preference.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::OpenCl];
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
        })
    }
}

/// Why a GPU is not used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GpuError {
    /// The machine has no such driver or device.
    #[error("{0}")]
    Absent(String),
    /// It has one, which does not work.
    #[error("{0}")]
    Failed(String),
}
