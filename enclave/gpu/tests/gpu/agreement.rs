//! A device agrees with aws-lc-rs and with the CPU path, SUCI by SUCI.

use corekeep_aka::{DeconcealError, HomeKey, Profile, Suci, Supi, deconceal_batch};
use corekeep_curves::Backend;
use corekeep_gpu::Gpu;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::reference;

const IMSI: &str = "0-001-01";
const MSIN: &[u8] = &[0x10, 0x32, 0x54, 0x76, 0x98];
const P256_ORDER: &str = "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551";
const P256_PRIME: &str = "ffffffff00000001000000000000000000000000ffffffffffffffffffffffff";

type Outcome = Result<Supi, DeconcealError>;
pub type Check = fn(&Gpu);

pub const CHECKS: [(&str, Check); 7] = [
    ("random_sucis_under_mixed_keys", |gpu| random(gpu, 1, 2000)),
    ("special_points_of_profile_a", special_points_a),
    ("special_points_and_scalars_of_profile_b", special_points_b),
    ("shared_secrets_with_leading_zeros", leading_zeros),
    ("all_lengths_of_text_and_batch", lengths),
    ("launches_overlap_on_many_threads", many_launches),
    ("sucis_that_need_no_curve", no_curve),
];

fn run(gpu: &Gpu, keys: &[HomeKey], sucis: &[Suci<'_>]) -> Vec<Outcome> {
    let mut outcomes = vec![None; sucis.len()];
    let mut each = |index: usize, supi| assert!(outcomes[index].replace(supi).is_none());
    gpu.deconceal(keys, sucis, &mut each).unwrap();
    outcomes.into_iter().map(Option::unwrap).collect()
}

pub fn parse(texts: &[String]) -> Vec<Suci<'_>> {
    texts
        .iter()
        .map(|text| Suci::parse(text).unwrap())
        .collect()
}

/// Gives the outcomes on which all three agree.
fn compare(gpu: &Gpu, keys: &[HomeKey], texts: &[String]) -> Vec<Outcome> {
    let sucis = parse(texts);
    let outcomes = run(gpu, keys, &sucis);
    deconceal_batch(keys, Backend::best(), &sucis, |index, on_cpu| {
        let key = keys
            .iter()
            .find(|key| Some(key.id()) == sucis[index].key_id());
        assert_eq!(outcomes[index], on_cpu, "{}", texts[index]);
        assert_eq!(
            on_cpu,
            reference::deconceal(key.unwrap(), &sucis[index]),
            "{}",
            texts[index]
        );
    });
    outcomes
}

fn count(outcomes: &[Outcome], error: Option<DeconcealError>) -> usize {
    outcomes
        .iter()
        .filter(|outcome| outcome.as_ref().err() == error.as_ref())
        .count()
}

pub fn keys(rng: &mut StdRng) -> Vec<HomeKey> {
    let ids = [
        (0, Profile::A),
        (7, Profile::B),
        (200, Profile::A),
        (255, Profile::B),
    ];
    ids.map(|(id, profile)| HomeKey::new(id, profile, &rng.random()).unwrap())
        .into()
}

fn genuine_point(rng: &mut StdRng, profile: Profile) -> Vec<u8> {
    let secret = reference::private_key(profile, &rng.random());
    secret.compute_public_key().unwrap().as_ref().into()
}

/// Mostly good, with points in every form. Random bytes are on the twist half of the time.
pub fn random_suci(rng: &mut StdRng, keys: &[HomeKey]) -> String {
    let key = &keys[rng.random_range(0..keys.len())];
    let mut point = match (key.profile(), rng.random_range(0..4)) {
        (Profile::A, _) => rng.random::<[u8; 32]>().into(),
        (Profile::B, 0) => genuine_point(rng, Profile::B),
        (Profile::B, _) => [&[rng.random_range(2..4)], &rng.random::<[u8; 32]>()[..]].concat(),
    };
    if point.len() == 65 && rng.random_ratio(1, 4) {
        point[rng.random_range(1..65)] ^= 1 << rng.random_range(0..8);
    }
    let info = if rng.random() {
        reference::compress(&point)
    } else {
        point.clone()
    };
    let msin = [(); 5].map(|()| rng.random_range(0..10u8) << 4 | rng.random_range(0..10u8));
    let plaintext = if rng.random_ratio(1, 16) {
        [0xaa; 5]
    } else {
        msin
    };
    let mut text = reference::conceal(key, IMSI, &point, &info, &plaintext);
    if rng.random_ratio(1, 8) {
        let at = text.len() - rng.random_range(1..=26);
        text.replace_range(at..=at, "0");
    }
    text
}

