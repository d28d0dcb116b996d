//! X25519 against RFC 7748, x25519-dalek and aws-lc-rs.

use aws_lc_rs::agreement::X25519;
use corekeep_curves::Engine;
use corekeep_curves::x25519::{BATCH, SecretKey};

use crate::common::{Secrets, collect, engines, hex, million, seeded};

type Bytes = [u8; 32];

#[test]
fn rfc_7748_section_5_2_vectors() {
    let vectors = [
        [
            "a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4",
            "e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c",
            "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552",
        ],
        [
            "4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d",
            "e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493",
            "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957",
        ],
    ];
    for [scalar, point, product] in vectors.map(|vector| vector.map(hex)) {
        for (name, engine) in engines() {
            assert_eq!(
                agree(&scalar, engine, &[point; 5]),
                [Some(product); 5],
                "{name}"
            );
        }
    }
}

#[test]
fn rfc_7748_section_5_2_thousand_iterations() {
    let expected = hex("684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51");
    for (name, engine) in engines() {
        for copies in [1, 2] {
            let (mut scalar, mut point) = (small(9), small(9));
            for _ in 0..1000 {
                let product = agree(&scalar, engine, &[point; 2][..copies])[0];
                (scalar, point) = (product.unwrap(), scalar);
            }
            assert_eq!(scalar, expected, "{name}, {copies} at a time");
        }
    }
}

#[test]
fn rfc_7748_section_6_1_exchange() {
    let [alice, alice_public, bob, bob_public, shared] = [
        "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a",
        "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a",
        "5dab087e624a8a4b79e17f8b83800ee66f3bb1292618b6fd1c2f8b27ff88e0eb",
        "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f",
        "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742",
    ]
    .map(hex);
    let (alice, bob) = (SecretKey::from_bytes(&alice), SecretKey::from_bytes(&bob));
    assert_eq!(alice.public_key(), alice_public);
    assert_eq!(bob.public_key(), bob_public);
    assert_eq!(alice.agree(&bob_public).unwrap().as_bytes(), &shared);
    assert_eq!(bob.agree(&alice_public).unwrap().as_bytes(), &shared);
}

/// About half of all strings are on the twist, and half have the top bit set.
#[test]
fn random_scalars_and_points() {
    let mut points = seeded("points");
    for scalar in seeded("scalars").take(200) {
        compare(&scalar, &points.by_ref().take(13).collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "takes two minutes"]
fn every_one_of_a_million_inputs() {
    million(&X25519, |point| point, agree);
}

#[test]
fn edge_points_with_edge_scalars() {
    let points = edge_points();
    for scalar in edge_scalars() {
        let expected = compare(&scalar, &points);
        let key = SecretKey::from_bytes(&scalar);
        for (point, expected) in points.iter().zip(expected) {
            let alone = key.agree(point).map(|secret| *secret.as_bytes());
            assert_eq!(alone, expected, "{point:02x?}");
        }
    }
}

#[test]
fn every_batch_length() {
    let scalar = seeded("lengths").next().unwrap();
    let mut points: Vec<_> = seeded("lengths").take(2 * BATCH + 5).collect();
    points[BATCH + 1] = small(1);
    let expected = compare(&scalar, &points);
    for (name, engine) in engines() {
        for length in 0..points.len() {
            let secrets = agree(&scalar, engine, &points[..length]);
            assert_eq!(secrets, expected[..length], "{name}, {length} points");
        }
    }
}

#[test]
fn a_low_order_point_is_refused_alone() {
    let scalar = seeded("neighbours").next().unwrap();
    for bad in low_order_points() {
        assert_eq!(compare(&scalar, &[bad; 5]), [None; 5]);
        for place in 0..9 {
            let mut points: Vec<_> = seeded("neighbours").take(9).collect();
            points[place] = bad;
            for (index, secret) in compare(&scalar, &points).iter().enumerate() {
                assert_eq!(secret.is_none(), index == place);
            }
        }
    }
}

#[test]
fn a_key_keeps_its_bytes_and_does_not_print_them() {
    let key = SecretKey::from_bytes(&[0xff; 32]);
    assert_eq!(*key.to_bytes(), [0xff; 32]);
    assert_eq!(format!("{key:?}"), "SecretKey { .. }");
    assert_eq!(
        format!("{:?}", key.agree(&small(9)).unwrap()),
        "SharedSecret { .. }"
    );
}

/// Checks every back end against x25519-dalek, and returns the agreed results.
fn compare(scalar: &Bytes, points: &[Bytes]) -> Vec<Option<Bytes>> {
    let products = points
        .iter()
        .map(|point| x25519_dalek::x25519(*scalar, *point));
    let expected: Vec<_> = products
        .map(|product| (product != [0; 32]).then_some(product))
        .collect();
    for (name, engine) in engines() {
        for (index, secret) in agree(scalar, engine, points).iter().enumerate() {
            let point = points[index];
            assert_eq!(
                *secret, expected[index],
                "{name}: {scalar:02x?} {point:02x?}"
            );
        }
    }
    expected
}

fn agree(scalar: &Bytes, engine: Engine, points: &[Bytes]) -> Secrets {
    let secrets =
        collect(|each| SecretKey::from_bytes(scalar).agree_batch_on(engine, points, each));
    assert_eq!(secrets.len(), points.len());
    secrets
}

/// Every encoding of a point whose order divides eight.
fn low_order_points() -> Vec<Bytes> {
    with_top_bit(vec![
        small(0),
        small(1),
        below_top(20),
        below_top(19),
        below_top(18),
        hex("e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800"),
        hex("5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157"),
    ])
}

/// Small values (2 is on the twist), all unreduced ones, and ones that fill limbs to the brim.
fn edge_points() -> Vec<Bytes> {
    let mut points: Vec<_> = (0..20).map(small).chain((1..40).map(below_top)).collect();
    for limb_tops in [&[42, 84, 127, 169, 212, 254][..], &[50, 101, 152, 203, 254]] {
        let mut all = [0; 32];
        for &bit in limb_tops {
            let mut single = [0; 32];
            single[bit / 8] = 1 << (bit % 8);
            all[bit / 8] |= single[bit / 8];
            points.extend([single, single.map(|b| !b), all, all.map(|b| !b)]);
        }
    }
    let mut points = with_top_bit(points);
    points.extend(low_order_points());
    points
}

fn edge_scalars() -> [Bytes; 5] {
    // 5ℓ − 1, for the base point's order ℓ: clamping leaves it alone, and it negates that point.
    let negation = hex("a023cdd083ef5bb82f10d62e59e15a6800000000000000000000000000000050");
    [[0; 32], [0xff; 32], [0x55; 32], [0xaa; 32], negation]
}

fn with_top_bit(mut points: Vec<Bytes>) -> Vec<Bytes> {
    for mut point in points.clone() {
        point[31] ^= 0x80;
        points.push(point);
    }
    points
}

fn small(value: u8) -> Bytes {
    let mut bytes = [0; 32];
    bytes[0] = value;
    bytes
}

/// 2²⁵⁵ − `distance`.
fn below_top(distance: u8) -> Bytes {
    let mut bytes = [0xff; 32];
    (bytes[0], bytes[31]) = (distance.wrapping_neg(), 0x7f);
    bytes
}
