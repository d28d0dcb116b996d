//! The owner's end. The host is hostile, so a reply must have the shape that its caller counts on.

use corekeep_aka::Sqn;
use corekeep_wire::auth::Index;
use corekeep_wire::codec;
use corekeep_wire::remote::quote;
use serde::de::DeserializeOwned;

use super::{Call, Carrier};
use crate::backend::{Backend, Standing};
use crate::counter::Counter;
use crate::{Card, Database, Draw, Drawn, KeyUsage, LogEntry, Result, StoreError, StoredPolicy};

pub(crate) struct Remote(pub(crate) Carrier);

impl Remote {
    fn call<T: DeserializeOwned>(&mut self, call: Call) -> Result<T> {
        use StoreError::{Busy, Failed, Fenced, PolicyChanged};
        let reply = (self.0)(codec::encode(&call))?;
        let outcome: Result<T> = codec::decode(&reply).map_err(|_| nonsense())?;
        outcome.map_err(|error| match error {
            Busy | PolicyChanged => error,
            Fenced(reason) => Fenced(quote(&reason)),
            Failed(reason) => Failed(quote(&reason)),
            other => Failed(quote(&other.to_string())),
        })
    }

    /// Rows that follow `after` in the order of `key`, so that paging through them ends.
    fn page<T: DeserializeOwned, K: Ord>(
        &mut self,
        call: Call,
        (after, limit): (Option<K>, usize),
        key: impl Fn(&T) -> K,
    ) -> Result<Vec<T>> {
        let rows: Vec<T> = self.call(call)?;
        let keys = after.into_iter().chain(rows.iter().map(key));
        let is_sound = rows.len() <= limit && keys.is_sorted_by(|a, b| a < b);
        is_sound.then_some(rows).ok_or_else(nonsense)
    }
}

fn nonsense() -> StoreError {
    StoreError::Failed("the host's reply does not fit the call".into())
}

impl Database for Remote {
    fn draw(&mut self, _: &[Draw]) -> Result<(u64, Vec<Drawn>)> {
        Err(StoreError::Url(
            "only the host that has a store can serve from it".into(),
        ))
    }

    fn cards(&mut self, indexes: &[Index]) -> Result<Vec<Option<Card>>> {
        let cards: Vec<Option<Card>> = self.call(Call::Cards(indexes.into()))?;
        let fits = |(card, index): (&Option<Card>, &Index)| {
            card.as_ref().is_none_or(|card| card.index == *index)
        };
        let is_sound = cards.len() == indexes.len() && cards.iter().zip(indexes).all(fits);
        is_sound.then_some(cards).ok_or_else(nonsense)
    }

    fn scan(&mut self, after: Option<Index>, limit: usize) -> Result<Vec<Card>> {
        let range = (after.map(|index| index.0), limit);
        self.page(Call::Scan(after, limit), range, |card: &Card| card.index.0)
    }

    fn sqns(&mut self, cards: &[Card]) -> Result<Vec<Sqn>> {
        let bare = |card: &Card| Card {
            record: Vec::new(),
            ..*card
        };
        let sqns: Vec<[u8; 6]> = self.call(Call::Sqns(cards.iter().map(bare).collect()))?;
        (sqns.len() == cards.len())
            .then(|| sqns.into_iter().map(Sqn::from_bytes).collect())
            .ok_or_else(nonsense)
    }

    fn log(&mut self, after: u64, limit: usize) -> Result<Vec<LogEntry>> {
        self.page(
            Call::Log(after, limit),
            (Some(after), limit),
            |entry: &LogEntry| entry.number,
        )
    }

    fn count(&mut self) -> Result<u64> {
        self.call(Call::Count)
    }

    fn policy(&mut self) -> Result<Option<StoredPolicy>> {
        self.call(Call::Policy)
    }

    fn policy_version(&mut self) -> Result<u64> {
        self.call(Call::PolicyVersion)
    }

    fn add_key_usage(&mut self, usage: &[KeyUsage]) -> Result<()> {
        self.call(Call::AddKeyUsage(usage.into()))
    }

    fn key_usage(&mut self) -> Result<Vec<KeyUsage>> {
        self.call(Call::KeyUsage)
    }

    fn put(&mut self, cards: &[Card]) -> Result<()> {
        self.call(Call::Put(cards.into()))
    }

    fn delete(&mut self, indexes: &[Index]) -> Result<()> {
        self.call(Call::Delete(indexes.into()))
    }

    fn put_policy(&mut self, policy: &StoredPolicy, replaces: u64) -> Result<()> {
        self.call(Call::PutPolicy(policy.clone(), replaces))
    }

    fn last_log_entry(&mut self) -> Result<Option<LogEntry>> {
        self.call(Call::LastLogEntry)
    }

    fn append_log(&mut self, entries: &[LogEntry]) -> Result<()> {
        self.call(Call::AppendLog(entries.into()))
    }

    fn begin(&mut self, write: bool) -> Result<()> {
        self.call(Call::Begin(write))
    }

    fn end(&mut self, commit: bool) -> Result<()> {
        self.call(Call::End(commit))
    }
}

impl Backend for Remote {
    fn is_connected(&mut self) -> bool {
        true
    }

    fn counters(&mut self, after: Option<i64>, limit: usize) -> Result<Vec<(i64, Counter)>> {
        self.page(
            Call::Counters(after, limit),
            (after, limit),
            |row: &(i64, _)| row.0,
        )
    }

    fn standing(&mut self) -> Result<Standing> {
        self.call(Call::Standing)
    }

    fn lock(&mut self) -> Result<Standing> {
        self.call(Call::Lock)
    }

    fn swap_standing(&mut self, old: &Standing, new: &Standing) -> Result<()> {
        self.call(Call::SwapStanding(old.clone(), new.clone()))
    }

    fn put_counters(&mut self, counters: &[(i64, Counter)]) -> Result<()> {
        self.call(Call::PutCounters(counters.into()))
    }

    fn put_key_usage(&mut self, usage: &[KeyUsage]) -> Result<()> {
        self.call(Call::PutKeyUsage(usage.into()))
    }

    fn clear(&mut self) -> Result<()> {
        self.call(Call::Clear)
    }
}
