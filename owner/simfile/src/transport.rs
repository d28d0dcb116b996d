//! Keys that travel under a transport key.
//!
//! Nothing in such a file shows whether it was decrypted correctly, so a [`Transport`] cannot be
//! made without a [`Proof`].

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use aes::{Aes128, Aes192, Aes256};
use corekeep_aka::Subscriber;

use crate::{Cause, Field, hex, text};

/// The IV of pySim's encrypted columns.
const PYSIM_IV: [u8; 16] = [0x23; 16];

/// The blocks whose encryption is a check value: the usual one, and GlobalPlatform's for AES.
const CHECK_BLOCKS: [[u8; 16]; 2] = [[0; 16], [1; 16]];

/// How a file's keys are decrypted.
#[derive(Clone)]
pub struct Transport {
    key: Arc<Key>,
    known_card: Option<Subscriber>,
    /// `None` is what the format usually has.
    pub cipher: Option<Cipher>,
    /// The columns that are encrypted. None means every key.
    pub columns: Vec<Field>,
}

/// What shows that a transport key is the right one.
pub enum Proof<'a> {
    /// Its key check value, in hex. This says nothing of the cipher or the columns.
    CheckValue(&'a str),
    /// One card of the file, with its plain keys.
    KnownCard(Box<Subscriber>),
}

/// How AES is applied to a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cipher {
    /// `aes-ecb`: block by block, as vendors do.
    Ecb,
    /// `pysim`: CBC with pySim's fixed IV.
    PySim,
}

impl FromStr for Cipher {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "aes-ecb" => Ok(Self::Ecb),
            "pysim" => Ok(Self::PySim),
            _ => Err("the cipher is \"aes-ecb\" or \"pysim\""),
        }
    }
}

/// Why a transport key was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages are the documentation")]
pub enum TransportError {
    #[error("the file should hold only an AES key, as 32, 48 or 64 hex digits")]
    NotAKey,
    #[error("a key check value has from 6 to 32 hex digits")]
    NotACheckValue,
    #[error(
        "the key does not have this check value; compare both with what the vendor sent, and ask whether the cipher is AES"
    )]
    WrongKey,
}

enum Key {
    Aes128(Box<Aes128>),
    Aes192(Box<Aes192>),
    Aes256(Box<Aes256>),
}

impl Transport {
    /// From the content of a file that holds the key in hex.
    pub fn new(key_file: &[u8], proof: Proof<'_>) -> Result<Self, TransportError> {
        let key = Key::read(key_file).ok_or(TransportError::NotAKey)?;
        let known_card = match proof {
            Proof::KnownCard(card) => Some(*card),
            Proof::CheckValue(text) => key.check(text).map(|()| None)?,
        };
        Ok(Self {
            key: Arc::new(key),
            known_card,
            cipher: None,
            columns: Vec::new(),
        })
    }

    pub(crate) fn known_card(&self) -> Option<&Subscriber> {
        self.known_card.as_ref()
    }

    /// Fills in the cipher. Only vendors' files have a custom that needs no card to confirm it.
    pub(crate) fn settle(&mut self, is_vendors: bool) -> Result<(), Cause> {
        let is_stated = self.cipher.is_some() && !self.columns.is_empty();
        if !(is_vendors || is_stated || self.known_card.is_some()) {
            return Err(Cause::UnknownCipher);
        }
        let usual = if is_vendors {
            Cipher::Ecb
        } else {
            Cipher::PySim
        };
        self.cipher.get_or_insert(usual);
        Ok(())
    }

    /// Decrypts a key in place, if its column is encrypted.
    pub(crate) fn decrypt(&self, field: Field, value: &mut [u8]) {
        if !(self.columns.is_empty() || self.columns.contains(&field)) {
            return;
        }
        let mut chain = PYSIM_IV;
        for block in value.as_chunks_mut().0 {
            let previous = std::mem::replace(&mut chain, *block);
            self.key.decrypt(block);
            if self.cipher != Some(Cipher::Ecb) {
                block.iter_mut().zip(previous).for_each(|(a, b)| *a ^= b);
            }
        }
    }
}

impl Key {
    fn read(file: &[u8]) -> Option<Self> {
        let mut hex = hex::parse_file(&text::decode_all(file)?)?;
        let key = &*hex.bytes_mut()?;
        Some(match key.len() {
            16 => Self::Aes128(Box::new(Aes128::new_from_slice(key).ok()?)),
            24 => Self::Aes192(Box::new(Aes192::new_from_slice(key).ok()?)),
            _ => Self::Aes256(Box::new(Aes256::new_from_slice(key).ok()?)),
        })
    }

    fn check(&self, text: &str) -> Result<(), TransportError> {
        let mut hex = hex::Hex::parse(text).ok_or(TransportError::NotACheckValue)?;
        let stated = (hex
            .bytes_mut()
            .filter(|bytes| (3..=16).contains(&bytes.len())))
        .ok_or(TransportError::NotACheckValue)?;
        let matches = CHECK_BLOCKS.into_iter().any(|mut block| {
            match self {
                Self::Aes128(aes) => aes.encrypt_block((&mut block).into()),
                Self::Aes192(aes) => aes.encrypt_block((&mut block).into()),
                Self::Aes256(aes) => aes.encrypt_block((&mut block).into()),
            }
            block.starts_with(stated)
        });
        matches.then_some(()).ok_or(TransportError::WrongKey)
    }

    fn decrypt(&self, block: &mut [u8; 16]) {
        match self {
            Self::Aes128(aes) => aes.decrypt_block(block.into()),
            Self::Aes192(aes) => aes.decrypt_block(block.into()),
            Self::Aes256(aes) => aes.decrypt_block(block.into()),
        }
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transport(..)")
    }
}
