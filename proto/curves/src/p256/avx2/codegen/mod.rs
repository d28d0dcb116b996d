//! The source of the three steps' assembly.

mod arithmetic;
pub mod steps;
pub mod tuning;

use crate::avx2::codegen::check;

#[test]
fn each_step_matches_its_generator() {
    check("p256/avx2/ladder.s", steps::ladder(), tuning::LADDER);
    check("p256/avx2/square.s", steps::square(), tuning::SQUARE);
    check("p256/avx2/multiply.s", steps::multiply(), tuning::SQUARE);
}