pub fn random(gpu: &Gpu, seed: u64, len: usize) {
    let mut rng = StdRng::seed_from_u64(seed);
    let keys = keys(&mut rng);
    let texts: Vec<_> = (0..len).map(|_| random_suci(&mut rng, &keys)).collect();
    let outcomes = compare(gpu, &keys, &texts);
    assert!(count(&outcomes, None) > len / 2);
    for error in [
        DeconcealError::BadPoint,
        DeconcealError::BadTag,
        DeconcealError::BadPlaintext,
    ] {
        assert!(count(&outcomes, Some(error)) > 0);
    }
}

/// The 32 big-endian bytes of `hex` plus a small `offset`.
fn near(hex: &str, offset: i128) -> [u8; 32] {
    let hex = format!("{hex:0>64}");
    let [high, low] = [&hex[..32], &hex[32..]].map(|half| u128::from_str_radix(half, 16).unwrap());
    let (low, wrapped) = low.overflowing_add_signed(offset);
    let high = high.wrapping_add_signed(i128::from(wrapped) * offset.signum());
    [high.to_be_bytes(), low.to_be_bytes()]
        .concat()
        .try_into()
        .unwrap()
}

/// Words that are all zeros or all ones, which run carries to their ends.
fn extreme(rng: &mut StdRng) -> [u8; 32] {
    let words =
        [(); 8].map(|()| [0, 1, u32::MAX - 1, u32::MAX][rng.random_range(0..4)].to_be_bytes());
    words.concat().try_into().unwrap()
}

fn special_points_a(gpu: &Gpu) {
    let mut rng = StdRng::seed_from_u64(2);
    // Zero, p, and the two points of order eight (RFC 7748, section 6.1).
    let centres = [
        "0",
        "7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed",
        "00b8495f16056286fdb1329ceb8d09da6ac49ff1fae35616aeb8413b7c7aebe0",
        "57119fd0dd4e22d8868e1c58c45c44045bef839c55b1d0b1248c50a3bc959c5f",
    ];
    let mut points: Vec<_> = (centres.iter())
        .flat_map(|centre| (-2..=18).map(|by| near(centre, by)))
        .collect();
    points.extend(points.clone().into_iter().map(|mut point| {
        point[0] ^= 0x80;
        point
    }));
    points.extend((0..100).map(|_| extreme(&mut rng)));
    points.iter_mut().for_each(|point| point.reverse());
    for secret in [[0; 32], [0xff; 32], rng.random()] {
        let keys = [HomeKey::new(1, Profile::A, &secret).unwrap()];
        let conceal = |point: &[u8; 32]| reference::conceal(&keys[0], IMSI, point, point, MSIN);
        let outcomes = compare(gpu, &keys, &points.iter().map(conceal).collect::<Vec<_>>());
        let low_order = count(&outcomes, Some(DeconcealError::BadPoint));
        assert!(low_order >= 14 && low_order + count(&outcomes, None) == points.len());
    }
}

fn special_points_b(gpu: &Gpu) {
    let mut rng = StdRng::seed_from_u64(3);
    let mut xs: Vec<_> = ["0", P256_PRIME]
        .iter()
        .flat_map(|centre| (-6..=6).map(|by| near(centre, by)))
        .collect();
    xs.extend((0..40).map(|_| extreme(&mut rng)));
    let mut points: Vec<_> = xs.iter().map(|x| [&[2], &x[..]].concat()).collect();
    let genuine = genuine_point(&mut rng, Profile::B);
    points.extend([0, 1, 5, 6, 7, 0x82].map(|form| [&[form], &genuine[1..33]].concat()));
    points.extend([[0; 32], near(P256_PRIME, 0)].map(|y| [&genuine[..33], &y].concat()));
    // The point with x = 0, also with an unreduced x, and the usual stand-in for infinity.
    let root = near(
        "66485c780e2f83d72433bd5d84a06bb6541c2af31dae871728bf856a174f93f4",
        0,
    );
    let pairs = [
        ([0; 32], root),
        (near(P256_PRIME, 0), root),
        ([0; 32], [0; 32]),
    ];
    points.extend(pairs.map(|(x, y)| [&[4], &x[..], &y].concat()));
    let half = "7fffffff800000007fffffffffffffffde737d56d38bcf4279dce5617e3192a8";
    let scalars = (1..=4).flat_map(|by| [near("0", by), near(P256_ORDER, -by), near(half, by - 2)]);
    let keys: Vec<_> = (0..)
        .zip(scalars)
        .map(|(id, secret)| HomeKey::new(id, Profile::B, &secret).unwrap())
        .collect();
    let texts: Vec<_> = (keys.iter())
        .flat_map(|key| {
            points
                .iter()
                .map(move |point| reference::conceal(key, IMSI, point, point, MSIN))
        })
        .collect();
    let outcomes = compare(gpu, &keys, &texts);
    let (good, bad) = (
        count(&outcomes, None),
        count(&outcomes, Some(DeconcealError::BadPoint)),
    );
    assert!(good > 100 && bad > 100 && good + bad == texts.len());
    assert!(outcomes[points.len() - 3].is_ok(), "x = 0 is on the curve");
}

