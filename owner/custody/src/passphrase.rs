//! Protects the keys in `owner.key` with a passphrase.

use argon2::{Algorithm, Argon2, Params, Version};
use corekeep_wire::seal::{Purpose, Scratch, SealKey, Secret, UNBOUND, random_nonce};
use serde::Deserialize;
use zeroize::Zeroizing;

use crate::Owner;

/// RFC 9106's choice for machines that are short of memory, on one lane.
const MEMORY_KIB: u32 = 64 * 1024;
const PASSES: u32 = 3;
/// The most that a key file may ask for.
const MAX_MEMORY_KIB: u32 = 4 * 1024 * 1024;
const MAX_PASSES: u32 = 64;

/// The parameters of Argon2id, as the key file has them.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hardness {
    pub(crate) memory_kib: u32,
    pub(crate) passes: u32,
    pub(crate) salt: String,
}

/// The key that follows from a passphrase.
pub(crate) struct Wrapping {
    hardness: Hardness,
    key: SealKey,
}

impl Wrapping {
    /// `None` if the parameters are out of range.
    pub(crate) fn derive(hardness: Hardness, passphrase: &[u8]) -> Option<Self> {
        let Hardness {
            memory_kib,
            passes,
            ref salt,
        } = hardness;
        if memory_kib > MAX_MEMORY_KIB || passes > MAX_PASSES {
            return None;
        }
        let (params, mut hash) = (
            Params::new(memory_kib, passes, 1, Some(32)).ok()?,
            Zeroizing::new([0; 32]),
        );
        let salt = base16ct::mixed::decode_vec(salt).ok()?;
        Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into(passphrase, &salt, &mut hash[..])
            .ok()?;
        Some(Self {
            hardness,
            key: SealKey::new(Purpose::OwnerKey, 0, &Secret::from_bytes(&hash)),
        })
    }

    pub(crate) fn hardness(&self) -> &Hardness {
        &self.hardness
    }

    pub(crate) fn seal(&self, key: &Secret) -> Vec<u8> {
        let nonce = random_nonce(&mut rand::rng());
        self.key
            .seal(0, nonce, UNBOUND, key, &mut Scratch::default())
            .expect("a key fits in a blob")
            .to_vec()
    }

    pub(crate) fn open(&self, sealed: &[u8]) -> Option<Secret> {
        self.key.open(sealed, UNBOUND, &mut Scratch::default()).ok()
    }
}

impl Owner {
    /// Sets or removes the passphrase under which the key file is next written.
    pub fn set_passphrase(&mut self, passphrase: Option<&[u8]>) {
        self.wrapping = passphrase.map(|passphrase| {
            let salt = base16ct::lower::encode_string(&rand::random::<[u8; 16]>());
            Wrapping::derive(
                Hardness {
                    memory_kib: MEMORY_KIB,
                    passes: PASSES,
                    salt,
                },
                passphrase,
            )
            .expect("our own parameters are in range")
        });
    }
}
