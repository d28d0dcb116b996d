//! Checking callers' access tokens.

use std::{
    sync::LazyLock,
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use aws_lc_rs::{
    encoding::AsDer,
    hmac,
    rand::SystemRandom,
    rsa::KeySize,
    signature::{self, EcdsaKeyPair, KeyPair, RsaKeyPair},
};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use corekeep_peers::{
    NfType, TokenError, TokenVerifier,
    limits::{MAX_TOKEN_KEYS, MAX_VERIFIED_TOKENS},
};
use serde_json::{Value, json};

use crate::{mock::millis, nrf::our_id};

const SCOPE: &str = "nausf-auth";
static RSA: LazyLock<RsaKeyPair> =
    LazyLock::new(|| RsaKeyPair::generate(KeySize::Rsa2048).unwrap());

fn pem(label: &str, der: &[u8]) -> String {
    format!(
        "-----BEGIN {label}-----\r\n{}\r\n-----END {label}-----\r\n",
        STANDARD.encode(der)
    )
}

fn rsa_pem() -> String {
    pem("PUBLIC KEY", RSA.public_key().as_der().unwrap().as_ref())
}

fn ec_pem(key: &EcdsaKeyPair) -> String {
    pem("PUBLIC KEY", key.public_key().as_der().unwrap().as_ref())
}

fn p256() -> EcdsaKeyPair {
    EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_FIXED_SIGNING).unwrap()
}

fn trusting(pem: &str) -> TokenVerifier {
    TokenVerifier::new(
        pem.as_bytes(),
        &[NfType::Ausf],
        &[our_id()],
        Some("the-nrf"),
    )
    .unwrap()
}

fn now() -> f64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs_f64()
}

/// Claims like free5GC's, with `changes` applied.
fn claims(changes: Value) -> Value {
    let mut claims =
        json!({ "iss": "", "sub": "amf", "aud": "", "scope": SCOPE, "exp": 4_000_000_000_u64 });
    claims
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    claims
}

fn bearer(header: Value, claims: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let signed = [&header, claims]
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    format!(
        "Bearer {signed}.{}",
        URL_SAFE_NO_PAD.encode(sign(signed.as_bytes()))
    )
}

fn by_rsa(padding: &'static dyn signature::RsaEncoding) -> impl FnOnce(&[u8]) -> Vec<u8> {
    move |message| {
        let mut signature = vec![0; RSA.public_modulus_len()];
        RSA.sign(padding, &SystemRandom::new(), message, &mut signature)
            .unwrap();
        signature
    }
}

fn by_ec(key: &EcdsaKeyPair) -> impl FnOnce(&[u8]) -> Vec<u8> {
    |message| {
        key.sign(&SystemRandom::new(), message)
            .unwrap()
            .as_ref()
            .to_vec()
    }
}

fn rs512(changes: Value) -> String {
    bearer(
        json!({ "alg": "RS512" }),
        &claims(changes),
        by_rsa(&signature::RSA_PKCS1_SHA512),
    )
}

fn es256(key: &EcdsaKeyPair, changes: Value) -> String {
    bearer(json!({ "alg": "ES256" }), &claims(changes), by_ec(key))
}

/// Checks twice, because the cache must agree with the first verdict.
fn check(verifier: &TokenVerifier, header: &str) -> Result<(), TokenError> {
    let verdict = verifier.verify(Some(header.as_bytes()), SCOPE);
    assert_eq!(verifier.verify(Some(header.as_bytes()), SCOPE), verdict);
    verdict
}

#[test]
fn every_listed_algorithm_is_accepted() {
    let (p256, p384) = (
        p256(),
        EcdsaKeyPair::generate(&signature::ECDSA_P384_SHA384_FIXED_SIGNING).unwrap(),
    );
    let verifier = trusting(&[ec_pem(&p256), rsa_pem(), ec_pem(&p384)].concat());
    let claims = claims(json!({}));
    for (name, padding) in [
        ("RS256", &signature::RSA_PKCS1_SHA256),
        ("RS384", &signature::RSA_PKCS1_SHA384),
        ("RS512", &signature::RSA_PKCS1_SHA512),
        ("PS256", &signature::RSA_PSS_SHA256),
        ("PS384", &signature::RSA_PSS_SHA384),
        ("PS512", &signature::RSA_PSS_SHA512),
    ] {
        assert_eq!(
            check(
                &verifier,
                &bearer(json!({ "alg": name }), &claims, by_rsa(padding))
            ),
            Ok(()),
            "{name}"
        );
    }
    for (name, key) in [("ES256", &p256), ("ES384", &p384)] {
        assert_eq!(
            check(
                &verifier,
                &bearer(json!({ "alg": name }), &claims, by_ec(key))
            ),
            Ok(()),
            "{name}"
        );
    }
}

