//! The owner's keys, and those derived from them.

use std::collections::BTreeMap;

use corekeep_wire::auth;
use corekeep_wire::peer::Roles;
use corekeep_wire::policy::Scope;
use corekeep_wire::seal::Secret;
use corekeep_wire::signed::OwnerSigner;
use corekeep_wire::unlock::{Grant, GrantedKey, KeyUse};

use crate::{CustodyError, Result};

/// The tenant to which subscribers belong.
const TENANT: &str = "default";

/// Everything in `owner.key`.
pub struct Owner {
    /// The seed of the signing key, which is the owner's identity.
    pub(crate) signing: Secret,
    /// The root of the keys that outlive a rotation: the index key and the key that seals KAMFs.
    pub(crate) lasting: Secret,
    /// The master key by generation. There are two only during a rotation.
    pub(crate) masters: BTreeMap<u32, Secret>,
}

impl Owner {
    /// Draws a new owner's keys.
    pub fn generate() -> Self {
        let draw = || Secret::generate(&mut rand::rng());
        Self {
            signing: draw(),
            lasting: draw(),
            masters: BTreeMap::from([(1, draw())]),
        }
    }

    /// The generations of the master key that it holds, oldest first.
    pub fn key_ids(&self) -> Vec<u32> {
        self.masters.keys().copied().collect()
    }

    /// Every key that it holds or can derive, with a name for reports.
    pub fn secrets(&self) -> Result<Vec<(&'static str, Secret)>> {
        let mut secrets = vec![
            ("the signing key", self.signing.clone()),
            ("the lasting key", self.lasting.clone()),
        ];
        secrets.extend(
            self.masters
                .values()
                .map(|master| ("the master key", master.clone())),
        );
        for key in &self
            .grant(auth::UDM | auth::AUSF | auth::AMF, &self.key_ids())?
            .0
        {
            let name = match key.usage {
                KeyUse::Index => "the index key",
                KeyUse::Records => "the key that seals records",
                KeyUse::HomeKeys => "the key that seals home network keys",
                KeyUse::Kamf => "the key that seals KAMFs",
            };
            secrets.push((name, key.secret.clone()));
        }
        Ok(secrets)
    }

    pub(crate) fn signer(&self) -> OwnerSigner {
        OwnerSigner::new(&self.signing)
    }

    pub(crate) fn scope() -> Scope {
        Scope {
            service: auth::SERVICE.into(),
            tenant: TENANT.into(),
        }
    }

    /// The keys that `roles` need, in the generations `key_ids`.
    pub(crate) fn grant(&self, roles: Roles, key_ids: &[u32]) -> Result<Grant> {
        let mut keys = Vec::with_capacity(2 + 2 * key_ids.len());
        for usage in auth::keys_for(roles) {
            let mut derive = |id, root: &Secret, label: &[u8]| {
                let secret = root.derive(&[b"auth ", label, b" ", TENANT.as_bytes()]);
                keys.push(GrantedKey { usage, id, secret });
            };
            let label: &[u8] = match usage {
                KeyUse::Index => b"index",
                KeyUse::Records => b"records",
                KeyUse::HomeKeys => b"home-keys",
                KeyUse::Kamf => b"kamf",
            };
            match usage {
                KeyUse::Index | KeyUse::Kamf => derive(0, &self.lasting, label),
                KeyUse::Records | KeyUse::HomeKeys => {
                    for &id in key_ids {
                        derive(
                            id,
                            self.masters
                                .get(&id)
                                .ok_or(CustodyError::MissingMaster(id))?,
                            label,
                        );
                    }
                }
            }
        }
        Ok(Grant(keys))
    }
}
