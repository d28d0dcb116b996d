//! Settings for the scheduler and the register allocator. They change speed, never results.
//!
//! The tables came from a hill climb that timed each candidate on an AMD Zen 3 core. There, next
//! to saturated multipliers, a load costs about a fifth of a cycle and a store most of one.

use super::program::Value;

/// How many consecutive values of a program share a row of settings.
const STRETCH: usize = 64;

/// A row for each stretch, in the order of the fields of [`Knobs`].
#[derive(Clone, Copy)]
pub struct Tuning<'a>(pub &'a [[usize; 9]]);

pub struct Knobs {
    /// How far past the oldest waiting operation the scheduler looks.
    pub window: usize,
    /// How many partial sums may be live before it stops looking ahead.
    pub partials: usize,
    /// The cycles it leaves after an addition, and after anything else.
    pub latency: [usize; 2],
    /// A memory operand gets a register if it is used again within this many operations…
    pub reuse_distance: usize,
    /// …and some register can wait at least this many.
    pub idle_distance: usize,
    /// Added to the wait for a use that can read memory directly.
    pub memory_bonus: usize,
    /// Added to the wait of a value that can be evicted without a store.
    pub stored_bonus: usize,
    /// The cycles left within a product. Few of them let its operations share one load.
    pub follower_latency: usize,
}

impl Tuning<'_> {
    pub fn at(self, value: Value) -> Knobs {
        let row = self.0[value / STRETCH];
        Knobs {
            window: row[0],
            partials: row[1],
            latency: [row[2], row[3]],
            reuse_distance: row[4],
            idle_distance: row[5],
            memory_bonus: row[6],
            stored_bonus: row[7],
            follower_latency: row[8],
        }
    }
}

pub const FOUR_POINTS: Tuning = Tuning(&[
    [32, 5, 3, 1, 20, 60, 100, 160, 0],
    [32, 5, 3, 1, 8, 60, 100, 160, 2],
    [100, 12, 4, 1, 4, 20, 0, 5, 0],
    [130, 12, 4, 1, 4, 100, 0, 80, 0],
    [130, 12, 4, 2, 8, 100, 20, 20, 0],
    [130, 12, 4, 2, 12, 0, 5, 10, 0],
    [100, 12, 3, 2, 40, 60, 5, 0, 0],
    [80, 12, 4, 3, 4, 0, 5, 40, 0],
    [130, 3, 4, 3, 4, 45, 0, 40, 0],
    [100, 11, 4, 2, 0, 45, 10, 80, 0],
    [100, 11, 4, 1, 8, 100, 0, 80, 1],
    [130, 3, 4, 3, 4, 45, 0, 40, 0],
    [130, 12, 4, 1, 8, 100, 5, 80, 0],
    [100, 12, 3, 0, 8, 100, 0, 20, 0],
    [56, 11, 4, 1, 8, 20, 40, 0, 1],
    [130, 12, 4, 2, 12, 45, 5, 40, 0],
    [80, 10, 4, 2, 4, 30, 10, 10, 0],
    [100, 11, 4, 0, 4, 45, 10, 80, 0],
    [80, 10, 4, 0, 0, 100, 0, 10, 0],
    [80, 10, 4, 0, 20, 20, 10, 0, 0],
    [130, 12, 4, 2, 20, 0, 20, 20, 0],
    [24, 10, 4, 0, 4, 30, 10, 80, 0],
    [80, 4, 0, 2, 12, 100, 0, 5, 0],
]);

pub const ONE_POINT: Tuning = Tuning(&[
    [28, 12, 4, 3, 8, 60, 0, 80, 0],
    [28, 12, 2, 3, 0, 60, 0, 5, 0],
    [64, 12, 3, 5, 40, 10, 20, 80, 0],
    [24, 12, 4, 1, 12, 60, 5, 160, 0],
    [24, 12, 4, 3, 4, 60, 0, 0, 0],
    [64, 12, 3, 5, 40, 10, 10, 80, 0],
    [24, 12, 4, 0, 4, 45, 100, 5, 0],
    [24, 5, 2, 5, 8, 20, 0, 80, 0],
    [64, 12, 4, 5, 8, 100, 10, 40, 0],
    [24, 6, 1, 1, 4, 100, 20, 80, 0],
    [24, 3, 1, 1, 4, 100, 20, 80, 0],
]);
