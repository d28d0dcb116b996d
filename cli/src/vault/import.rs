//! Puts a stream of cards into the vault, all of them or none.

use std::collections::HashMap;

use anyhow::{Result, bail};
use corekeep_aka::{Sqn, Subscriber};
use corekeep_store::Card;
use corekeep_wire::auth::{Index, Record};
use serde::Serialize;

use super::{Change, PAGE, Vault};

/// The most conflicting lines that a report lists.
const MAX_LISTED: usize = 20;

/// A card to import.
pub struct Incoming {
    /// Where it is in its file, or 0 if it is from none.
    pub line: u64,
    pub subscriber: Subscriber,
    /// The last SQN that its old core used.
    pub sqn: Option<Sqn>,
}

/// How to import.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Check everything, and change nothing.
    pub dry_run: bool,
    /// Let a card's keys change.
    pub replace: bool,
}

/// What an import did, or would do.
#[derive(Debug, Clone, Default, Serialize, thiserror::Error)]
#[error("some cards have other keys than those stored")]
pub struct Report {
    /// Whether the store was changed.
    pub applied: bool,
    pub added: u64,
    /// The same keys, with another method or AMF field, or a higher SQN.
    pub updated: u64,
    pub unchanged: u64,
    /// Other keys, stored because of `--replace`, or in place of a record that did not open.
    pub replaced: u64,
    /// Other keys, without `--replace`. Any of these stops the whole import.
    pub conflicting: u64,
    /// The first of their lines.
    pub conflicting_lines: Vec<u64>,
    /// Lines that repeat an earlier one.
    pub repeated: u64,
    /// Cards whose K is all zeros or a published sample.
    pub sample_keys: u64,
}

struct Import<'c, 'v> {
    change: &'c mut Change<'v>,
    options: Options,
    report: Report,
    /// For each index, its first line and a fingerprint of its card.
    seen: HashMap<Index, (u32, u32)>,
    hasher: std::hash::RandomState,
}

impl Vault {
    /// Imports `cards`. With conflicts the report says so, and nothing has changed.
    pub fn import(
        &mut self,
        cards: impl Iterator<Item = Result<Incoming>>,
        options: Options,
    ) -> Result<Report> {
        self.import_as("import", "", cards, options, |_| Ok(()))
    }

    /// As [`Vault::import`], with the log's name for the action, and what its detail starts with.
    /// `also` runs in the same transaction, after the last card.
    pub fn import_as(
        &mut self,
        action: &'static str,
        source: &str,
        mut cards: impl Iterator<Item = Result<Incoming>>,
        options: Options,
        also: impl FnOnce(&mut Change<'_>) -> Result<()>,
    ) -> Result<Report> {
        let progress =
            crate::output::progress("Importing", cards.size_hint().1.map(|count| count as u64));
        let outcome = self.transact(!options.dry_run, |change| {
            let mut import = Import {
                change,
                options,
                report: Report::default(),
                seen: HashMap::new(),
                hasher: Default::default(),
            };
            loop {
                let page = cards.by_ref().take(PAGE).collect::<Result<Vec<_>>>()?;
                if page.is_empty() {
                    break;
                }
                progress.inc(page.len() as u64);
                import.page(page)?;
            }
            let report = import.report;
            let Report { added, updated, replaced, unchanged, .. } = report;
            if report.conflicting > 0 {
                return Err(report.into());
            }
            also(change)?;
            change.log(action, format!("{source}{added} added, {updated} updated, {replaced} replaced, {unchanged} unchanged"));
            Ok(report)
        });
        match outcome {
            Ok(report) => Ok(Report {
                applied: !options.dry_run,
                ..report
            }),
            Err(error) => error.downcast(),
        }
    }
}

impl Import<'_, '_> {
    fn page(&mut self, page: Vec<Incoming>) -> Result<()> {
        // The place in `page` of each card's first line.
        let mut places = HashMap::with_capacity(page.len());
        let mut unique: Vec<(Index, Incoming, bool)> = Vec::with_capacity(page.len());
        for incoming in page {
            let index = self.change.keys.index(&incoming.subscriber.supi);
            let repeated = self.admit(index, &incoming)?;
            match places.get(&index) {
                Some(&place) => {
                    let (_, first, _): &mut (_, Incoming, _) = &mut unique[place];
                    first.sqn = first.sqn.max(incoming.sqn);
                }
                None => {
                    places.insert(index, unique.len());
                    unique.push((index, incoming, repeated));
                }
            }
        }
        let indexes: Vec<_> = unique.iter().map(|(index, ..)| *index).collect();
        let stored = self.change.store.cards(&indexes)?;
        let mut writes = Vec::with_capacity(unique.len());
        for ((index, incoming, repeated), stored) in unique.into_iter().zip(stored) {
            let floor = incoming.sqn.unwrap_or_default();
            writes.extend(match stored {
                Some(card) if repeated => (floor > card.floor).then_some(Card { floor, ..card }),
                None if repeated => None,
                stored => self.merge(index, incoming, stored),
            });
        }
        if !self.options.dry_run {
            self.change.store.put(&writes)?;
        }
        Ok(())
    }

