//! Properties of the formats, and their frozen bytes.

mod frames;
mod frozen;
mod seals;
mod signatures;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
