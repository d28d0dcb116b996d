//! Access tokens: as a header, as claims that the NRF has signed, and the NRF's key file.

use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use corekeep_peers::{NfType, TokenVerifier};

const SCOPE: &str = "nausf-auth";
const CLAIMS: &str = r#"{"iss":"","sub":"amf","aud":["AUSF"],"scope":"nausf-auth","exp":4e9}"#;

static NRF: LazyLock<EcdsaKeyPair> =
    LazyLock::new(|| EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap());
static VERIFIER: LazyLock<TokenVerifier> =
    LazyLock::new(|| TokenVerifier::new(&pem(), &[NfType::Ausf], &[], Some("nrf")).unwrap());

fn pem() -> Vec<u8> {
    let body = STANDARD.encode(NRF.public_key().as_der().unwrap().as_ref());
    format!("-----BEGIN PUBLIC KEY-----\n{body}\n-----END PUBLIC KEY-----\n").into()
}

fn header(claims: &[u8]) -> Vec<u8> {
    let text = [br#"{"alg":"ES256"}"#, claims]
        .map(|part| URL_SAFE_NO_PAD.encode(part))
        .join(".");
    let signature = NRF.sign(&SystemRandom::new(), text.as_bytes()).unwrap();
    format!("Bearer {text}.{}", URL_SAFE_NO_PAD.encode(signature)).into()
}

pub fn run(input: &[u8]) {
    // Every run has a new key, so no input holds a token that it signed.
    assert!(VERIFIER.verify(Some(input), SCOPE).is_err());
    if input.starts_with(b"{") {
        let _ = VERIFIER.verify(Some(&header(input)), SCOPE);
    }
    let _ = TokenVerifier::new(input, &[NfType::Ausf], &[], None);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut token = header(CLAIMS.as_bytes());
    VERIFIER.verify(Some(&token), SCOPE).unwrap();
    let signature = token.len() - 40;
    token[signature..][..8].fill(b'A');
    vec![token, CLAIMS.into(), pem()]
}
