//! One suite for every back end, against published vectors and other libraries.

mod common;
mod model;
mod p256;
mod x25519;

use corekeep_curves::{Backend, Engine};
use model::Model;

#[test]
fn each_engine_passes_the_self_test() {
    for (name, engine) in common::engines() {
        assert!(engine.passes_self_test(), "{name}");
    }
}

#[test]
fn one_faulty_lane_fails_the_self_test() {
    assert!(!Engine::on::<Model<7>>().passes_self_test());
}

/// Otherwise a broken kernel would fail its self-test, and the suite would pass on the fallback.
#[test]
fn ifma_is_chosen_where_the_cpu_has_it() {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512ifma") {
        return assert_eq!(Backend::best(), Backend::Ifma);
    }
    assert!(!Backend::Ifma.is_available());
    eprintln!("skipped the real IFMA instructions: this CPU lacks them");
}
