//! How much stack an agreement takes, and that it leaves nothing secret there.
//!
//! The test paints its own stack, makes the call, and reads the stack back through `/proc`.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;

use corekeep_curves::x25519::{BATCH, SecretKey};
use corekeep_curves::{Backend, Engine, p256};

/// What an enclave sets aside for one call.
const BUDGET: usize = 24 * 1024;
const PAINTED: usize = 2 * BUDGET;
const PAINT: u8 = 0xa5;
/// Each turn has a key made of one of these bytes.
const FILLS: [u8; 3] = [0x11, 0x37, 0xc8];

#[test]
fn x25519_fits_its_budget_and_leaves_no_trace_of_the_key() {
    let keys = FILLS.map(|fill| SecretKey::from_bytes(&[fill; 32]));
    for backend in Backend::ALL {
        for count in [1, 4, BATCH + 1] {
            let points = vec![[0x42; 32]; count];
            check(&format!("{backend}, {count} points"), &|turn| {
                keys[turn].agree_batch(backend, &points, |_, secret| assert!(secret.is_some()));
            });
        }
    }
}

#[test]
fn p256_fits_its_budget_and_leaves_no_trace_of_the_key() {
    let key = |fill| p256::SecretKey::from_bytes(&[fill; 32]).unwrap();
    let (keys, point) = (FILLS.map(key), key(0x42).public_key_compressed());
    for backend in Backend::ALL {
        for count in [1, 4, p256::BATCH + 1] {
            let points = vec![&point[..]; count];
            check(&format!("P-256, {backend}, {count} points"), &|turn| {
                keys[turn].agree_batch(backend, &points, |_, secret| assert!(secret.is_some()));
            });
        }
    }
}

/// An enclave runs it on its own stack, the first time that it asks for the best back end.
#[test]
fn the_self_test_fits_a_budget_a_little_larger() {
    let engine = Engine::from(Backend::best());
    let bottom = far_down(&|| assert!(engine.passes_self_test()));
    let used = used(&read_back(bottom));
    assert!((1024..BUDGET + 2048).contains(&used), "{used} bytes");
}

/// `call` uses the key of the turn that it is given.
fn check(name: &str, call: &dyn Fn(usize)) {
    // The first turn pays for anything that is set up lazily, such as a back end's self-test.
    let stack = |turn| read_back(far_down(&|| call(turn)));
    let stacks: Vec<_> = (0..FILLS.len()).map(stack).collect();

    let used = used(&stacks[1]);
    println!("{name}: {used} bytes of stack");
    assert!((1024..BUDGET).contains(&used), "{name}: {used} bytes");

    // Saved registers hold this test's own pointers and counters, which differ in a byte or two.
    let words = stacks[1].chunks(8).zip(stacks[2].chunks(8));
    let differing = |(a, b): &(&[u8], &[u8])| a.iter().zip(*b).filter(|(a, b)| a != b).count() > 3;
    assert_eq!(
        words.filter(differing).count(),
        0,
        "{name}: words that depend on the key"
    );
}

fn read_back(bottom: usize) -> Vec<u8> {
    let (mut stack, memory) = (vec![0; PAINTED], File::open("/proc/self/mem").unwrap());
    memory.read_exact_at(&mut stack, bottom as u64).unwrap();
    stack
}

fn used(stack: &[u8]) -> usize {
    PAINTED - stack.iter().take_while(|&&byte| byte == PAINT).count()
}

/// Makes the call on painted stack, deeper than reading it back will reach. Returns the paint's
/// lowest address.
#[inline(never)]
fn far_down(call: &dyn Fn()) -> usize {
    let padding = [0u8; 16 * 1024];
    black_box(&padding);
    let bottom = paint();
    black_box(call)();
    black_box(&padding);
    bottom
}

#[inline(never)]
fn paint() -> usize {
    let mut area = [PAINT; PAINTED];
    black_box(&mut area).as_ptr().addr()
}
