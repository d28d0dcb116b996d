//! The test values of 3GPP and the IETF.

use corekeep_aka::algorithm::Key;
use corekeep_aka::eap::MasterKey;
use corekeep_aka::vectors::ck_ik_prime;
use corekeep_aka::{
    Credentials, HomeKey, HomePublicKey, Milenage, Plmn, Profile, Sqn, Suci, Supi, Tuak,
    TuakParams, conceal, deconceal,
};
use corekeep_curves::{Backend, p256, x25519};
use ctr::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::hex;

type Check = fn(&Value);

pub const SECTIONS: [(&str, Check); 5] = [
    ("milenage", milenage),
    ("tuak", tuak),
    ("keccak_f1600", keccak),
    ("suci", suci),
    ("eap_aka_prime", eap_aka_prime),
];

fn milenage(set: &Value) {
    let keys = Milenage::from_op(&array(set, "k"), &array(set, "op"));
    assert_eq!(keys, Milenage::new(&array(set, "k"), &array(set, "opc")));
    let (credentials, rand) = (Credentials::Milenage(keys), array(set, "rand"));
    let (sqn, amf) = (Sqn::from_bytes(array(set, "sqn")), array(set, "amf"));
    expect(set, "f1", &credentials.functions(&rand).f1(sqn, amf));
    expect(
        set,
        "f1star",
        &credentials.functions(&rand).f1_star(sqn, amf),
    );
    f2_to_f5_star(set, &credentials);
}

fn tuak(set: &Value) {
    let bits = |name| u16::try_from(8 * bytes(set, name).len()).unwrap();
    let iterations = set["keccak_iterations"]
        .as_u64()
        .unwrap()
        .try_into()
        .unwrap();
    let params = TuakParams::new(bits("f2"), bits("f3"), bits("f4"), iterations).unwrap();
    assert_eq!(TuakParams::from_bytes(params.to_bytes()), Ok(params));
    let keys = Tuak::from_top(&bytes(set, "k"), &array(set, "top"), params).unwrap();
    expect(set, "topc", keys.topc());
    match bits("f1") {
        64 => tuak_macs::<8>(set, &keys),
        128 => tuak_macs::<16>(set, &keys),
        _ => tuak_macs::<32>(set, &keys),
    }
    f2_to_f5_star(set, &Credentials::Tuak(keys));
}

fn tuak_macs<const N: usize>(set: &Value, keys: &Tuak) {
    let (rand, sqn, amf) = (
        array(set, "rand"),
        Sqn::from_bytes(array(set, "sqn")),
        array(set, "amf"),
    );
    expect(set, "f1", &keys.f1::<N>(&rand, sqn, amf));
    expect(set, "f1star", &keys.f1_star::<N>(&rand, sqn, amf));
}

fn f2_to_f5_star(set: &Value, credentials: &Credentials) {
    let rand = array(set, "rand");
    let functions = credentials.functions(&rand);
    let outputs = functions.f2345();
    expect(set, "f2", outputs.res.as_bytes());
    expect(set, "f3", outputs.ck.as_bytes());
    expect(set, "f4", outputs.ik.as_bytes());
    expect(set, "f5", outputs.ak.as_bytes());
    expect(set, "f5star", functions.f5_star().as_bytes());
}

fn keccak(set: &Value) {
    let input = bytes(set, "in");
    let mut state = std::array::from_fn(|lane| u64::from_le_bytes(input.as_chunks().0[lane]));
    keccak::Keccak::new().with_f1600(|f1600| f1600(&mut state));
    expect(set, "out", state.map(u64::to_le_bytes).as_flattened());
}

