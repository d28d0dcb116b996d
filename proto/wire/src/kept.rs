//! A grant sealed to the hardware, with which an enclave restarts without its owner.
//!
//! Format 1 is `format (1) ‖ salt (32) ‖ ciphertext ‖ tag (16)` under AES-256-GCM. Each salt gives
//! its own key, so the nonce is zero.

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::codec::{self, TooLarge};
use crate::peer::PeerKey;
use crate::seal::Secret;
use crate::signed::OwnerId;
use crate::unlock::Grant;

/// The format that this release writes.
const FORMAT: u8 = 1;
/// The most bytes of plaintext.
const MAX_LEN: usize = 4096;

/// All that an unlock gave, but for the text of the policy.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    /// The pinned owner.
    pub owner: OwnerId,
    /// The keys.
    pub grant: Grant,
    /// The signed certificate.
    pub certificate: Vec<u8>,
    /// The key that it certifies.
    pub peer: PeerKey,
    /// The oldest policy with which the grant may be used again.
    pub policy_version: u64,
    /// The master keys of that policy.
    pub key_ids: Vec<u32>,
    /// How many calls the grant lasts after each restart.
    pub operations: Option<u64>,
}

/// The payload of an unseal frame.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unseal<'a> {
    /// From [`Kept::seal`].
    pub sealed: &'a [u8],
    /// A signed policy that goes with it.
    pub policy: &'a [u8],
}

/// Why a sealed grant did not open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum UnsealError {
    /// A later release wrote it.
    #[error("the sealed grant has format {0}, and this release reads format {FORMAT}")]
    Format(u8),
    /// The key is not the one that sealed it.
    #[error("the sealed grant was altered, or is from another machine or another measurement")]
    Foreign,
}

impl Kept {
    /// Seals it under the hardware's `key`.
    pub fn seal(&self, key: &Secret, rng: &mut impl CryptoRng) -> Result<Vec<u8>, TooLarge> {
        let mut salt = [0; 32];
        rng.fill_bytes(&mut salt);
        let mut buffer = Zeroizing::new(vec![0; MAX_LEN]);
        let body = codec::encode_into(self, &mut buffer)?;
        let tag = cipher(key, &salt)
            .encrypt_inout_detached(&Default::default(), &[FORMAT], (&mut *body).into())
            .map_err(|_| TooLarge)?;
        Ok([&[FORMAT][..], &salt, body, &tag].concat())
    }

    /// The inverse of [`Kept::seal`].
    pub fn open(sealed: &[u8], key: &Secret) -> Result<Self, UnsealError> {
        let (&format, rest) = sealed.split_first().ok_or(UnsealError::Foreign)?;
        if format != FORMAT {
            return Err(UnsealError::Format(format));
        }
        let open = || {
            let (salt, rest) = rest.split_first_chunk()?;
            let (ciphertext, tag) = rest.split_last_chunk::<16>()?;
            let mut body =
                Zeroizing::new((ciphertext.len() <= MAX_LEN).then(|| ciphertext.to_vec())?);
            cipher(key, salt)
                .decrypt_inout_detached(
                    &Default::default(),
                    &[FORMAT],
                    (&mut body[..]).into(),
                    tag.into(),
                )
                .ok()?;
            codec::decode(&body).ok()
        };
        open().ok_or(UnsealError::Foreign)
    }
}

fn cipher(key: &Secret, salt: &[u8; 32]) -> Aes256Gcm {
    Aes256Gcm::new(key.derive(&[b"sealed grant", salt]).as_bytes().into())
}
