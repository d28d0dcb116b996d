//! Inputs for the tests, and what they run on.

use aws_lc_rs::agreement::{Algorithm, PrivateKey, UnparsedPublicKey, agree};
use corekeep_curves::{Backend, Engine, SharedSecret};

use crate::model::Model;

pub type Secrets = Vec<Option<[u8; 32]>>;

/// Decodes exactly `N` bytes.
pub fn hex<const N: usize>(text: &str) -> [u8; N] {
    let bytes = base16ct::mixed::decode_vec(text).unwrap();
    bytes.try_into().unwrap()
}

/// The same arbitrary 32-byte strings for the same seed.
pub fn seeded(seed: &str) -> impl Iterator<Item = [u8; 32]> {
    use aws_lc_rs::digest::{SHA256, digest};
    (0..).map(move |count| {
        let hash = digest(&SHA256, format!("{seed} {count}").as_bytes());
        hash.as_ref().try_into().unwrap()
    })
}

/// Every back end, and then the IFMA kernels on the model. A back end that this CPU lacks is asked
/// for all the same, and must still answer correctly.
pub fn engines() -> impl Iterator<Item = (String, Engine)> {
    let real = Backend::ALL.map(|backend| (backend.to_string(), backend.into()));
    real.into_iter()
        .chain([("model".into(), Engine::on::<Model>())])
}

/// Compares a million results of each engine with those of aws-lc-rs. `ours` and `point` make a
/// batch and its inputs. The model, which is slow, takes part in one round of sixteen.
pub fn million<P: AsRef<[u8]>>(
    curve: &'static Algorithm,
    point: impl Fn([u8; 32]) -> P,
    ours: impl Fn(&[u8; 32], Engine, &[P]) -> Secrets,
) {
    let (mut points, mut accepted) = (seeded("a million points").map(point), 0);
    for (round, scalar) in seeded("a thousand scalars").take(1000).enumerate() {
        let points: Vec<_> = points.by_ref().take(1000).collect();
        let expected = aws_lc(curve, &scalar, &points);
        accepted += expected.iter().flatten().count();
        for (name, engine) in engines().filter(|(name, _)| name != "model" || round % 16 == 0) {
            assert!(
                ours(&scalar, engine, &points) == expected,
                "{name}, round {round}"
            );
        }
    }
    assert!(accepted > 900_000, "only {accepted} points were valid");
}

/// Collects a batch's secrets, and checks that they come in order.
pub fn collect(batch: impl FnOnce(&mut dyn FnMut(usize, Option<&SharedSecret>))) -> Secrets {
    let mut secrets = Vec::new();
    batch(&mut |index, secret| {
        assert_eq!(index, secrets.len());
        secrets.push(secret.map(|secret| *secret.as_bytes()));
    });
    secrets
}

/// What aws-lc-rs makes of each point.
pub fn aws_lc(
    curve: &'static Algorithm,
    scalar: &[u8; 32],
    points: &[impl AsRef<[u8]>],
) -> Secrets {
    let key = PrivateKey::from_private_key(curve, scalar).unwrap();
    let secret = |point| {
        let point = UnparsedPublicKey::new(curve, point);
        agree(&key, point, (), |secret| Ok(secret.try_into().unwrap())).ok()
    };
    points.iter().map(secret).collect()
}
