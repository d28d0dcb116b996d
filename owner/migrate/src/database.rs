//! The collections in which a core keeps keys.

use std::fmt;

use anyhow::{Context, Result, anyhow};
use bson::raw::{RawArrayBuf, RawDocument, cstr};
use bson::rawdoc;

use crate::mongo::{Connection, NOT_MONGODB, number, refusal};
use crate::{Access, Address, Record};

/// The most documents in a page.
const PAGE: i32 = 1000;

/// A core that keeps its subscribers in MongoDB.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are names")]
pub enum Core {
    Open5gs,
    Free5gc,
}

/// A collection that holds keys.
#[derive(Debug, Clone, Copy)]
pub struct Collection {
    /// Its name.
    pub name: &'static str,
    /// Whether the core authenticates from it. Another is only a copy, whose SQNs are stale.
    pub is_live: bool,
    pub(crate) core: Core,
}

impl Core {
    /// Its collections, the live one first.
    pub fn collections(self) -> Vec<Collection> {
        let names: &[_] = match self {
            Self::Open5gs => &["subscribers"],
            Self::Free5gc => &[
                "subscriptionData.authenticationData.authenticationSubscription",
                "subscriptionData.authenticationData.webAuthenticationSubscription",
            ],
        };
        let collection = |(place, name): (usize, &&'static str)| Collection {
            name,
            is_live: place == 0,
            core: self,
        };
        names.iter().enumerate().map(collection).collect()
    }
}

impl fmt::Display for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Open5gs => "Open5GS",
            Self::Free5gc => "free5GC",
        })
    }
}

/// A core's database.
pub struct Database {
    connection: Connection,
    name: String,
    hosts: String,
}

/// A reading of a collection, in the order of its ids.
pub struct Scan {
    collection: Collection,
    /// `None` before the first page, and 0 after the last.
    cursor: Option<i64>,
}

impl Scan {
    /// Starts at the beginning.
    pub fn new(collection: Collection) -> Self {
        let cursor = None;
        Self { collection, cursor }
    }
}

impl Database {
    /// Connects. Unless the address names a database, it is the one that the core ships with.
    pub fn open(core: Core, address: &Address, access: &Access<'_>) -> Result<Self> {
        let usual = || core.to_string().to_lowercase();
        Ok(Self {
            connection: Connection::open(address, access)
                .with_context(|| format!("MongoDB at {address}"))?,
            name: address.database.clone().unwrap_or_else(usual),
            hosts: address.to_string(),
        })
    }

    /// Whether keys would cross a network without TLS.
    pub fn is_exposed(&self) -> bool {
        self.connection.is_exposed
    }

    /// The next documents, or `None` at the end.
    pub fn page(&mut self, scan: &mut Scan) -> Result<Option<Vec<Record>>> {
        let name = scan.collection.name;
        let command = match scan.cursor {
            Some(0) => return Ok(None),
            Some(id) => rawdoc! { "getMore": id, "collection": name, "batchSize": PAGE },
            None => {
                let mut find = rawdoc! { "find": name, "sort": { "_id": 1 }, "batchSize": PAGE };
                if scan.collection.core == Core::Open5gs {
                    find.append(cstr!("projection"), rawdoc! { "imsi": 1, "security": 1 });
                }
                find
            }
        };
        let batch = if scan.cursor.is_none() {
            "firstBatch"
        } else {
            "nextBatch"
        };
        let page = self.connection.run(&self.name, command).and_then(|reply| {
            let cursor = reply
                .body()?
                .get_document("cursor")
                .or(Err(anyhow!(NOT_MONGODB)))?;
            scan.cursor = Some(number(cursor, "id").context(NOT_MONGODB)?);
            let documents = cursor
                .get_array(batch)
                .or(Err(anyhow!(NOT_MONGODB)))?
                .into_iter();
            let records = documents.map(|document| {
                let document = document.ok().and_then(|it| it.as_document());
                Record::new(scan.collection.core, document.context(NOT_MONGODB)?)
            });
            let records = records.collect::<Result<Vec<_>>>()?;
            // Otherwise a scan could go on for ever.
            anyhow::ensure!(!records.is_empty() || scan.cursor == Some(0), NOT_MONGODB);
            Ok(records)
        });
        page.map(Some)
            .with_context(|| format!("cannot read {name} of {self}"))
    }

    /// Durably replaces the keys of these records, each at one stroke, and counts those replaced.
    ///
    /// A document whose SQN or keys have changed since it was read is left alone.
    pub fn overwrite(&mut self, collection: Collection, records: &[&Record]) -> Result<u64> {
        let mut updates = RawArrayBuf::new();
        for update in records.iter().filter_map(|record| record.overwrite()) {
            updates.push(update);
        }
        if updates.is_empty() {
            return Ok(0);
        }
        let name = collection.name;
        let command = rawdoc! {
            "update": name,
            "updates": updates,
            "writeConcern": { "w": "majority", "j": true, "wtimeout": 30_000 },
        };
        let count = self.connection.run(&self.name, command).and_then(|reply| {
            let reply = reply.body()?;
            match write_error(reply) {
                Some(error) => Err(refusal(error)),
                None => (number(reply, "n").and_then(|n| n.try_into().ok())).context(NOT_MONGODB),
            }
        });
        count.with_context(|| format!("cannot write {name} of {self}"))
    }
}

fn write_error(reply: &RawDocument) -> Option<&RawDocument> {
    let first = || reply.get_array("writeErrors").ok()?.get_document(0).ok();
    first().or(reply.get_document("writeConcernError").ok())
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the database {} at {}", self.name, self.hosts)
    }
}