fn leading_zeros(gpu: &Gpu) {
    let mut rng = StdRng::seed_from_u64(4);
    let (keys, mut texts) = (keys(&mut rng), Vec::new());
    for (key, end) in keys[..2].iter().flat_map(|key| [(key, 0), (key, 31)]) {
        let mut points = std::iter::repeat_with(|| genuine_point(&mut rng, key.profile()));
        let point = points
            .find(|point| reference::agree(key, point).unwrap()[end] == 0)
            .unwrap();
        texts.push(reference::conceal(key, IMSI, &point, &point, MSIN));
    }
    assert_eq!(count(&compare(gpu, &keys, &texts), None), 4);
}

fn lengths(gpu: &Gpu) {
    let mut rng = StdRng::seed_from_u64(5);
    let keys = keys(&mut rng);
    for key in &keys[..2] {
        let point = reference::compress(&genuine_point(&mut rng, key.profile()));
        let name = |len| (b'a'..=b'z').cycle().take(len).collect::<Vec<_>>();
        let conceal = |len| reference::conceal(key, "1-a.b", &point, &point, &name(len));
        let texts: Vec<_> = (1..=Supi::MAX_NAI_LEN).map(conceal).collect();
        let outcomes = compare(gpu, &keys, &texts);
        assert_eq!(count(&outcomes, None), Supi::MAX_NAI_LEN - "@a.b".len());
        let sucis = parse(&texts);
        for len in (0..=33).chain([63, 64, 65, 127, 128, 129]) {
            assert_eq!(run(gpu, &keys, &sucis[..len]), outcomes[..len]);
        }
    }
}

/// One long name makes every result wide, so that a few thousand SUCIs need three launches.
fn many_launches(gpu: &Gpu) {
    let mut rng = StdRng::seed_from_u64(6);
    let keys = &keys(&mut rng)[..1];
    let mut texts: Vec<_> = (0..100).map(|_| random_suci(&mut rng, keys)).collect();
    texts.push(reference::conceal(
        &keys[0],
        "1-a.b",
        &[9; 32],
        &[9; 32],
        &[b'n'; 249],
    ));
    let (expected, sucis) = (compare(gpu, keys, &texts), parse(&texts));
    std::thread::scope(|scope| {
        for repeats in [43].into_iter().chain([1; 20]) {
            let (expected, sucis) = (&expected, sucis.repeat(repeats));
            scope.spawn(move || {
                assert!(
                    run(gpu, keys, &sucis)
                        .chunks(101)
                        .all(|part| part == expected)
                )
            });
        }
    });
}

fn no_curve(gpu: &Gpu) {
    let keys = keys(&mut StdRng::seed_from_u64(7));
    let stranger = |id| {
        let key = HomeKey::new(id, Profile::A, &[1; 32]).unwrap();
        reference::conceal(&key, IMSI, &[9; 32], &[9; 32], MSIN)
    };
    let texts = [
        "suci-0-001-01-0-0-0-0123456789".into(),
        stranger(1),
        stranger(7),
    ];
    let expected = [
        Ok("imsi-001010123456789".parse().unwrap()),
        Err(DeconcealError::UnknownKeyId),
        Err(DeconcealError::WrongProfile),
    ];
    assert_eq!(run(gpu, &keys, &parse(&texts)), expected);
    assert_eq!(run(gpu, &[], &parse(&texts[1..2])), expected[1..2]);
}
