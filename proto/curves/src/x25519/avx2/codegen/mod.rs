//! The source of the two ladder steps' assembly.

mod arithmetic;
pub mod steps;
pub mod tuning;

use crate::avx2::codegen::check;

#[test]
fn four_points_matches_its_generator() {
    let path = "x25519/avx2/four_points.s";
    check(path, steps::four_points(), tuning::FOUR_POINTS);
}

#[test]
fn one_point_matches_its_generator() {
    let path = "x25519/avx2/one_point.s";
    check(path, steps::one_point(), tuning::ONE_POINT);
}
