//! P-256 against aws-lc-rs, and the encodings that it must refuse.

use std::cell::Cell;

use ::p256::elliptic_curve::ff::PrimeField;
use ::p256::elliptic_curve::sec1::ToSec1Point;
use ::p256::{ProjectivePoint, Scalar};
use aws_lc_rs::agreement::{self, ECDH_P256, PrivateKey, UnparsedPublicKey};
use corekeep_curves::Engine;
use corekeep_curves::p256::{BATCH, SecretKey};

use crate::common::{Secrets, aws_lc, collect, engines, hex, million, seeded};

const PRIME: &str = "ffffffff00000001000000000000000000000000ffffffffffffffffffffffff";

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
    let prime: [u8; 32] = hex(PRIME);
    let (mut off_curve, mut one) = (long, [0; 32]);
    off_curve[64] ^= 1;
    one[31] = 1;

    // (0, √b) and (x, 1) are points, but not when a coordinate has the prime added.
    let root_of_b = hex("66485c780e2f83d72433bd5d84a06bb6541c2af31dae871728bf856a174f93f4");
    let x_of_one = hex("09e78d4ef60d05f750f6636209092bc43cbdd6b47e11a9de20a9feb2a50bb96c");
    let prime_plus_one = hex("ffffffff00000001000000000000000000000001000000000000000000000000");
    for reduced in [[[0; 32], root_of_b], [x_of_one, one]] {
        assert!(key.agree(&tagged(4, &reduced.concat())).is_some());
    }

    let bad_points = [
        ("empty", vec![]),
        ("neutral element", vec![0]),
        ("off the curve", off_curve.to_vec()),
        ("x with no y", tagged(2, &one)),
        ("unreduced x", tagged(2, &prime)),
        ("compact form", tagged(5, &short[1..])),
        ("hybrid form", tagged(short[0] + 4, &long[1..])),
        (
            "unreduced x and its y",
            tagged(4, &[prime, root_of_b].concat()),
        ),
        (
            "unreduced y",
            tagged(4, &[x_of_one, prime_plus_one].concat()),
        ),
        ("truncated", long[..33].to_vec()),
        ("overlong", tagged(short[0], &long[1..])),
    ];
    let good = key.agree(&short).map(|secret| *secret.as_bytes());
    assert!(good.is_some());
    for (name, bad) in bad_points {
        assert!(key.agree(&bad).is_none(), "{name}");
        for (_, engine) in engines() {
            let secrets = agree(
                &[7; 32],
                engine,
                &[short.to_vec(), bad.clone(), long.to_vec()],
            );
            assert_eq!(secrets, [good, None, good], "{name}");
        }
    }
}

/// About half of all x have no y.
#[test]
fn random_scalars_and_points() {
    let mut points = seeded("points").map(compressed);
    for scalar in seeded("scalars").take(100) {
        compare(&scalar, &points.by_ref().take(19).collect::<Vec<_>>());
    }
}

#[test]
fn secrets_keep_their_leading_zeros() {
    let points: Vec<_> = seeded("zeros").map(compressed).take(2000).collect();
    let secrets = aws_lc(&ECDH_P256, &[3; 32], &points)
        .into_iter()
        .zip(points);
    let short = secrets.filter(|(secret, _)| matches!(secret, Some([0, ..])));
    let points: Vec<_> = short.map(|(_, point)| point).collect();
    assert!(points.len() > 1);
    compare(&[3; 32], &points);
}

/// The neighbours of 0, n/2, n/3 and n/4 are where a ladder meets equal or opposite points.
#[test]
fn edge_scalars_with_edge_points() {
    let points = edge_points();
    let valid = compare(&[5; 32], &points).into_iter().zip(points);
    let valid = valid.filter_map(|(secret, point)| secret.and(Some(point)));
    let valid: Vec<_> = valid.collect();
    assert!(valid[0][1..] == [0; 32] && valid.len() > 20);

    let two_to = |exponent| (0..exponent).fold(Scalar::ONE, |power, _| power + power);
    let fractions = [2u64, 3, 4].map(|d| Scalar::from(d).invert().unwrap());
    let centres = [Scalar::ZERO, two_to(128), two_to(255), two_to(256)];
    for centre in centres.into_iter().chain(fractions) {
        for offset in 0..9u64 {
            let scalar = centre + Scalar::from(offset) - Scalar::from(4u64);
            for scalar in [scalar, -scalar].into_iter().filter(|k| *k != Scalar::ZERO) {
                compare(&scalar.to_repr().into(), &valid[..9]);
            }
        }
    }
}

