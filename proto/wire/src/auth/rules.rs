//! The rules in the policy of the authentication service: `1 ‖ rules`, or `2 ‖ rules ‖ gpu`.

use corekeep_aka::{HomeKey, HomePublicKey, Plmn, Profile, ServingNetwork, Supi};
use rand_core::CryptoRng;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{RecordId, Refusal};
use crate::codec::{self, at_most};
use crate::seal::{BINDING_LEN, KeyRing, Label, OpenError, Scratch, SealKey, Secret, random_nonce};

/// The newest format. Rules that allow no GPU are written in format 1, which older releases read.
const FORMAT: u8 = 2;
/// The most home networks, and the most serving networks.
pub const MAX_NETWORKS: usize = 1024;
/// The most home network keys at one time.
pub const MAX_HOME_KEYS: usize = 64;
/// The most revoked records. Beyond that the owner reseals all records in a new epoch.
pub const MAX_REVOKED: usize = 2048;

/// Everything that the owner has decided.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    /// The part that comes from the configuration.
    pub terms: Terms,
    /// The home network keys, by rising id.
    #[serde(deserialize_with = "at_most::<_, _, MAX_HOME_KEYS>")]
    pub home_keys: Vec<HomeKeyEntry>,
    /// The epoch in which the owner seals records. Those of earlier epochs are refused.
    pub epoch: u32,
    /// Records that are refused whatever their epoch, in rising order.
    #[serde(deserialize_with = "at_most::<_, _, MAX_REVOKED>")]
    pub revoked: Vec<RecordId>,
}

/// Whom the enclave serves, and what it may give up.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// The networks to which IMSIs must belong.
    #[serde(serialize_with = "write_plmns", deserialize_with = "read_plmns")]
    pub home: Vec<Plmn>,
    /// The networks in which subscribers may authenticate, besides the home networks.
    #[serde(serialize_with = "write_plmns", deserialize_with = "read_plmns")]
    pub serving: Vec<Plmn>,
    /// Whether they may authenticate in any network.
    pub serve_anywhere: bool,
    /// Whether whole vectors may go to a stock AUSF.
    pub export_vectors: bool,
    /// Whether KSEAF may go to a stock AMF.
    pub release_kseaf: bool,
    /// Whether the home network keys may go to a GPU.
    #[serde(skip)]
    pub gpu: bool,
}

/// A home network key, with its private half sealed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HomeKeyEntry {
    /// The id that SUCIs quote.
    pub id: u8,
    scheme: u8,
    public: Vec<u8>,
    sealed: Vec<u8>,
}

/// Why rules cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum RulesError {
    /// A later release wrote them.
    #[error("its rules have format {0}, and this release reads formats 1 to {FORMAT}")]
    Format(u8),
    /// They are not rules, or are over a limit.
    #[error("its rules are malformed")]
    Malformed,
}

impl Rules {
    /// The rules of a new deployment.
    pub fn new(terms: Terms) -> Self {
        Self {
            terms,
            home_keys: Vec::new(),
            epoch: 1,
            revoked: Vec::new(),
        }
    }

    /// The rules as a policy carries them.
    pub fn encode(&self) -> Vec<u8> {
        match self.terms.gpu {
            false => codec::encode(&(1_u8, self)),
            true => codec::encode(&(FORMAT, self, true)),
        }
    }

    /// The inverse of [`Rules::encode`].
    pub fn decode(bytes: &[u8]) -> Result<Self, RulesError> {
        let decoded = match bytes.split_first() {
            Some((1, rest)) => codec::decode::<Self>(rest).ok().map(|rules| (rules, false)),
            Some((&FORMAT, rest)) => codec::decode(rest).ok().filter(|(_, gpu)| *gpu),
            Some((&format, _)) => return Err(RulesError::Format(format)),
            None => None,
        };
        let (mut rules, gpu) = (decoded.filter(|(rules, _)| rules.revoked.is_sorted()))
            .ok_or(RulesError::Malformed)?;
        rules.terms.gpu = gpu;
        Ok(rules)
    }

    /// Takes the home network keys out, and opens them. The error names the one that does not open.
    pub fn take_home_keys(&mut self, ring: &KeyRing) -> Result<Vec<HomeKey>, String> {
        let entries = std::mem::take(&mut self.home_keys);
        let mut keys = Vec::with_capacity(entries.len());
        for entry in entries {
            let named = |error| format!("home network key {}: {error}", entry.id);
            keys.push(entry.open(ring).map_err(named)?);
        }
        Ok(keys)
    }

    /// Checks that the record with this label is still current.
    pub fn admit(&self, label: &Label) -> Result<(), Refusal> {
        if label.epoch < self.epoch {
            Err(Refusal::StaleRecord)
        } else if self.revoked.binary_search(&RecordId::of(label)).is_ok() {
            Err(Refusal::Revoked)
        } else {
            Ok(())
        }
    }
}

impl Terms {
    /// Whether `supi` may be a subscriber. A NAI names no PLMN, so any may.
    pub fn is_home(&self, supi: &Supi) -> bool {
        supi.imsi().is_none() || self.home.iter().any(|plmn| plmn.contains(supi))
    }

    /// Whether subscribers may authenticate in `network`.
    pub fn serves(&self, network: &ServingNetwork<'_>) -> bool {
        self.serve_anywhere
            || self
                .home
                .iter()
                .chain(&self.serving)
                .any(|plmn| network.is(plmn))
    }
}

impl HomeKeyEntry {
    /// Seals a key.
    pub fn seal(key: &HomeKey, under: &SealKey, epoch: u32, rng: &mut impl CryptoRng) -> Self {
        let (id, scheme) = (key.id(), key.profile().scheme_id());
        let secret = Secret::from_bytes(&key.secret_bytes());
        let sealed = under
            .seal(
                epoch,
                random_nonce(rng),
                &binding(id, scheme),
                &secret,
                &mut Scratch::default(),
            )
            .expect("a key fits in a blob")
            .to_vec();
        Self {
            id,
            scheme,
            public: key.public_key().as_bytes().to_vec(),
            sealed,
        }
    }

    /// Opens the private half.
    pub fn open(&self, keys: &KeyRing) -> Result<HomeKey, OpenError> {
        let binding = binding(self.id, self.scheme);
        let secret: Secret = keys.open(&self.sealed, &binding, &mut Scratch::default())?;
        let profile = Profile::from_scheme_id(self.scheme).ok_or(OpenError::Forged)?;
        HomeKey::new(self.id, profile, secret.as_bytes()).map_err(|_| OpenError::Forged)
    }

    /// The public half.
    pub fn public_key(&self) -> Option<HomePublicKey> {
        HomePublicKey::new(self.id, Profile::from_scheme_id(self.scheme)?, &self.public).ok()
    }
}

fn binding(id: u8, scheme: u8) -> [u8; BINDING_LEN] {
    let mut binding = [0; BINDING_LEN];
    binding[..2].copy_from_slice(&[id, scheme]);
    binding
}

fn write_plmns<S: Serializer>(plmns: &[Plmn], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(plmns.iter().map(Plmn::to_string))
}

fn read_plmns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Plmn>, D::Error> {
    let names = at_most::<_, &str, MAX_NETWORKS>(deserializer)?;
    names
        .into_iter()
        .map(|name| name.parse().map_err(serde::de::Error::custom))
        .collect()
}
