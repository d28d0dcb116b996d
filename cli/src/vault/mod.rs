//! The owner's view of the store: its keys joined with the host's database.

mod change;
pub mod import;

use std::fs::{File, TryLockError};

use anyhow::{Context, Result, anyhow};
use corekeep_aka::Sqn;
use corekeep_custody::{Owner, SignedPolicy, VaultKeys};
use corekeep_store::{Card, Database, Transaction};
use corekeep_wire::auth::{Record, Refusal};
use corekeep_wire::seal::Label;

use crate::deployment::{Deployment, Paths};
use crate::output;
pub use change::Change;

/// Cards read or written at a time.
const PAGE: usize = 4096;

/// An open store, with the keys and the policy that go with it.
pub struct Vault {
    pub owner: Owner,
    pub policy: SignedPolicy,
    pub keys: VaultKeys,
    pub database: Box<dyn Database>,
    paths: Paths,
}

/// A card as the owner sees it.
pub struct Entry {
    pub card: Card,
    /// What it holds, or why an enclave would refuse it.
    pub record: Result<Record, Refusal>,
    /// The next SQN is above this one.
    pub sqn: Sqn,
}

impl Vault {
    pub fn open(deployment: &Deployment) -> Result<Self> {
        let paths = deployment.paths.clone();
        let owner = paths.owner()?;
        let mut database = deployment.store()?.open()?;
        let (policy, _) = newest_policy(&paths, &owner, database.as_mut())?;
        Ok(Self {
            keys: owner.vault_keys(&policy)?,
            owner,
            policy,
            database,
            paths,
        })
    }

    /// Visits every card as it was at one moment, in the order of the indexes.
    pub fn each(&mut self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let mut snapshot = Transaction::read(self.database.as_mut())?;
        let stored = stored_policy(&self.owner, &mut *snapshot)?;
        if stored.version() > self.policy.version() {
            (self.keys, self.policy) = (self.owner.vault_keys(&stored)?, stored);
        }
        let mut after = None;
        loop {
            let cards = snapshot.scan(after, PAGE)?;
            let Some(last) = cards.last() else {
                return Ok(());
            };
            after = Some(last.index);
            let sqns = snapshot.sqns(&cards)?;
            for (card, sqn) in cards.into_iter().zip(sqns) {
                visit(Entry {
                    record: open(&self.keys, &self.policy, &card),
                    card,
                    sqn,
                })?;
            }
        }
    }

    /// Keeps this machine's other owner's commands out until the result is dropped.
    fn lock(&self) -> Result<File> {
        let path = self.paths.lock();
        // Read-only where it exists, so that it does not matter which user made it.
        let file = (File::open(&path).or_else(|_| File::create(&path)))
            .with_context(|| format!("cannot open {}", path.display()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                output::note("Waiting for another command on this deployment to finish.");
                file.lock()?;
            }
            other => other?,
        }
        Ok(file)
    }
}

/// Opens a card as an enclave with this policy would.
fn open(keys: &VaultKeys, policy: &SignedPolicy, card: &Card) -> Result<Record, Refusal> {
    policy
        .rules()
        .admit(&Label::of(&card.record).map_err(Refusal::Record)?)?;
    keys.open(card.index, &card.record).map_err(Refusal::Record)
}

fn stored_policy(owner: &Owner, database: &mut dyn Database) -> Result<SignedPolicy> {
    let stored = database
        .policy()?
        .ok_or_else(|| anyhow!("the store has no policy; \"init\" did not finish"))?;
    Ok(owner.verify_policy(&stored.signed, "the store")?)
}

/// The newer of the store's policy and the owner's own copy, and the version in the store.
fn newest_policy(
    paths: &Paths,
    owner: &Owner,
    database: &mut dyn Database,
) -> Result<(SignedPolicy, u64)> {
    let version = database.policy_version()?;
    let policy = match (stored_policy(owner, database), paths.policy().load(owner)?) {
        (Ok(stored), Some(copy)) if stored.version() > copy.version() => stored,
        (Ok(_), Some(copy)) => copy,
        (stored, _) => stored?,
    };
    Ok((policy, version))
}
