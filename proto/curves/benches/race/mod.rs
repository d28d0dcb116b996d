//! Times every back end at several batch sizes beside aws-lc-rs's bare key agreement.
//!
//! The candidates take turns, and each keeps its best time on this thread's CPU clock. That filters
//! out other work on the machine.

use std::hint::black_box;
use std::time::Duration;

use aws_lc_rs::agreement::{self, Algorithm, PrivateKey, UnparsedPublicKey};
use corekeep_curves::Backend;
use rustix::time::{ClockId, clock_gettime};

const DURATION: Duration = Duration::from_secs(2);
/// A turn has at least so many points. A shorter one would profit from bursts of the clock.
const TURN: usize = 32;

pub struct Race<'a> {
    title: &'a str,
    key: PrivateKey,
    point: UnparsedPublicKey<&'a [u8]>,
}

impl<'a> Race<'a> {
    /// aws-lc-rs decodes `point` anew each time, as our code does.
    pub fn new(title: &'a str, curve: &'static Algorithm, point: &'a [u8]) -> Self {
        Self {
            title,
            key: PrivateKey::from_private_key(curve, &[0x6b; 32]).unwrap(),
            point: UnparsedPublicKey::new(curve, point),
        }
    }

    /// `batch` handles as many points as it is told, which is 64 at most.
    pub fn run(&self, batch: impl Fn(Backend, usize)) {
        let mut candidates = Vec::new();
        for backend in Backend::ALL.into_iter().filter(|b| b.is_available()) {
            let sizes: &[usize] = match backend {
                Backend::Portable => &[1, 16],
                Backend::Avx2 | Backend::Ifma => &[1, 2, 4, 8, 16, 64],
            };
            candidates.extend(sizes.iter().map(|&size| (backend, size, f64::INFINITY)));
        }

        let (start, mut peer) = (now(), f64::INFINITY);
        while now() - start < DURATION {
            peer = peer.min(micros_per_point(1, || {
                agreement::agree(&self.key, self.point, (), |s| Ok(black_box(s[0]))).unwrap();
            }));
            for (backend, size, best) in &mut candidates {
                *best = best.min(micros_per_point(*size, || batch(*backend, *size)));
            }
        }

        println!("{:28}{:>10}{:>10}", self.title, "µs each", "speed-up");
        println!("  {:26}{peer:10.2}", "aws-lc-rs");
        for (backend, size, best) in candidates {
            let name = format!("{backend}, batch of {size}");
            println!("  {name:26}{best:10.2}{:10.2}", peer / best);
        }
    }
}

fn micros_per_point(size: usize, batch: impl Fn()) -> f64 {
    let (batches, start) = (TURN.div_ceil(size), now());
    (0..batches).for_each(|_| batch());
    (now() - start).as_secs_f64() * 1e6 / (batches * size) as f64
}

fn now() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}
