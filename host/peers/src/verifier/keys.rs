//! The NRFs' public keys, parsed once for each algorithm that they can serve.

use aws_lc_rs::{
    encoding::AsDer,
    rsa,
    signature::{self, ParsedPublicKey, VerificationAlgorithm},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use rustls::RootCertStore;

use super::TokenError;
use crate::{
    ConfigError,
    limits::{MAX_PEM_BYTES, MAX_TOKEN_KEYS},
};

/// The accepted values of `alg` (RFC 7518 §3.1). All are asymmetric, so a token cannot choose to
/// have a public key used as a shared secret.
static ALGORITHMS: [(&str, &dyn VerificationAlgorithm); 8] = [
    ("RS256", &signature::RSA_PKCS1_2048_8192_SHA256),
    ("RS384", &signature::RSA_PKCS1_2048_8192_SHA384),
    ("RS512", &signature::RSA_PKCS1_2048_8192_SHA512),
    ("PS256", &signature::RSA_PSS_2048_8192_SHA256),
    ("PS384", &signature::RSA_PSS_2048_8192_SHA384),
    ("PS512", &signature::RSA_PSS_2048_8192_SHA512),
    ("ES256", &signature::ECDSA_P256_SHA256_FIXED),
    ("ES384", &signature::ECDSA_P384_SHA384_FIXED),
];

pub(super) struct Keys(Vec<(&'static str, ParsedPublicKey)>);

impl Keys {
    pub fn from_pem(pem: &[u8]) -> Result<Self, ConfigError> {
        Self::parse(pem)
            .map_err(|why| ConfigError::new(format!("cannot use the NRF's token keys: {why}")))
    }

    pub fn verify(
        &self,
        algorithm: &str,
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), TokenError> {
        if ALGORITHMS.iter().all(|(name, _)| *name != algorithm) {
            return Err(TokenError::Algorithm);
        }
        let signed = self
            .0
            .iter()
            .any(|(name, key)| *name == algorithm && key.verify_sig(message, signature).is_ok());
        if signed {
            Ok(())
        } else {
            Err(TokenError::Signature)
        }
    }

    fn parse(pem: &[u8]) -> Result<Self, String> {
        if pem.len() > MAX_PEM_BYTES {
            return Err(format!("they are larger than {MAX_PEM_BYTES} bytes"));
        }
        let mut keys = Vec::new();
        for (block, number) in String::from_utf8_lossy(pem)
            .split("-----BEGIN ")
            .skip(1)
            .zip(1..)
        {
            if number > MAX_TOKEN_KEYS {
                return Err(format!("there are more than {MAX_TOKEN_KEYS}"));
            }
            let der = public_key(block).map_err(|why| format!("PEM block {number} {why}"))?;
            let before = keys.len();
            if !is_rsa_of_unusable_size(&der) {
                keys.extend(ALGORITHMS.iter().filter_map(|(name, algorithm)| {
                    Some((*name, ParsedPublicKey::new(*algorithm, &der).ok()?))
                }));
            }
            if keys.len() == before {
                return Err(format!(
                    "PEM block {number} is not an RSA key of 2048 to 8192 bits, a P-256 key or a P-384 key"
                ));
            }
        }
        if keys.is_empty() {
            return Err("there is no PEM public key or certificate".into());
        }
        Ok(Self(keys))
    }
}

/// The DER of the key in what follows a PEM block's `-----BEGIN `.
fn public_key(block: &str) -> Result<Vec<u8>, &'static str> {
    const DAMAGED: &str = "is damaged or cut short";
    let (label, rest) = block.split_once("-----").ok_or(DAMAGED)?;
    let der = || {
        let (base64, _) = rest.split_once("-----END ").ok_or(DAMAGED)?;
        STANDARD
            .decode(base64.split_ascii_whitespace().collect::<String>())
            .map_err(|_| DAMAGED)
    };
    match label {
        "PUBLIC KEY" | "RSA PUBLIC KEY" => der(),
        "CERTIFICATE" => certificate_key(der()?).ok_or("is not a valid X.509 certificate"),
        _ => Err("is neither a public key nor a certificate"),
    }
}

/// A certificate's SubjectPublicKeyInfo. Read as a trust anchor, version 1 is accepted too.
fn certificate_key(certificate: Vec<u8>) -> Option<Vec<u8>> {
    let mut store = RootCertStore::empty();
    store.add(certificate.into()).ok()?;
    // An anchor keeps the contents without the tag and length of their SEQUENCE.
    let contents = &*store.roots.first()?.subject_public_key_info;
    let header = match u16::try_from(contents.len()).ok()?.to_be_bytes() {
        [0, low @ ..0x80] => vec![0x30, low],
        [0, low] => vec![0x30, 0x81, low],
        [high, low] => vec![0x30, 0x82, high, low],
    };
    Some([&header, contents].concat())
}

/// Such a key parses, and then fails every signature. Only the encrypting type checks the size.
fn is_rsa_of_unusable_size(der: &[u8]) -> bool {
    rsa::PublicKey::from_der(der)
        .ok()
        .and_then(|key| key.as_der().ok())
        .is_some_and(|info| rsa::PublicEncryptingKey::from_der(info.as_ref()).is_err())
}
