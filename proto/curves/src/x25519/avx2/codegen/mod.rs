//! Writes the two ladder steps as assembly, because a compiler spills too many of their values.
//!
//! `steps` and `field` state the arithmetic, `schedule` orders it and `emit` assigns registers.
//! After changing any of them, run [`REGENERATE`], and then the tests again.

mod emit;
mod field;
mod program;
mod schedule;
mod steps;
mod tuning;

use std::path::Path;
use std::{env, fs};

use program::Program;
use tuning::Tuning;

const REGENERATE: &str = "COREKEEP_REGENERATE=1 cargo test -p corekeep-curves --lib codegen";

#[test]
fn four_points_matches_its_generator() {
    check("four_points.s", &steps::four_points(), tuning::FOUR_POINTS);
}

#[test]
fn one_point_matches_its_generator() {
    check("one_point.s", &steps::one_point(), tuning::ONE_POINT);
}

fn check(name: &str, program: &Program, tuning: Tuning) {
    let body = emit::emit(program, &schedule::schedule(program, tuning), tuning);
    let text = format!("// @generated from codegen/steps.rs by: {REGENERATE}\n{body}");
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("src/x25519/avx2")
        .join(name);
    if env::var_os("COREKEEP_REGENERATE").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let stored = fs::read_to_string(&path).unwrap();
    assert!(
        stored == text,
        "{name} differs from its generator; run: {REGENERATE}"
    );
}
