//! The yardsticks: aws-lc-rs's and OpenSSL's key agreements, with nothing around them.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, anyhow};
use aws_lc_rs::agreement::{
    ECDH_P256, ParsedPublicKey, PrivateKey, UnparsedPublicKey, X25519, agree,
};
use corekeep_aka::Profile;

use crate::commands::hnkey;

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

/// The same for P-256, from compressed points as a SUCI carries them.
pub fn time_p256() -> Result<f64> {
    let secret =
        PrivateKey::generate(&ECDH_P256).map_err(|_| anyhow!("aws-lc-rs cannot make keys"))?;
    let (public, started) = (hnkey::generate(1, Profile::B).public_key(), Instant::now());
    for _ in 0..RUN {
        let point = UnparsedPublicKey::new(&ECDH_P256, black_box(public.as_bytes()));
        agree(&secret, point, (), |shared| Ok(black_box(shared[0])))
            .map_err(|()| anyhow!("aws-lc-rs refused a point"))?;
    }
    Ok(started.elapsed().as_secs_f64() * 1e6 / RUN as f64)
}

/// Microseconds of CPU for one agreement on a parsed point, by a second of `openssl speed`.
/// `None` if that does not run.
pub fn time_openssl(profile: Profile) -> Option<f64> {
    let curve = match profile {
        Profile::A => "ecdhx25519",
        Profile::B => "ecdhp256",
    };
    let mut openssl = Command::new("openssl");
    openssl.args(["speed", "-seconds", "1", "-mr", curve]);
    let output = openssl.stdin(Stdio::null()).output().ok()?;
    // "+F5:index:bits:operations a second:seconds for each"
    let mut lines = str::from_utf8(&output.stdout).ok()?.lines();
    let rate = lines.find_map(|line| line.strip_prefix("+F5:")?.split(':').nth(2))?;
    Some(1e6 / rate.parse::<f64>().ok()?).filter(|time| time.is_normal())
}