    /// Checks a line against the policy and the lines before it. Says whether it is a repeat.
    fn admit(&mut self, index: Index, incoming: &Incoming) -> Result<bool> {
        use std::hash::BuildHasher;
        let Incoming {
            line,
            subscriber:
                Subscriber {
                    supi,
                    method,
                    credentials,
                    amf,
                },
            sqn,
        } = incoming;
        let terms = &self.change.rules.terms;
        let place = |column| {
            if *line == 0 {
                String::new()
            } else {
                format!("line {line}, column {column}: ")
            }
        };
        if !terms.is_home(supi) {
            let homes: Vec<_> = terms.home.iter().map(ToString::to_string).collect();
            let restored =
                |zeros| corekeep_aka::Supi::from_imsi(&format!("{zeros}{}", supi.bare()));
            let lost_zeros = ["0", "00"]
                .into_iter()
                .any(|zeros| restored(zeros).is_ok_and(|supi| terms.is_home(&supi)));
            let advice = match lost_zeros {
                true => {
                    "it seems to have lost its leading zeros; export it again with the column formatted as text"
                }
                false => {
                    "add its network to policy.home_networks and run \"corekeep policy apply\""
                }
            };
            bail!(
                "{}the IMSI is not of a home network ({}); {advice}",
                place("imsi"),
                homes.join(", ")
            );
        }
        if sqn.is_some_and(|sqn| sqn.next().is_none()) {
            bail!(
                "{}the SQN is the last possible one, so the card could never authenticate",
                place("sqn")
            );
        }
        #[allow(
            clippy::cast_possible_truncation,
            reason = "any 32 bits of a keyed hash will do"
        )]
        let fingerprint =
            self.hasher
                .hash_one((credentials.k(), credentials.operator_key(), method, amf))
                as u32;
        let entry = (u32::try_from(*line).unwrap_or(u32::MAX), fingerprint);
        match self.seen.get(&index) {
            None => {
                self.seen.insert(index, entry);
                self.report.sample_keys +=
                    u64::from(corekeep_simfile::is_published_sample(credentials.k()));
                Ok(false)
            }
            Some((_, first)) if *first == fingerprint => {
                self.report.repeated += 1;
                Ok(true)
            }
            Some((first, _)) => bail!(
                "line {line} repeats the subscriber of line {first} with other keys or settings; remove the wrong one"
            ),
        }
    }

    /// What to write for a card's first line, if anything.
    fn merge(&mut self, index: Index, incoming: Incoming, stored: Option<Card>) -> Option<Card> {
        let floor = incoming.sqn.unwrap_or_default();
        let mut record = Record {
            subscriber: incoming.subscriber,
            suspended: false,
        };
        match stored {
            None => self.report.added += 1,
            Some(card) => {
                let old = self.change.open(&card).ok();
                record.suspended = old.as_ref().is_some_and(|old| old.suspended);
                match old {
                    Some(old) if old == record && floor <= card.floor => {
                        self.report.unchanged += 1;
                        return None;
                    }
                    Some(old) if old == record => {
                        self.report.updated += 1;
                        return Some(Card { floor, ..card });
                    }
                    Some(old) if old.subscriber.credentials == record.subscriber.credentials => {
                        self.report.updated += 1
                    }
                    Some(_) if !self.options.replace => {
                        self.report.conflicting += 1;
                        if self.report.conflicting_lines.len() < MAX_LISTED {
                            self.report.conflicting_lines.push(incoming.line);
                        }
                        return None;
                    }
                    _ => self.report.replaced += 1,
                }
                self.change.revoke(&card);
            }
        }
        Some(Card {
            index,
            record: self.change.keys.seal(index, &record),
            floor,
        })
    }
}
