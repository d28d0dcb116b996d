//! The few driver calls that a launch needs, bound at run time.

#![allow(unsafe_code)]

pub(crate) mod cuda;
pub(crate) mod nvrtc;
pub(crate) mod opencl;

use std::ffi::{CStr, c_void};

use crate::GpuError;
use crate::launch::Shape;

/// Threads in a block. The kernel's launch bounds name the same number.
const BLOCK: u32 = 128;
/// The kernels, for Profiles A and B.
const KERNELS: [&CStr; 2] = [c"profile_a", c"profile_b"];

type Handle = *mut c_void;

/// A device that has the kernel loaded. Its context lasts as long as the process.
pub(crate) trait Device: Send + Sync {
    fn name(&self) -> &str;
    fn queue(&self) -> Result<Box<dyn Queue>, GpuError>;
}

/// Runs one launch at a time, beside those of other queues. It owns pinned and device buffers of
/// [`INPUT_LEN`](crate::launch::INPUT_LEN) and [`OUTPUT_LEN`](crate::launch::OUTPUT_LEN) bytes.
pub(crate) trait Queue: Send {
    /// The pinned input and output. They belong to the driver from `start` until `is_done`.
    fn buffers(&mut self) -> (&mut [u8], &mut [u8]);

    /// Queues the upload, the kernel, a wipe of the keys, the download and a wipe of the results.
    fn start(&mut self, shape: Shape) -> Result<(), GpuError>;

    fn is_done(&mut self) -> Result<bool, GpuError>;
}

/// Opens the first of `names` that exists. It is never unloaded, since drivers keep threads.
fn open(names: &[&str]) -> Option<&'static libloading::Library> {
    // SAFETY: these are the vendors' libraries, whose initialisers may run at any time.
    let open = |name: &&str| unsafe { libloading::Library::new(*name) }.ok();
    Some(Box::leak(Box::new(names.iter().find_map(open)?)))
}

/// The text before the first zero.
fn text(bytes: &[u8]) -> String {
    let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(bytes).trim().into()
}

/// Declares a table of C functions, and `bind`, which fills it from a library.
macro_rules! functions {
    ($table:ident { $($name:ident($($argument:ty),*) -> $result:ty;)* }) => {
        #[allow(non_snake_case)]
        #[derive(Clone, Copy)]
        struct $table {
            $($name: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl $table {
            fn bind(library: &'static libloading::Library) -> Result<Self, crate::GpuError> {
                let lacks = |name| crate::GpuError::Failed(format!("the library lacks {name}; update it"));
                Ok(Self {
                    // SAFETY: each signature is that of the vendor's header, and the library stays loaded.
                    $($name: *unsafe { library.get(stringify!($name)) }
                        .map_err(|_| lacks(stringify!($name)))?,)*
                })
            }
        }
    };
}

/// Calls a function of a table, and gives its status to the table's `check`.
macro_rules! call {
    ($table:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $table.check(stringify!($name), ($table.$name)($($argument),*))
    };
}

use {call, functions};
