//! A subscriber's record, and the blinded index under which the host keeps it.

use corekeep_aka::{Credentials, Method, Milenage, Subscriber, Supi, Tuak, TuakParams};
use hmac::{Hmac, KeyInit, Mac};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::seal::{KeyRing, Label, OpenError, Scratch, SealKey, Secret, random_nonce};

/// The first half of HMAC-SHA-256 of a SUPI. It tells the host nothing without the key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Index(pub [u8; 16]);

impl Index {
    /// The first eight bytes, for tables in which a rare collision does no harm.
    pub fn prefix(self) -> u64 {
        u64::from_be_bytes(std::array::from_fn(|i| self.0[i]))
    }
}

/// Computes indexes.
#[derive(Clone)]
pub struct IndexKey(Hmac<Sha256>);

impl IndexKey {
    /// Prepares the key.
    pub fn new(secret: &Secret) -> Self {
        Self(Hmac::new_from_slice(secret.as_bytes()).expect("HMAC takes any key"))
    }

    /// The index of a SUPI.
    pub fn index(&self, supi: &Supi) -> Index {
        let hash = self
            .0
            .clone()
            .chain_update(supi.as_str())
            .finalize()
            .into_bytes();
        Index(std::array::from_fn(|i| hash[i]))
    }
}

/// Names one sealing of one record, in a revocation list. It is the start of the random nonce.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecordId([u8; 8]);

impl RecordId {
    /// The id of the record with this label.
    pub fn of(label: &Label) -> Self {
        Self(std::array::from_fn(|i| label.nonce[i]))
    }
}

/// What a sealed record holds. The SUPI is sealed with the keys, so a record that the host moves
/// can never authenticate a card as somebody else.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// The subscription.
    pub subscriber: Subscriber,
    /// Whether the owner has barred it for now.
    pub suspended: bool,
}

/// The plaintext of a record in sealed format 1.
#[derive(Serialize, Deserialize)]
struct Plain<'a> {
    supi: &'a str,
    eap: bool,
    /// `None` for Milenage.
    tuak: Option<[u8; 4]>,
    k: &'a [u8],
    operator_key: &'a [u8],
    amf: [u8; 2],
    suspended: bool,
}

impl Record {
    /// Seals the record to `index`.
    pub fn seal(
        &self,
        key: &SealKey,
        epoch: u32,
        index: Index,
        rng: &mut impl CryptoRng,
    ) -> Vec<u8> {
        let Subscriber {
            supi,
            method,
            credentials,
            amf,
        } = &self.subscriber;
        let plain = Plain {
            supi: supi.as_str(),
            eap: *method == Method::EapAkaPrime,
            tuak: match credentials {
                Credentials::Milenage(_) => None,
                Credentials::Tuak(tuak) => Some(tuak.params().to_bytes()),
            },
            k: credentials.k(),
            operator_key: credentials.operator_key(),
            amf: *amf,
            suspended: self.suspended,
        };
        key.seal(
            epoch,
            random_nonce(rng),
            &index.0,
            &plain,
            &mut Scratch::default(),
        )
        .expect("the longest record fits in a blob")
        .to_vec()
    }

    /// Opens the record that was sealed to `index`.
    pub fn open(keys: &KeyRing, index: Index, blob: &[u8]) -> Result<Self, OpenError> {
        let mut scratch = Scratch::default();
        let plain: Plain = keys.open(blob, &index.0, &mut scratch)?;
        plain.to_record().ok_or(OpenError::Forged)
    }
}

impl Plain<'_> {
    fn to_record(&self) -> Option<Record> {
        let credentials = match self.tuak {
            None => Credentials::Milenage(Milenage::new(
                self.k.try_into().ok()?,
                self.operator_key.try_into().ok()?,
            )),
            Some(params) => {
                let params = TuakParams::from_bytes(params).ok()?;
                Credentials::Tuak(
                    Tuak::new(self.k, self.operator_key.try_into().ok()?, params).ok()?,
                )
            }
        };
        let method = if self.eap {
            Method::EapAkaPrime
        } else {
            Method::FiveGAka
        };
        let subscriber = Subscriber {
            supi: self.supi.parse().ok()?,
            method,
            credentials,
            amf: self.amf,
        };
        Some(Record {
            subscriber,
            suspended: self.suspended,
        })
    }
}
