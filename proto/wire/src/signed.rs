//! The owner's signatures.
//!
//! Format 1 is `format (1) ‖ Ed25519 signature (64) ‖ message`. What is signed is the SHA-256 of the
//! message's domain and the message, so one kind of statement never passes as another.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::codec;
use crate::seal::Secret;

/// The format that this release writes.
pub const FORMAT: u8 = 1;

/// Something that the owner signs.
pub trait Statement {
    /// Tells this kind of statement from every other.
    const DOMAIN: &'static str;
}

/// Why a signed statement was not accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    /// A later release wrote it.
    #[error("it has format {0}, and this release reads format {FORMAT}")]
    Format(u8),
    /// It cannot be read.
    #[error("it is malformed")]
    Malformed,
    /// The signature is not this owner's.
    #[error("it was altered, or signed by another owner")]
    Stranger,
}

/// The owner's signing key.
pub struct OwnerSigner(SigningKey);

impl OwnerSigner {
    /// The key with this seed.
    pub fn new(seed: &Secret) -> Self {
        Self(SigningKey::from_bytes(seed.as_bytes()))
    }

    /// The public half, which enclaves pin.
    pub fn id(&self) -> OwnerId {
        OwnerId(self.0.verifying_key().to_bytes())
    }

    /// Encodes and signs a statement.
    pub fn sign<T: Statement + Serialize>(&self, statement: &T) -> Vec<u8> {
        let message = codec::encode(statement);
        let signature = self.0.sign(&digest(T::DOMAIN, &message));
        [&[FORMAT][..], &signature.to_bytes(), &message].concat()
    }
}

/// An owner's public key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnerId(pub [u8; 32]);

impl OwnerId {
    /// Checks the signature, and only then decodes the statement.
    pub fn verify<'a, T>(&self, signed: &'a [u8]) -> Result<T, SignatureError>
    where
        T: Statement + Deserialize<'a>,
    {
        let (signature, message) = split(signed)?;
        VerifyingKey::from_bytes(&self.0)
            .and_then(|key| key.verify_strict(&digest(T::DOMAIN, message), &signature))
            .map_err(|_| SignatureError::Stranger)?;
        codec::decode(message).map_err(|_| SignatureError::Malformed)
    }
}

/// Reads a statement without checking who made it. For the host, which only displays it.
pub fn read_unverified<'a, T: Deserialize<'a>>(signed: &'a [u8]) -> Result<T, SignatureError> {
    codec::decode(split(signed)?.1).map_err(|_| SignatureError::Malformed)
}

fn split(signed: &[u8]) -> Result<(Signature, &[u8]), SignatureError> {
    let (&format, rest) = signed.split_first().ok_or(SignatureError::Malformed)?;
    if format != FORMAT {
        return Err(SignatureError::Format(format));
    }
    let (signature, message) = rest.split_first_chunk().ok_or(SignatureError::Malformed)?;
    Ok((Signature::from_bytes(signature), message))
}

fn digest(domain: &str, message: &[u8]) -> [u8; 32] {
    let hash = Sha256::new().chain_update(domain).chain_update([0, FORMAT]);
    hash.chain_update(message).finalize().into()
}