/// The result has x = 0, which is a secret like any other.
#[test]
fn a_secret_may_be_zero() {
    let zero = ::p256::PublicKey::from_sec1_bytes(&compressed([0; 32])).unwrap();
    let point = zero.to_projective() * Scalar::from_repr([9; 32].into()).unwrap().invert().unwrap();
    let point = point.to_sec1_point(true).as_bytes().to_vec();
    assert_eq!(compare(&[9; 32], &vec![point; 3]), [Some([0; 32]); 3]);
}

#[test]
fn batches_of_each_length() {
    // Good points in both encodings, and a bad one now and then.
    let points: Vec<_> = (seeded("lengths").map(mixed_points()).take(BATCH + 19)).collect();
    let expected = compare(&[0x5c; 32], &points);
    assert!(expected.contains(&None));
    for (name, engine) in engines() {
        for length in 0..points.len() {
            let secrets = agree(&[0x5c; 32], engine, &points[..length]);
            assert_eq!(secrets, expected[..length], "{name}, {length} points");
        }
    }
}

#[test]
#[ignore = "takes three minutes"]
fn every_one_of_a_million_inputs() {
    million(&ECDH_P256, mixed_points(), agree);
}

#[test]
fn a_key_does_not_print_its_bytes() {
    let key = SecretKey::from_bytes(&[1; 32]).unwrap();
    assert_eq!(format!("{key:?}"), "SecretKey { .. }");
}

/// Checks every engine against aws-lc-rs, and returns the agreed results.
fn compare(scalar: &[u8; 32], points: &[Vec<u8>]) -> Secrets {
    let expected = aws_lc(&ECDH_P256, scalar, points);
    for (name, engine) in engines() {
        let secrets = agree(scalar, engine, points);
        assert_eq!(secrets, expected, "{name}: {scalar:02x?}");
    }
    expected
}

fn agree(scalar: &[u8; 32], engine: Engine, points: &[Vec<u8>]) -> Secrets {
    let key = SecretKey::from_bytes(scalar).unwrap();
    let points: Vec<_> = points.iter().map(Vec::as_slice).collect();
    collect(|each| key.agree_batch_on(engine, &points, each))
}

fn compressed(x: [u8; 32]) -> Vec<u8> {
    [&[2 + x[0] % 2][..], &x].concat()
}

/// Walks over the curve in long strides. One point in eight is uncompressed, and one in eight is
/// just the random bytes, of which half are no point.
fn mixed_points() -> impl Fn([u8; 32]) -> Vec<u8> {
    let stride = ProjectivePoint::GENERATOR * Scalar::from_repr([0x3d; 32].into()).unwrap();
    let point = Cell::new(stride);
    move |random| {
        point.set(point.get() + point.get() + stride);
        match random[31] % 8 {
            0 => compressed(random),
            form => point.get().to_sec1_point(form > 1).as_bytes().to_vec(),
        }
    }
}

/// Small and large x, and ones that fill the limbs of each back end to the brim.
fn edge_points() -> Vec<Vec<u8>> {
    let mut xs = Vec::new();
    for mut x in [[0; 32], hex(PRIME)] {
        for last in 0..12 {
            x[31] = if x[0] == 0 { last } else { !last };
            xs.push(x);
        }
    }
    for width in [44, 52, 64] {
        let mut all = [0; 32];
        for bit in (width - 1..256).step_by(width) {
            let mut single = [0u8; 32];
            single[31 - bit / 8] = 1 << (bit % 8);
            all[31 - bit / 8] |= single[31 - bit / 8];
            let inverse = |x: [u8; 32]| std::array::from_fn(|i| !x[i] >> u8::from(i == 0));
            xs.extend([single, inverse(single), all, inverse(all)]);
        }
    }
    xs.into_iter().map(compressed).collect()
}
