//! Settings for the scheduler and the register allocator. They change speed, never results.
//!
//! Each curve's tables came from a hill climb that timed candidates on an AMD Zen 5 core. It added a
//! charge for memory traffic as measured on Zen 3: a fifth of a cycle for a load, and most of one
//! for a store.

use super::program::Value;

/// How many consecutive values of a program share a row of settings.
const STRETCH: usize = 64;

/// A row for each stretch, in the order of the fields of [`Knobs`]. The last row also serves
/// any stretches after it.
#[derive(Clone, Copy)]
pub struct Tuning<'a>(pub &'a [[usize; 10]]);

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
    /// How many in eight additions to a low sum go to the multipliers.
    pub fused_eighths: usize,
}

impl Tuning<'_> {
    pub fn at(self, value: Value) -> Knobs {
        let row = self.0[(value / STRETCH).min(self.0.len() - 1)];
        Knobs {
            window: row[0],
            partials: row[1],
            latency: [row[2], row[3]],
            reuse_distance: row[4],
            idle_distance: row[5],
            memory_bonus: row[6],
            stored_bonus: row[7],
            follower_latency: row[8],
            fused_eighths: row[9],
        }
    }
}
