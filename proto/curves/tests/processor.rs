//! Watches the real processor, which covers the AVX-512 code that valgrind cannot run.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(unsafe_code)]

use std::arch::asm;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use corekeep_curves::{Backend, p256, x25519};

/// The first has the scalar one, which P-256 treats apart.
const SCALARS: [[u8; 32]; 3] = {
    let mut one = [0; 32];
    one[31] = 1;
    [one, [0x37; 32], [0xc8; 32]]
};

/// One call for each curve, on a batch that fills eight lanes.
fn agreements(backend: Backend, scalar: &[u8; 32]) -> [Box<dyn Fn()>; 2] {
    let a = x25519::SecretKey::from_bytes(scalar);
    let b = p256::SecretKey::from_bytes(scalar).unwrap();
    let peer = p256::SecretKey::from_bytes(&[0x42; 32]).unwrap();
    let point = peer.public_key_compressed();
    [
        Box::new(move || a.agree_batch(backend, &[[0x42; 32]; 8], |_, s| assert!(s.is_some()))),
        Box::new(move || b.agree_batch(backend, &[&point[..]; 8], |_, s| assert!(s.is_some()))),
    ]
}

#[test]
fn vector_registers_keep_nothing_of_the_key() {
    if !is_x86_feature_detected!("xsave") {
        return eprintln!("skipped: this CPU lacks XSAVE");
    }
    for backend in Backend::ALL.into_iter().filter(|b| b.is_available()) {
        let [_, first, second] = SCALARS.map(|k| agreements(backend, &k).map(registers_after));
        assert!(first == second, "{backend}");
    }
    let planted = |value: u64| {
        // SAFETY: The block writes one register, and declares it.
        registers_after(move || unsafe { asm!("movq xmm9, {}", in(reg) value, out("xmm9") _) })
    };
    assert!(planted(1) != planted(2));
}

#[test]
#[ignore = "single-steps millions of instructions"]
fn every_key_takes_the_same_path_on_ifma() {
    if !Backend::Ifma.is_available() {
        return eprintln!("skipped: this CPU lacks AVX-512 IFMA");
    }
    let [first, rest @ ..] = SCALARS.map(|k| agreements(Backend::Ifma, &k).map(|f| path(&f)));
    assert_eq!(rest, [first; 2]);
    assert!(first.iter().all(|&(steps, _)| steps > 100_000), "{first:?}");

    let planted = |bit| path(&move || (0..black_box(bit)).for_each(|i| _ = black_box(i)));
    assert_ne!(planted(0), planted(1));
}

/// The SSE, AVX and AVX-512 state (Intel SDM, volume 1, section 13.4).
fn registers_after(call: impl Fn()) -> Vec<u8> {
    #[repr(align(64))]
    struct Area([u8; 4096]);
    const COMPONENTS: u32 = 0b1110_0110;
    let mut area = Area([0; 4096]);
    call();
    // SAFETY: The caller has checked for XSAVE. The area is aligned, and holds these components.
    unsafe { asm!("xsave [{}]", in(reg) &raw mut area, in("eax") COMPONENTS, in("edx") 0) };
    // What comes before the first register, and the header, are flags.
    [&area.0[160..512], &area.0[576..]].concat()
}

/// How many instructions `call` runs, and a hash of their addresses.
#[inline(never)]
fn path(call: &dyn Fn()) -> (u64, u64) {
    static STEPS: AtomicU64 = AtomicU64::new(0);
    static HASH: AtomicU64 = AtomicU64::new(0);
    const TRAP_FLAG: u32 = 0x100;

    extern "C" fn record(_: i32, _: *mut libc::siginfo_t, context: &libc::ucontext_t) {
        let address = context.uc_mcontext.gregs[libc::REG_RIP as usize].cast_unsigned();
        STEPS.store(STEPS.load(Relaxed) + 1, Relaxed);
        let hash = (HASH.load(Relaxed) ^ address).wrapping_mul(0x100_0000_01b3);
        HASH.store(hash, Relaxed);
    }

    // SAFETY: All zeros are a valid `sigaction`, and the handler touches only atomics. The trap flag
    // raises the signal on this thread after each instruction, and is clear within the handler.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = (record as *const ()).addr();
        action.sa_flags = libc::SA_SIGINFO;
        assert_eq!(
            libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut()),
            0
        );
        asm!("pushfq", "xor dword ptr [rsp], {}", "popfq", const TRAP_FLAG);
        call();
        asm!("pushfq", "xor dword ptr [rsp], {}", "popfq", const TRAP_FLAG);
    }
    (STEPS.swap(0, Relaxed), HASH.swap(0, Relaxed))
}
