//! P-256 against aws-lc-rs, and the encodings that it must refuse.

mod common;

use aws_lc_rs::agreement::{self, ECDH_P256, PrivateKey, UnparsedPublicKey};
use common::{hex, seeded};
use corekeep_curves::Backend;
use corekeep_curves::p256::SecretKey;

#[test]
fn agrees_with_aws_lc_in_both_encodings() {
    for (ours, theirs) in seeded("ours").zip(seeded("theirs")).take(16) {
        let key = SecretKey::from_bytes(&ours).unwrap();
        assert_eq!(*key.to_bytes(), ours);

        let peer = PrivateKey::from_private_key(&ECDH_P256, &theirs).unwrap();
        let public = UnparsedPublicKey::new(&ECDH_P256, key.public_key_uncompressed());
        let expected = agreement::agree(&peer, public, (), |secret| Ok(secret.to_vec())).unwrap();

        let uncompressed = peer.compute_public_key().unwrap();
        let compressed = SecretKey::from_bytes(&theirs)
            .unwrap()
            .public_key_compressed();
        assert_eq!(compressed[0], 2 + uncompressed.as_ref()[64] % 2);
        for point in [uncompressed.as_ref(), &compressed] {
            assert_eq!(key.agree(point).unwrap().as_bytes()[..], expected);
        }
    }
}

#[test]
fn a_scalar_must_be_nonzero_and_below_the_order() {
    // SEC 2, section 2.4.2.
    let mut order = hex("ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551");
    assert!(SecretKey::from_bytes(&[0; 32]).is_none());
    assert!(SecretKey::from_bytes(&order).is_none());
    order[31] -= 1;
    assert!(SecretKey::from_bytes(&order).is_some());
}

#[test]
fn a_bad_point_is_refused_alone() {
    let key = SecretKey::from_bytes(&[7; 32]).unwrap();
    let (short, long) = (key.public_key_compressed(), key.public_key_uncompressed());
    let tagged = |tag: u8, rest: &[u8]| [&[tag], rest].concat();
    let prime: [u8; 32] = hex("ffffffff00000001000000000000000000000000ffffffffffffffffffffffff");
    let (mut off_curve, mut one) = (long, [0; 32]);
    off_curve[64] ^= 1;
    one[31] = 1;

    let bad_points = [
        ("empty", vec![]),
        ("neutral element", vec![0]),
        ("off the curve", off_curve.to_vec()),
        ("x with no y", tagged(2, &one)),
        ("unreduced x", tagged(2, &prime)),
        ("compact form", tagged(5, &short[1..])),
        ("hybrid form", tagged(short[0] + 4, &long[1..])),
        ("truncated", long[..33].to_vec()),
        ("overlong", tagged(short[0], &long[1..])),
    ];
    let good = key.agree(&short).map(|secret| *secret.as_bytes());
    assert!(good.is_some());
    for (name, bad) in bad_points {
        for backend in Backend::ALL {
            let mut results = Vec::new();
            key.agree_batch(backend, &[&short, &bad, &long], |index, secret| {
                results.push((index, secret.map(|secret| *secret.as_bytes())));
            });
            assert_eq!(results, [(0, good), (1, None), (2, good)], "{name}");
        }
    }
}
