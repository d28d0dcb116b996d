//! The loop around a generated ladder step.

use core::arch::asm;

use super::super::swaps::Swaps;
use super::Frame;
use super::layout::CONSTANTS;
use crate::backend::Avx2Fma;

/// Round to nearest, with every exception masked (Intel SDM, volume 1, section 10.2.3).
const MXCSR: u32 = 0x1f80;

macro_rules! ladder {
    ($name:ident, $step:literal) => {
        /// Runs the step once for each swap, on the state and the table in `frame`.
        #[inline(never)]
        pub fn $name(_: Avx2Fma, swaps: &Swaps, frame: &mut Frame) {
            let masks = swaps.masks().as_ptr_range();
            let mut modes = [MXCSR, 0];
            // SAFETY: An `Avx2Fma` shows that the CPU has these instructions. The step writes only
            // within `frame`, and reads only that, `CONSTANTS` and the byte at `rdx`; `proof`
            // checks each address. Both arrays are aligned for `vmovapd`, and `rdx` stays within
            // `masks`, which is not empty. MXCSR is put back, exception flags included, so
            // compiled code never runs in a mode it does not expect. The vector registers are
            // declared as clobbered.
            unsafe {
                asm!(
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
                    in("rsi") CONSTANTS.0.as_ptr(),
                    inout("rdx") masks.start => _,
                    in("rcx") masks.end,
                    in("r8") modes.as_mut_ptr(),
                    clobber_abi("sysv64"),
                    options(nostack),
                );
            }
        }
    };
}

ladder!(four_points, "four_points.s");
ladder!(one_point, "one_point.s");

#[cfg(test)]
mod tests {
    use super::super::layout::{Aligned, LANES, LIMBS, POSITION, power_of_two, slot};
    use super::*;

    /// Installs a mode and returns the one before.
    fn exchange_mode(mode: u32) -> u32 {
        let mut modes = [mode, 0];
        // SAFETY: Both words are in `modes`. While a foreign mode is installed the test calls only
        // the kernel, and does no floating-point arithmetic in Rust.
        unsafe { asm!("stmxcsr [{0} + 4]", "ldmxcsr [{0}]", in(reg) modes.as_mut_ptr()) };
        modes[1]
    }

    #[test]
    fn the_callers_mode_is_ignored_and_restored() {
        let Some(&cpu) = Avx2Fma::detect() else {
            eprintln!("skipped: this CPU lacks AVX2 or FMA");
            return;
        };
        let swaps = Swaps::new(&[0x5a; 32]);
        for ladder in [four_points, one_point] {
            let run = |mode| {
                let mut frame = Aligned([[0.0; LANES]; slot::COUNT]);
                for (index, vector) in frame.0[..slot::TABLE + LIMBS].iter_mut().enumerate() {
                    *vector = [(index + 2) as f64 * power_of_two(POSITION[index % LIMBS]); LANES];
                }
                let usual = exchange_mode(mode);
                ladder(cpu, &swaps, &mut frame);
                assert_eq!(exchange_mode(usual), mode);
                frame.0
            };
            // Downwards, upwards, towards zero, and with every exception unmasked.
            for mode in [MXCSR | 0x2000, MXCSR | 0x4000, MXCSR | 0x6000, 0] {
                assert_eq!(run(mode), run(MXCSR), "mode {mode:#x}");
            }
        }
    }
}