#[test]
fn keys_come_from_certificates_and_pkcs1_too() {
    let certificate = |pkcs8: &[u8]| {
        let key = rcgen::KeyPair::try_from(pkcs8).unwrap();
        rcgen::CertificateParams::default()
            .self_signed(&key)
            .unwrap()
            .pem()
    };
    for pem in [
        certificate(RSA.as_der().unwrap().as_ref()),
        pem("RSA PUBLIC KEY", RSA.public_key().as_ref()),
    ] {
        assert_eq!(check(&trusting(&pem), &rs512(json!({}))), Ok(()));
    }
    let key = p256();
    let verifier = trusting(&certificate(key.to_pkcs8v1().unwrap().as_ref()));
    assert_eq!(check(&verifier, &es256(&key, json!({}))), Ok(()));
}

#[test]
fn claims_are_checked() {
    let verifier = trusting(&rsa_pem());
    for (changes, verdict) in [
        (json!({ "scope": "nudm-ueau nausf-auth" }), Ok(())),
        (json!({ "aud": "AUSF", "iss": "the-nrf" }), Ok(())),
        (json!({ "aud": ["other", our_id().to_string()] }), Ok(())),
        (
            json!({ "aud": null, "iss": null, "nbf": now() + 5.0 }),
            Ok(()),
        ),
        (json!({ "scope": "nudm-ueau" }), Err(TokenError::Scope)),
        (
            json!({ "scope": "nausf-auth2 nausf" }),
            Err(TokenError::Scope),
        ),
        (json!({ "scope": null }), Err(TokenError::Scope)),
        (json!({ "aud": "UDM" }), Err(TokenError::Audience)),
        (json!({ "aud": ["other", ""] }), Err(TokenError::Audience)),
        (json!({ "iss": "another-nrf" }), Err(TokenError::Issuer)),
        (json!({ "exp": now() - 1.0 }), Err(TokenError::Expired)),
        (json!({ "exp": -1 }), Err(TokenError::Expired)),
        (json!({ "exp": null }), Err(TokenError::Malformed)),
        (
            json!({ "nbf": now() + 600.0 }),
            Err(TokenError::NotYetValid),
        ),
        (
            json!({ "padding": "x".repeat(9000) }),
            Err(TokenError::TooLarge),
        ),
    ] {
        assert_eq!(
            check(&verifier, &rs512(changes.clone())),
            verdict,
            "{changes}"
        );
    }
}

#[test]
fn forgeries_are_refused() {
    let verifier = trusting(&[rsa_pem(), ec_pem(&p256())].concat());
    let claims = claims(json!({}));
    let with_public_key = |message: &[u8]| {
        hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, rsa_pem().as_bytes()),
            message,
        )
        .as_ref()
        .to_vec()
    };
    let sha512 = || by_rsa(&signature::RSA_PKCS1_SHA512);
    for (token, error) in [
        (
            bearer(json!({ "alg": "none" }), &claims, |_| Vec::new()),
            TokenError::Algorithm,
        ),
        (
            bearer(json!({ "alg": "HS256" }), &claims, with_public_key),
            TokenError::Algorithm,
        ),
        (
            bearer(json!({ "alg": "RS512" }), &claims, |_| Vec::new()),
            TokenError::Signature,
        ),
        (
            bearer(json!({ "alg": "ES256" }), &claims, |_| vec![0; 64]),
            TokenError::Signature,
        ),
        (
            bearer(json!({ "alg": "RS256" }), &claims, sha512()),
            TokenError::Signature,
        ),
        (
            bearer(json!({ "alg": "RS512", "crit": ["x"] }), &claims, sha512()),
            TokenError::Malformed,
        ),
        (es256(&p256(), json!({})), TokenError::Signature),
    ] {
        assert_eq!(check(&verifier, &token), Err(error), "{token}");
    }
}

