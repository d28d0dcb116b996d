//! Changes to cards and policy, each of which applies whole or not at all.

use anyhow::{Context, Result};
use corekeep_aka::Supi;
use corekeep_custody::{Owner, SignedPolicy, VaultKeys};
use corekeep_store::{Card, StoredPolicy, Transaction};
use corekeep_wire::auth::{MAX_REVOKED, Record, RecordId, Refusal, Rules};
use corekeep_wire::seal::Label;

use super::{PAGE, Vault, newest_policy, open};
use crate::output;

/// A transaction in progress.
pub struct Change<'a> {
    pub store: Transaction<'a>,
    pub keys: &'a VaultKeys,
    /// The rules that the next policy will have.
    pub rules: Rules,
    policy: &'a SignedPolicy,
    /// Whether more was revoked than the list holds.
    overflowed: bool,
}

impl Change<'_> {
    /// Opens a card as an enclave would.
    pub fn open(&self, card: &Card) -> Result<Record, Refusal> {
        open(self.keys, self.policy, card)
    }

    /// The card of a subscriber.
    pub fn card(&mut self, supi: &Supi) -> Result<Card> {
        let card = self.store.cards(&[self.keys.index(supi)])?.pop().flatten();
        card.with_context(|| format!("there is no subscriber {supi}"))
    }

    /// Has enclaves refuse this record from now on, even from an old copy of the store.
    pub fn revoke(&mut self, card: &Card) {
        let Ok(label) = Label::of(&card.record) else {
            return;
        };
        let id = RecordId::of(&label);
        match self.rules.revoked.binary_search(&id) {
            Ok(_) => {}
            Err(_) if self.rules.revoked.len() == MAX_REVOKED => self.overflowed = true,
            Err(place) => self.rules.revoked.insert(place, id),
        }
    }

    /// Seals every sound card again in a new epoch, which revokes all older records at once.
    fn reseal(&mut self, owner: &Owner, key_ids: &[u32]) -> Result<()> {
        self.rules.epoch = self
            .rules
            .epoch
            .checked_add(1)
            .context("the last epoch has been used")?;
        self.rules.revoked.clear();
        let next = owner.vault_keys(&owner.sign_policy(0, key_ids.to_vec(), self.rules.clone()))?;
        for entry in &mut self.rules.home_keys {
            *entry = next.seal_home_key(&self.keys.open_home_key(entry)?);
        }
        let progress = output::progress("Resealing", Some(self.store.count()?));
        let mut after = None;
        loop {
            let cards = self.store.scan(after, PAGE)?;
            let Some(last) = cards.last() else {
                return Ok(());
            };
            after = Some(last.index);
            progress.inc(cards.len() as u64);
            // A card that an enclave refuses stays as it is, and so stays refused.
            let sealed = cards.into_iter().filter_map(|card| {
                Some(Card {
                    record: next.seal(card.index, &self.open(&card).ok()?),
                    ..card
                })
            });
            let sealed: Vec<_> = sealed.collect();
            self.store.put(&sealed)?;
        }
    }
}

impl Vault {
    /// Runs `work` in a transaction, and commits it with a new policy if the rules changed.
    pub fn change<T>(&mut self, work: impl FnOnce(&mut Change<'_>) -> Result<T>) -> Result<T> {
        self.transact(true, work)
    }

    /// As [`Vault::change`], but rolls back unless `commit`.
    pub fn transact<T>(
        &mut self,
        commit: bool,
        work: impl FnOnce(&mut Change<'_>) -> Result<T>,
    ) -> Result<T> {
        let _lock = self.lock()?;
        let mut store = Transaction::write(self.database.as_mut())?;
        let (policy, stored_version) = newest_policy(&self.paths, &self.owner, &mut *store)?;
        let keys = self.owner.vault_keys(&policy)?;
        let rules = policy.rules().clone();
        let mut change = Change {
            store,
            keys: &keys,
            rules,
            policy: &policy,
            overflowed: false,
        };
        let result = work(&mut change)?;
        if !commit {
            return Ok(result);
        }

        if change.overflowed {
            change.reseal(&self.owner, policy.key_ids())?;
        }
        let Change {
            mut store, rules, ..
        } = change;
        let next = if rules == *policy.rules() {
            policy.clone()
        } else {
            self.owner
                .sign_policy(policy.version() + 1, policy.key_ids().to_vec(), rules)
        };
        if next.version() != stored_version {
            let stored = StoredPolicy {
                version: next.version(),
                signed: next.as_bytes().into(),
            };
            store.put_policy(&stored, stored_version)?;
        }
        store.commit()?;
        // After a crash here the store has the newer policy, and the next command copies it.
        let copy = self.paths.policy();
        if copy.load(&self.owner)?.as_ref() != Some(&next) {
            copy.save(&next)
                .context("the change was made, but the owner's copy of the policy is behind")?;
        }
        (self.keys, self.policy) = (self.owner.vault_keys(&next)?, next);
        Ok(result)
    }

    /// Whether the store and the owner's copy both have the newest policy.
    pub fn is_in_step(&mut self) -> Result<bool> {
        let copy = self.paths.policy().load(&self.owner)?;
        Ok(copy.as_ref() == Some(&self.policy)
            && self.database.policy_version()? == self.policy.version())
    }
}
