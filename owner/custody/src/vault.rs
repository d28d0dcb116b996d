//! Seals and opens what the store holds.

use corekeep_aka::{HomeKey, Supi};
use corekeep_wire::auth::{HomeKeyEntry, Index, IndexKey, Record, UDM};
use corekeep_wire::seal::{KeyRing, OpenError, Purpose, SealKey};
use corekeep_wire::unlock::KeyUse;

use crate::{CustodyError, Owner, Result, SignedPolicy};

/// The keys of a UDM enclave under one policy, in the owner's hands.
pub struct VaultKeys {
    index: IndexKey,
    records: KeyRing,
    home_keys: KeyRing,
    epoch: u32,
}

impl Owner {
    /// The keys that open what `policy` admits, and seal what it will admit.
    pub fn vault_keys(&self, policy: &SignedPolicy) -> Result<VaultKeys> {
        if policy.key_ids().is_empty() {
            return Err(CustodyError::MissingMaster(0));
        }
        let grant = self.grant(UDM, policy.key_ids())?;
        let index = grant
            .keys(KeyUse::Index)
            .next()
            .expect("a UDM is granted the index key");
        Ok(VaultKeys {
            index: IndexKey::new(&index.secret),
            records: grant.ring(KeyUse::Records, Purpose::Record),
            home_keys: grant.ring(KeyUse::HomeKeys, Purpose::HomeKey),
            epoch: policy.rules().epoch,
        })
    }
}

impl VaultKeys {
    /// Where a subscriber's record belongs.
    pub fn index(&self, supi: &Supi) -> Index {
        self.index.index(supi)
    }

    /// Seals a record to its index.
    pub fn seal(&self, index: Index, record: &Record) -> Vec<u8> {
        record.seal(newest(&self.records), self.epoch, index, &mut rand::rng())
    }

    /// Opens the record at an index.
    pub fn open(&self, index: Index, sealed: &[u8]) -> std::result::Result<Record, OpenError> {
        Record::open(&self.records, index, sealed)
    }

    /// Seals a home network key for the policy.
    pub fn seal_home_key(&self, key: &HomeKey) -> HomeKeyEntry {
        HomeKeyEntry::seal(key, newest(&self.home_keys), self.epoch, &mut rand::rng())
    }

    /// Opens the home network keys of a policy.
    pub fn open_home_keys(&self, policy: &SignedPolicy) -> Result<Vec<HomeKey>> {
        let entries = &policy.rules().home_keys;
        let mut keys = Vec::with_capacity(entries.len());
        for entry in entries {
            keys.push(self.open_home_key(entry)?);
        }
        Ok(keys)
    }

    /// Opens one of them.
    pub fn open_home_key(&self, entry: &HomeKeyEntry) -> Result<HomeKey> {
        entry
            .open(&self.home_keys)
            .map_err(|error| CustodyError::Policy {
                place: "the store".into(),
                reason: format!("home network key {} does not open: {error}", entry.id),
            })
    }
}

fn newest(ring: &KeyRing) -> &SealKey {
    ring.newest()
        .expect("`vault_keys` grants at least one generation")
}
