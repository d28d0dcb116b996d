//! Known answers, which the instructions must give before they are trusted with a key.

use core::array::from_fn;

use crate::{Engine, SharedSecret, p256, x25519};

/// Three sets of lanes: square roots are taken two sets at a time, and then one.
const POINTS: usize = 18;

const SCALAR: [u8; 32] = *b"Corekeep's self-test of a kernel";

/// The first values of x for which P-256 has a point, when repeated in all 32 bytes.
const ON_P256: [u8; POINTS] = [
    2, 4, 5, 6, 9, 10, 11, 12, 14, 15, 16, 18, 19, 20, 23, 24, 26, 27,
];

/// The [`digest`] of the answers of aws-lc-rs, to which a test compares it.
const EXPECTED: u64 = 0xcbba_979c_cb8e_2a48;

pub fn passes(engine: Engine) -> bool {
    let mut state = 0;
    let mut absorb = |_, secret: Option<&SharedSecret>| {
        state = digest(state, secret.map_or(&[], |secret| secret.as_bytes()));
    };
    let points = ON_P256.map(compressed);
    let xs = ON_P256.map(|fill| [fill; 32]);
    x25519::SecretKey::from_bytes(&SCALAR).agree_batch_on(engine, &xs, &mut absorb);
    if let Some(key) = p256::SecretKey::from_bytes(&SCALAR) {
        key.agree_batch_on(engine, &points.each_ref().map(|p| &p[..]), &mut absorb);
    }
    state == EXPECTED
}

fn compressed(fill: u8) -> [u8; 33] {
    from_fn(|i| if i == 0 { 2 } else { fill })
}

/// FNV-1a's step, which is enough against accidents.
fn digest(state: u64, secret: &[u8]) -> u64 {
    let step = |state: u64, &byte| (state ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    secret.iter().fold(state, step)
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::agreement::{
        Algorithm, ECDH_P256, PrivateKey, UnparsedPublicKey, X25519, agree,
    };

    use super::*;

    #[test]
    fn the_known_answers_are_those_of_aws_lc() {
        let absorb = |state, curve: &'static Algorithm, point: &[u8]| {
            let key = PrivateKey::from_private_key(curve, &SCALAR).unwrap();
            let point = UnparsedPublicKey::new(curve, point);
            agree(&key, point, (), |secret| Ok(digest(state, secret))).unwrap()
        };
        let fills = ON_P256.into_iter();
        let state = (fills.clone()).fold(0, |state, fill| absorb(state, &X25519, &[fill; 32]));
        let state = fills.fold(state, |state, fill| {
            absorb(state, &ECDH_P256, &compressed(fill))
        });
        assert_eq!(state, EXPECTED, "{state:#x}");
    }
}
