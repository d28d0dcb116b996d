//! ECIES on aws-lc-rs, which shares no code with the CPU path or the kernel.

use aws_lc_rs::agreement::{self, ECDH_P256, PrivateKey, UnparsedPublicKey, X25519};
use aws_lc_rs::cipher::{AES_128, EncryptingKey, EncryptionContext, UnboundCipherKey};
use aws_lc_rs::{digest, hmac};
use base16ct::lower::{decode_vec, encode_string};
use corekeep_aka::{DeconcealError, HomeKey, Profile, Suci, Supi};

pub fn private_key(profile: Profile, secret: &[u8; 32]) -> PrivateKey {
    let curve = if profile == Profile::A {
        &X25519
    } else {
        &ECDH_P256
    };
    PrivateKey::from_private_key(curve, secret).unwrap()
}

pub fn agree(key: &HomeKey, point: &[u8]) -> Option<Vec<u8>> {
    let key = private_key(key.profile(), &key.secret_bytes());
    let point = UnparsedPublicKey::new(key.algorithm(), point);
    agreement::agree(&key, point, (), |shared| Ok(shared.to_vec())).ok()
}

pub fn compress(point: &[u8]) -> Vec<u8> {
    match point {
        [4, .., last] if point.len() == 65 => [&[2 | last & 1], &point[1..33]].concat(),
        _ => point.into(),
    }
}

fn derive(shared: &[u8], counter: u32, info: &[u8]) -> digest::Digest {
    digest::digest(
        &digest::SHA256,
        &[shared, &counter.to_be_bytes(), info].concat(),
    )
}

fn crypt(shared: &[u8], info: &[u8], text: &[u8]) -> Vec<u8> {
    let (keys, mut text) = (derive(shared, 1, info), text.to_vec());
    let (key, counter) = keys.as_ref().split_at(16);
    let cipher = EncryptingKey::ctr(UnboundCipherKey::new(&AES_128, key).unwrap()).unwrap();
    let context = EncryptionContext::Iv128(counter.try_into().unwrap());
    cipher.less_safe_encrypt(&mut text, context).unwrap();
    text
}

fn tag(shared: &[u8], info: &[u8], ciphertext: &[u8]) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, derive(shared, 2, info).as_ref());
    hmac::sign(&key, ciphertext).as_ref()[..8].into()
}

/// A SUCI with any point, which has a right tag if the point is usable. `info` enters the KDF.
pub fn conceal(key: &HomeKey, home: &str, point: &[u8], info: &[u8], plaintext: &[u8]) -> String {
    // Whoever let a low-order point through would find this tag right.
    let shared = agree(key, point).unwrap_or(vec![0; 32]);
    let text = crypt(&shared, info, plaintext);
    let output = encode_string(&[point, &text, &tag(&shared, info, &text)].concat());
    format!(
        "suci-{home}-0-{}-{}-{output}",
        key.profile().scheme_id(),
        key.id()
    )
}

pub fn deconceal(key: &HomeKey, suci: &Suci<'_>) -> Result<Supi, DeconcealError> {
    let [point, text, given] = suci
        .scheme_output()
        .unwrap()
        .map(|hex| decode_vec(hex).unwrap());
    let shared = agree(key, &point).ok_or(DeconcealError::BadPoint)?;
    let info = [compress(&point), point]
        .into_iter()
        .find(|info| tag(&shared, info, &text) == given);
    suci.supi_from(&crypt(&shared, &info.ok_or(DeconcealError::BadTag)?, &text))
}