#[test]
fn no_change_to_a_remembered_token_passes() {
    let key = p256();
    let (verifier, token) = (trusting(&ec_pem(&key)), es256(&key, json!({})));
    assert_eq!(check(&verifier, &token), Ok(()));
    assert_eq!(
        verifier.verify(Some(token.as_bytes()), "nudm-ueau"),
        Err(TokenError::Scope)
    );
    for index in "Bearer".len()..token.len() {
        assert!(check(&verifier, &token[..index]).is_err());
        for byte in [b'A', b'.', 0xff]
            .into_iter()
            .filter(|byte| *byte != token.as_bytes()[index])
        {
            let mut changed = token.clone().into_bytes();
            changed[index] = byte;
            assert!(
                verifier.verify(Some(&changed), SCOPE).is_err(),
                "byte {index}"
            );
        }
    }
}

#[test]
fn a_remembered_token_expires() {
    let key = p256();
    let (verifier, token) = (
        trusting(&ec_pem(&key)),
        es256(&key, json!({ "exp": now() + 1.0 })),
    );
    assert_eq!(check(&verifier, &token), Ok(()));
    std::thread::sleep(millis(1050));
    assert_eq!(check(&verifier, &token), Err(TokenError::Expired));
}

#[test]
fn more_tokens_than_are_remembered_all_pass() {
    let key = p256();
    let verifier = trusting(&ec_pem(&key));
    for serial in 0..MAX_VERIFIED_TOKENS + 50 {
        assert_eq!(
            check(&verifier, &es256(&key, json!({ "jti": serial }))),
            Ok(())
        );
    }
}

#[test]
fn new_keys_end_old_tokens_and_bad_keys_change_nothing() {
    let (verifier, token) = (trusting(&rsa_pem()), rs512(json!({})));
    let rsa_1024 = [
        &[0x30, 0x81, 0x89, 0x02, 0x81, 0x81, 0][..],
        &[0xff; 128],
        &[0x02, 3, 1, 0, 1],
    ]
    .concat();
    for (bad, cause) in [
        (String::new(), "no PEM public key"),
        (rsa_pem()[..100].to_owned(), "cut short"),
        (
            rsa_pem() + &pem("PRIVATE KEY", b"secret"),
            "block 2 is neither",
        ),
        (pem("CERTIFICATE", b"junk"), "not a valid X.509"),
        (pem("PUBLIC KEY", b"junk"), "not an RSA key"),
        (pem("RSA PUBLIC KEY", &rsa_1024), "2048 to 8192 bits"),
        (rsa_pem().repeat(MAX_TOKEN_KEYS + 1), "more than"),
    ] {
        let error = verifier
            .replace_keys(bad.as_bytes())
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(check(&verifier, &token), Ok(()));
    }
    verifier.replace_keys(ec_pem(&p256()).as_bytes()).unwrap();
    assert_eq!(check(&verifier, &token), Err(TokenError::Signature));
}

#[test]
fn refusals_follow_rfc_6750() {
    let verifier = trusting(&ec_pem(&p256()));
    assert_eq!(verifier.verify(None, SCOPE), Err(TokenError::Missing));
    assert_eq!(check(&verifier, "Basic YTpi"), Err(TokenError::Missing));
    for (error, status, challenge) in [
        (TokenError::Missing, 401, r#"Bearer realm="corekeep""#),
        (
            TokenError::Expired,
            401,
            r#"Bearer realm="corekeep", error="invalid_token""#,
        ),
        (
            TokenError::Scope,
            403,
            r#"Bearer realm="corekeep", error="insufficient_scope""#,
        ),
    ] {
        assert_eq!(error.status(), status);
        assert_eq!(error.www_authenticate(), challenge);
    }
}

#[test]
fn a_repeat_is_far_cheaper_than_a_signature() {
    let verifier = trusting(&rsa_pem());
    let tokens: Vec<_> = (0..20)
        .map(|serial| rs512(json!({ "jti": serial })))
        .collect();
    // The quickest run is the one that the scheduler left alone.
    let quickest = |repeats: u32| {
        let time = |token: &String| {
            let start = Instant::now();
            (0..repeats).for_each(|_| verifier.verify(Some(token.as_bytes()), SCOPE).unwrap());
            start.elapsed() / repeats
        };
        tokens.iter().map(time).min().unwrap()
    };
    let (first, repeat) = (quickest(1), quickest(1000));
    println!("first check {first:?}, repeat {repeat:?}");
    assert!(repeat * 5 < first);
}
