//! Time per point beside aws-lc-rs: `cargo bench -p corekeep-curves`.

mod race;

use std::hint::black_box;

use aws_lc_rs::agreement::{ECDH_P256, X25519};
use corekeep_curves::{p256, x25519};
use race::Race;

fn main() {
    let scalar = [0x6b; 32];
    let fills = || (1..=64).map(|fill| [fill; 32]);

    let key = x25519::SecretKey::from_bytes(&scalar);
    let points: Vec<_> = fills()
        .map(|secret| x25519::SecretKey::from_bytes(&secret).public_key())
        .collect();
    Race::new("X25519", &X25519, &points[0]).run(|backend, size| {
        key.agree_batch(backend, &points[..size], |_, secret| _ = black_box(secret));
    });

    let key = |secret| p256::SecretKey::from_bytes(&secret).unwrap();
    let points: Vec<_> = fills().map(|s| key(s).public_key_compressed()).collect();
    let points: Vec<_> = points.iter().map(|point| &point[..]).collect();
    let key = key(scalar);
    Race::new("P-256, compressed", &ECDH_P256, points[0]).run(|backend, size| {
        key.agree_batch(backend, &points[..size], |_, secret| _ = black_box(secret));
    });
}