fn suci(set: &Value) {
    let supi: Supi = text(set, "supi").parse().unwrap();
    let (home, head) = match supi.nai() {
        Some((user, realm)) => {
            assert_eq!(user, text(set, "username"));
            expect(set, "plaintext", user.as_bytes());
            ("001-01".parse().unwrap(), format!("suci-1-{realm}-678"))
        }
        None => {
            let home = Plmn::new(text(set, "mcc"), text(set, "mnc")).unwrap();
            assert_eq!(home.msin(&supi), Some(text(set, "msin")));
            (home, format!("suci-0-{home}-678"))
        }
    };
    let opens = |keys: &[HomeKey], suci: &str| {
        for backend in Backend::ALL
            .into_iter()
            .filter(|backend| backend.is_available())
        {
            assert_eq!(
                deconceal(keys, backend, &Suci::parse(suci).unwrap()).as_ref(),
                Ok(&supi)
            );
        }
    };

    let output = text(set, "scheme_output");
    let Ok(profile) = text(set, "profile").parse::<Profile>() else {
        // The text of a SUCI has the digits that NAS carries with their nibbles swapped.
        let unswapped = || {
            hex(&bytes(set, "scheme_output")
                .iter()
                .map(|byte| byte.rotate_left(4))
                .collect::<Vec<_>>())
        };
        let clear = if supi.nai().is_some() {
            output.into()
        } else {
            unswapped().replace('f', "")
        };
        return opens(&[], &format!("{head}-0-0-{clear}"));
    };

    let keys = [HomeKey::new(27, profile, &array(set, "hn_private")).unwrap()];
    let public = keys[0].public_key();
    expect(set, "hn_public", public.as_bytes());
    if let Some(point) = keys[0].public_key_uncompressed() {
        expect(set, "hn_public_uncompressed", &point);
        assert_eq!(HomePublicKey::new(27, profile, &point), Ok(public));
    }

    let head = format!("{head}-{}-27", profile.scheme_id());
    let tail = [text(set, "ciphertext"), text(set, "mac")].concat();
    let suci = format!("{head}-{}{tail}", text(set, "eph_public"));
    assert_eq!(
        conceal(
            &supi,
            &home,
            "678",
            Some(&public),
            &array(set, "eph_private")
        )
        .unwrap(),
        suci
    );
    opens(&keys, &suci);
    opens(&keys, &format!("{head}-{output}"));
    if let Some(point) = set["eph_public_uncompressed"].as_str() {
        opens(&keys, &format!("{head}-{point}{tail}"));
    }
    ecies_steps(set, profile);
}

/// The library shows only the two ends of ECIES, so the values between them are checked here.
fn ecies_steps(set: &Value, profile: Profile) {
    let secret = array(set, "hn_private");
    let shared = match profile {
        Profile::A => x25519::SecretKey::from_bytes(&secret).agree(&array(set, "eph_public")),
        Profile::B => p256::SecretKey::from_bytes(&secret)
            .unwrap()
            .agree(&bytes(set, "eph_public")),
    };
    expect(set, "shared", shared.unwrap().as_bytes());

    let block = |counter| {
        Sha256::digest(
            [
                bytes(set, "shared"),
                vec![0, 0, 0, counter],
                bytes(set, "eph_public"),
            ]
            .concat(),
        )
    };
    let icb = if set["icb"].is_null() {
        "icb_computed"
    } else {
        "icb"
    };
    expect(set, "enc_key", &block(1)[..16]);
    expect(set, icb, &block(1)[16..]);
    expect(set, "mac_key", &block(2));

    let mut text = bytes(set, "plaintext");
    ctr::Ctr32BE::<aes::Aes128>::new(
        &array::<16>(set, "enc_key").into(),
        &array::<16>(set, icb).into(),
    )
    .apply_keystream(&mut text);
    expect(set, "ciphertext", &text);
    let mac = Hmac::<Sha256>::new_from_slice(&block(2))
        .unwrap()
        .chain_update(&text);
    expect(set, "mac", &mac.finalize().into_bytes()[..8]);
}

fn eap_aka_prime(set: &Value) {
    let [ck, ik] = ["ck", "ik"].map(|name| Key::from_bytes(&bytes(set, name)).unwrap());
    let (ck_prime, ik_prime) = ck_ik_prime(
        &ck,
        &ik,
        text(set, "network_name").as_bytes(),
        &array(set, "autn"),
    );
    expect(set, "ck_prime", ck_prime.as_bytes());
    expect(set, "ik_prime", ik_prime.as_bytes());

    let master = MasterKey::derive(&ck_prime, &ik_prime, text(set, "identity").as_bytes());
    let parts = ["k_encr", "k_aut", "k_re", "msk", "emsk"].map(|name| text(set, name));
    assert_eq!(hex(master.as_bytes()), parts.concat());
    expect(set, "k_aut", master.k_aut().as_bytes());
    assert_eq!(master.kausf().as_bytes(), &bytes(set, "emsk")[..32]);
}

#[track_caller]
fn expect(set: &Value, name: &str, actual: &[u8]) {
    assert_eq!(hex(actual), text(set, name), "{name} of {}", set["spec"]);
}

fn text<'a>(set: &'a Value, name: &str) -> &'a str {
    set[name]
        .as_str()
        .unwrap_or_else(|| panic!("{} has no {name}", set["spec"]))
}

fn bytes(set: &Value, name: &str) -> Vec<u8> {
    base16ct::lower::decode_vec(text(set, name)).unwrap()
}

fn array<const N: usize>(set: &Value, name: &str) -> [u8; N] {
    bytes(set, name).try_into().unwrap()
}
