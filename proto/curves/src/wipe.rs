//! Erases what a computation left behind.

/// More than the stack that either curve's multiplication uses.
const STACK: usize = 16 * 1024;

/// Call it straight after a function that held secrets and was not inlined. Wiping that function's
/// whole frame also reaches the copies that the compiler made.
#[inline(always)]
pub fn traces() {
    zeroize::zeroize_stack::<STACK>();
    vector_registers();
}

/// Elsewhere the kernels use no vectors of their own, and the registers are left to the caller.
#[cfg(not(target_arch = "x86_64"))]
pub fn vector_registers() {}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub fn vector_registers() {
    use core::arch::asm;
    // SAFETY: Each block runs only where the CPU has its instructions, and declares what it clobbers.
    unsafe {
        // The C library's `memcpy` uses these too, whichever back end ran.
        if is_x86_feature_detected!("avx512vl") {
            asm!(
                ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
                "vpxord xmm\\n, xmm\\n, xmm\\n",
                ".endr",
                clobber_abi("sysv64"),
            );
        }
        if is_x86_feature_detected!("avx") {
            asm!("vzeroall", clobber_abi("sysv64"));
        } else {
            asm!(
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                "pxor xmm\\n, xmm\\n",
                ".endr",
                clobber_abi("sysv64"),
            );
        }
    }
}
