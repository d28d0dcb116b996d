//! SUCIs that aws-lc-rs conceals, with none of our code, must open on each back end.

use aws_lc_rs::agreement::{ECDH_P256, PrivateKey, UnparsedPublicKey, X25519, agree};
use aws_lc_rs::cipher::{AES_128, EncryptingKey, EncryptionContext, UnboundCipherKey};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use corekeep_aka::{DeconcealError, HomeKey, Profile, Suci, deconceal_batch};
use corekeep_curves::Backend;

const PROFILES: [Profile; 4] = [Profile::A, Profile::B, Profile::B, Profile::A];

#[test]
fn a_thousand_sucis() {
    round(0);
}

#[test]
#[ignore = "takes two minutes"]
fn every_one_of_a_million_sucis() {
    (1..=1000).for_each(round);
}

/// A thousand SUCIs under four fresh keys. One in sixteen has a damaged tag.
fn round(seed: u32) {
    let (mut keys, mut publics) = (Vec::new(), Vec::new());
    for (id, profile) in (0..).zip(PROFILES) {
        let secret = sha256(format!("key {seed} {id}").as_bytes());
        keys.push(HomeKey::new(id, profile, &secret).unwrap());
        publics.push(private(profile, &secret).compute_public_key().unwrap());
    }

    let case = |n| {
        let random = sha256(format!("SUCI {seed} {n}").as_bytes());
        let (id, damaged) = (usize::from(random[0] % 4), random[1] < 16);
        let (home, supi, plaintext) = if random[2] < 224 {
            let digits = random[3..13].iter().map(|byte| byte % 10);
            let digits: Vec<_> = digits.collect();
            let text: String = digits.iter().map(u8::to_string).collect();
            let bcd = digits.chunks(2).map(|pair| pair[1] << 4 | pair[0]);
            ("0-001-01", format!("imsi-00101{text}"), bcd.collect())
        } else {
            let user = "u".repeat(1 + usize::from(random[3] % 200));
            ("1-a.org", format!("nai-{user}@a.org"), user.into_bytes())
        };
        let mut output = conceal(PROFILES[id], publics[id].as_ref(), &random, plaintext);
        *output.last_mut().unwrap() ^= u8::from(damaged);
        let (scheme, hex) = (PROFILES[id].scheme_id(), base16ct::HexDisplay(&output));
        let text = match n % 2 {
            0 => format!("suci-{home}-0-{scheme}-{id}-{hex:x}"),
            _ => format!("suci-{home}-0-{scheme}-{id}-{hex:X}"),
        };
        (
            text,
            (!damaged).then_some(supi).ok_or(DeconcealError::BadTag),
        )
    };
    let (texts, expected): (Vec<_>, Vec<_>) = (0..1000).map(case).unzip();
    let sucis: Vec<_> = texts.iter().map(|t| Suci::parse(t).unwrap()).collect();

    for backend in Backend::ALL.into_iter().filter(|b| b.is_available()) {
        let mut calls = 0;
        deconceal_batch(&keys, backend, &sucis, |index, supi| {
            let supi = supi.map(|supi| supi.to_string());
            assert_eq!(supi, expected[index], "{backend}: {}", texts[index]);
            calls += 1;
        });
        assert_eq!(calls, sucis.len());
    }
}

/// TS 33.501 C.3.2.
fn conceal(profile: Profile, public: &[u8], secret: &[u8; 32], mut text: Vec<u8>) -> Vec<u8> {
    let key = private(profile, secret);
    let ephemeral = match key.compute_public_key().unwrap().as_ref() {
        [4, point @ ..] if profile == Profile::B => [&[2 + point[63] % 2], &point[..32]].concat(),
        point => point.to_vec(),
    };
    let public = UnparsedPublicKey::new(key.algorithm(), public);
    let shared = agree(&key, public, (), |shared| Ok(shared.to_vec())).unwrap();
    let [cipher, mac] = [1, 2].map(|n| sha256(&[&shared[..], &[0, 0, 0, n], &ephemeral].concat()));

    let aes = EncryptingKey::ctr(UnboundCipherKey::new(&AES_128, &cipher[..16]).unwrap()).unwrap();
    let counter = EncryptionContext::Iv128(cipher[16..].try_into().unwrap());
    aes.less_safe_encrypt(&mut text, counter).unwrap();
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &mac), &text);
    [&ephemeral[..], &text, &tag.as_ref()[..8]].concat()
}

fn private(profile: Profile, secret: &[u8; 32]) -> PrivateKey {
    let curve = match profile {
        Profile::A => &X25519,
        Profile::B => &ECDH_P256,
    };
    PrivateKey::from_private_key(curve, secret).unwrap()
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest(&SHA256, bytes).as_ref().try_into().unwrap()
}
