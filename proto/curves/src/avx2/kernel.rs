//! The loop around a generated step.

/// Round to nearest, with every exception masked (Intel SDM, volume 1, section 10.2.3).
pub const MXCSR: u32 = 0x1f80;

/// Defines a function for each file of assembly. Each file must pass `proof` with these constants.
macro_rules! steps {
    ($constants:path; $($name:ident = $step:literal;)*) => {$(
        /// Runs the step once for each swap, on the state and the table in `frame`.
        #[inline(never)]
        #[allow(unsafe_code)]
        fn $name(_: $crate::backend::Avx2Fma, swaps: &[u8], frame: &mut $crate::avx2::Frame) {
            assert!(!swaps.is_empty());
            let masks = swaps.as_ptr_range();
            let mut modes = [$crate::avx2::kernel::MXCSR, 0];
            // SAFETY: An `Avx2Fma` shows that the CPU has these instructions. The step writes only
            // within `frame`, and reads only that, the constants and the byte at `rdx`; `proof`
            // checks each address. Both arrays are aligned for `vmovapd`, and `rdx` stays within
            // `masks`, which is not empty. MXCSR is put back, exception flags included, so
            // compiled code never runs in a mode it does not expect. The vector registers are
            // declared as clobbered.
            unsafe {
                core::arch::asm!(
                    "vstmxcsr [r8 + 4]",
                    "vldmxcsr [r8]",
                    ".p2align 6",
                    "2:",
                    include_str!($step),
                    "inc rdx",
                    "cmp rdx, rcx",
                    "jne 2b",
                    "vzeroall",
                    "vldmxcsr [r8 + 4]",
                    in("rdi") frame.0.as_mut_ptr(),
                    in("rsi") $constants.0.as_ptr(),
                    inout("rdx") masks.start => _,
                    in("rcx") masks.end,
                    in("r8") modes.as_mut_ptr(),
                    clobber_abi("sysv64"),
                    options(nostack),
                );
            }
        }
    )*};
}
pub(crate) use steps;

/// Checks that a step ignores the caller's mode and restores it. `position` gives limbs' weights.
#[cfg(test)]
pub fn check_modes(
    step: fn(crate::backend::Avx2Fma, &[u8], &mut super::Frame),
    position: impl Fn(usize) -> i32,
) {
    use super::{Frame, LANES, LIMBS, power_of_two, slot};

    /// Installs a mode and returns the one before.
    fn exchange_mode(mode: u32) -> u32 {
        let mut modes = [mode, 0];
        // SAFETY: Both words are in `modes`. While a foreign mode is installed the test calls only
        // the kernel, and does no floating-point arithmetic in Rust.
        unsafe {
            core::arch::asm!("stmxcsr [{0} + 4]", "ldmxcsr [{0}]", in(reg) modes.as_mut_ptr())
        };
        modes[1]
    }

    let Some(&cpu) = crate::backend::Avx2Fma::detect() else {
        return eprintln!("skipped: this CPU lacks AVX2 or FMA");
    };
    let run = |mode| {
        let mut frame = Frame::EMPTY;
        for (index, vector) in frame.0[..slot::TABLE + LIMBS].iter_mut().enumerate() {
            *vector = [(index + 2) as f64 * power_of_two(position(index % LIMBS)); LANES];
        }
        let usual = exchange_mode(mode);
        step(cpu, &[0, 0xff, 0xff, 0, 0, 0xff], &mut frame);
        assert_eq!(exchange_mode(usual), mode);
        frame.0
    };
    // Downwards, upwards, towards zero, and with every exception unmasked.
    for mode in [MXCSR | 0x2000, MXCSR | 0x4000, MXCSR | 0x6000, 0] {
        assert_eq!(run(mode), run(MXCSR), "mode {mode:#x}");
    }
}
