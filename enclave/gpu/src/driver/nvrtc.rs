//! NVRTC, which compiles the kernel for an NVIDIA card and needs no card to do so.

use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};

use super::{Handle, call, functions, open, text};
use crate::{GpuError, SOURCE};

/// Names the library's file, where the loader would not find it.
const VARIABLE: &str = "COREKEEP_NVRTC";
const NAMES: [&str; 4] = [
    "libnvrtc.so.13",
    "libnvrtc.so.12",
    "libnvrtc.so.11.2",
    "/usr/local/cuda/lib64/libnvrtc.so",
];

functions!(Functions {
    nvrtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, *const Handle, *const Handle) -> c_int;
    nvrtcCompileProgram(Handle, c_int, *const *const c_char) -> c_int;
    nvrtcGetProgramLogSize(Handle, *mut usize) -> c_int;
    nvrtcGetProgramLog(Handle, *mut u8) -> c_int;
    nvrtcGetCUBINSize(Handle, *mut usize) -> c_int;
    nvrtcGetCUBIN(Handle, *mut u8) -> c_int;
    nvrtcDestroyProgram(*mut Handle) -> c_int;
});

impl Functions {
    fn check(&self, name: &str, status: c_int) -> Result<(), GpuError> {
        match status {
            0 => Ok(()),
            _ => Err(GpuError::Failed(format!("{name} gave error {status}"))),
        }
    }
}

/// NVIDIA's run-time compiler.
pub struct Nvrtc(Functions);

/// The kernel in machine code.
pub struct Compiled {
    /// What the driver loads.
    pub cubin: Vec<u8>,
    /// The assembler's report of registers and spills.
    pub log: String,
}

impl Nvrtc {
    /// Loads the library that `COREKEEP_NVRTC` names, or else the system's.
    pub fn load() -> Result<Self, GpuError> {
        let library = match std::env::var(VARIABLE) {
            Ok(path) => open(&[&path]).ok_or_else(|| {
                GpuError::Failed(format!("cannot load {path}, which {VARIABLE} names"))
            }),
            Err(_) => open(&NAMES).ok_or_else(|| {
                GpuError::Absent(format!(
                    "NVIDIA's compiler, libnvrtc.so, is not installed; install it, or name its file in {VARIABLE}"
                ))
            }),
        };
        Functions::bind(library?).map(Self)
    }

    /// Compiles for one compute capability, such as 90.
    pub fn compile(&self, capability: i32) -> Result<Compiled, GpuError> {
        let c_string = |text: &str| CString::new(text).expect("it has no zero byte");
        let (nvrtc, source) = (&self.0, c_string(SOURCE));
        let target = c_string(&format!("--gpu-architecture=sm_{capability}"));
        let options = [target.as_ptr(), c"--ptxas-options=-v".as_ptr()];
        let (mut program, mut log_len, mut cubin_len) = (null_mut(), 0, 0);
        // SAFETY: the strings outlive the calls, and each buffer has the size that NVRTC asked for.
        unsafe {
            let (source, name) = (source.as_ptr(), c"suci.cu".as_ptr());
            call!(
                nvrtc,
                nvrtcCreateProgram(&mut program, source, name, 0, null(), null())
            )?;
            let mut build = || {
                let built = call!(nvrtc, nvrtcCompileProgram(program, 2, options.as_ptr()));
                call!(nvrtc, nvrtcGetProgramLogSize(program, &mut log_len))?;
                let mut log = vec![0; log_len + 1];
                call!(nvrtc, nvrtcGetProgramLog(program, log.as_mut_ptr()))?;
                let log = text(&log);
                built.map_err(|_| {
                    GpuError::Failed(format!("NVRTC cannot compile for sm_{capability}: {log}"))
                })?;
                call!(nvrtc, nvrtcGetCUBINSize(program, &mut cubin_len))?;
                let mut cubin = vec![0; cubin_len];
                call!(nvrtc, nvrtcGetCUBIN(program, cubin.as_mut_ptr()))?;
                Ok(Compiled { cubin, log })
            };
            let compiled = build();
            (nvrtc.nvrtcDestroyProgram)(&mut program);
            compiled
        }
    }
}
