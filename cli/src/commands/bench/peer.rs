//! The yardstick: aws-lc-rs's X25519, with nothing around it.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, anyhow};
use aws_lc_rs::agreement::{ParsedPublicKey, PrivateKey, UnparsedPublicKey, X25519, agree};

/// Operations in one short run.
const RUN: usize = 128;

pub struct Peer {
    secret: PrivateKey,
    /// Parsed beforehand, so that only the agreement is timed.
    points: Vec<ParsedPublicKey>,
}

impl Peer {
    pub fn new() -> Result<Self> {
        let generate = || PrivateKey::generate(&X25519).ok();
        let point = || {
            UnparsedPublicKey::new(&X25519, generate()?.compute_public_key().ok()?)
                .try_into()
                .ok()
        };
        let peer = generate().zip((0..RUN).map(|_| point()).collect());
        peer.map(|(secret, points)| Self { secret, points })
            .ok_or_else(|| anyhow!("aws-lc-rs cannot make keys"))
    }

    /// Microseconds for one operation, over one short run.
    pub fn time(&self) -> Result<f64> {
        let (points, started) = (self.points.clone(), Instant::now());
        for point in points {
            agree(&self.secret, point, (), |shared| Ok(black_box(shared[0])))
                .map_err(|()| anyhow!("aws-lc-rs refused a point"))?;
        }
        Ok(started.elapsed().as_secs_f64() * 1e6 / RUN as f64)
    }
}
