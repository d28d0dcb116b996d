use corekeep_aka::{
    ConcealError, DeconcealError as E, HomeKey, HomeKeyError, Plmn, Profile, Suci, Supi, conceal,
    deconceal, deconceal_batch,
};
use corekeep_curves::{Backend, x25519};
use proptest::prelude::*;

use crate::seeded;

fn keys() -> [HomeKey; 3] {
    [(27, Profile::A), (30, Profile::B), (255, Profile::A)]
        .map(|(id, profile)| HomeKey::new(id, profile, &[id / 2; 32]).unwrap())
}

fn home() -> Plmn {
    "001-01".parse().unwrap()
}

fn hide(supi: &Supi, key: Option<&HomeKey>, seed: u8) -> String {
    conceal(
        supi,
        &home(),
        "0",
        key.map(HomeKey::public_key).as_ref(),
        &[seed % 200 + 1; 32],
    )
    .unwrap()
}

#[test]
fn bad_sucis_fail_alone_in_a_mixed_batch() {
    let keys = keys();
    let stranger = HomeKey::new(27, Profile::A, &[9; 32]).unwrap();
    let nai = "nai-ann@a.org".parse().unwrap();
    let tail = "00".repeat(13);
    let bad = [
        (hide(&nai, Some(&stranger), 1), E::BadTag),
        (
            hide(&nai, Some(&keys[0]), 1).replace("-1-27-", "-1-28-"),
            E::UnknownKeyId,
        ),
        (
            hide(&nai, Some(&keys[0]), 1).replace("-1-27-", "-1-30-"),
            E::WrongProfile,
        ),
        (
            hide(&nai, Some(&keys[0]), 1).replace("1-a.org", "0-001-01"),
            E::BadPlaintext,
        ),
        (
            format!("suci-0-001-01-0-1-27-{}{tail}", "00".repeat(32)),
            E::BadPoint,
        ),
        (
            format!("suci-0-001-01-0-2-30-02{}{tail}", "ff".repeat(32)),
            E::BadPoint,
        ),
    ];

    let mut cases = Vec::new();
    for (n, seed) in (0..5 * x25519::BATCH).zip((0..=255).cycle()) {
        let supi = Supi::from_msin(&home(), &n.to_string()).unwrap();
        let key = keys.get(n % 7 % 4 * (n % 2));
        cases.push((hide(&supi, key, seed), Ok(supi)));
        cases.extend(
            bad.get(n % 31)
                .map(|(text, error)| (text.clone(), Err(*error))),
        );
    }
    let sucis: Vec<_> = cases
        .iter()
        .map(|(text, _)| Suci::parse(text).unwrap())
        .collect();

    for backend in Backend::ALL
        .into_iter()
        .filter(|backend| backend.is_available())
    {
        let mut results = vec![None; sucis.len()];
        deconceal_batch(&keys, backend, &sucis, |index, result| {
            assert!(results[index].replace(result).is_none())
        });
        for ((text, expected), result) in cases.iter().zip(&results) {
            assert_eq!(result.as_ref(), Some(expected), "{text}");
        }
    }
}

#[test]
fn bad_arguments_are_refused() {
    let supi = "imsi-999700000000001".parse().unwrap();
    assert_eq!(
        conceal(&supi, &home(), "0", None, &[1; 32]),
        Err(ConcealError::ForeignImsi)
    );
    assert_eq!(
        conceal(&supi, &home(), "", None, &[1; 32]),
        Err(ConcealError::RoutingIndicator)
    );
    assert_eq!(
        HomeKey::new(1, Profile::B, &[0; 32]).unwrap_err(),
        HomeKeyError::Scalar
    );
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_supi_comes_back(
        text in "imsi-00101[0-9]{1,10}|nai-(userid)?[a-z0é.-]{1,110}@[a-z]{1,5}(-[a-z1-9]{1,3}){0,3}\\.org",
        key in 0..4usize,
        seed: u8,
    ) {
        let (keys, supi) = (keys(), text.parse::<Supi>().unwrap());
        let suci = hide(&supi, keys.get(key), seed);
        prop_assert_eq!(deconceal(&keys, Backend::best(), &Suci::parse(&suci).unwrap()), Ok(supi));
    }
}
