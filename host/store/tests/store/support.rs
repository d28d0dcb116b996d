//! Places for stores, and made-up rows.

use std::path::Path;
use std::time::{Duration, Instant};

use corekeep_aka::Sqn;
use corekeep_store::{
    Card, Database, Draw, Drawn, Location, LogEntry, Resync, StoredPolicy, TemporarySchema,
    Transaction,
};
use corekeep_wire::auth::Index;
use tempfile::TempDir;

pub const POSTGRES: &str = "COREKEEP_TEST_POSTGRES";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Sqlite,
    Postgres,
}

impl Kind {
    pub fn is_available(self) -> bool {
        self == Self::Sqlite || std::env::var(POSTGRES).is_ok_and(|url| !url.is_empty())
    }
}

/// A place with no store yet, which is emptied when this is dropped.
pub struct Site {
    pub url: String,
    pub location: Location,
    pub directory: TempDir,
    _schema: Option<TemporarySchema>,
}

impl Site {
    pub fn new(kind: Kind) -> Self {
        let directory = TempDir::new().unwrap();
        let schema = (kind == Kind::Postgres)
            .then(|| TemporarySchema::new(&std::env::var(POSTGRES).unwrap()).unwrap());
        let url = schema.as_ref().map_or("sqlite:store", TemporarySchema::url);
        Self {
            location: Location::parse(url, directory.path()).unwrap(),
            url: url.into(),
            directory,
            _schema: schema,
        }
    }

    /// Makes a store with policy 1 and the cards numbered below `cards`.
    pub fn filled(&self, cards: u32) -> Box<dyn Database> {
        let mut database = self.location.create().unwrap();
        let mut change = Transaction::write(database.as_mut()).unwrap();
        change.put_policy(&policy(1), 0).unwrap();
        change.put(&Vec::from_iter((0..cards).map(card))).unwrap();
        change.commit().unwrap();
        database
    }

    pub fn open(&self) -> Box<dyn Database> {
        self.location.open().unwrap()
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

/// Indexes are spread over the whole range, as hashes are.
pub fn index(number: u32) -> Index {
    let spread = u128::from(number).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    Index(spread.to_be_bytes())
}

pub fn card(number: u32) -> Card {
    Card {
        index: index(number),
        record: format!("\0'record\\ {number}").into(),
        floor: Sqn::ZERO,
    }
}

pub fn floored(number: u32, seq: u64) -> Card {
    Card {
        floor: sqn(seq),
        ..card(number)
    }
}

pub fn sqn(seq: u64) -> Sqn {
    Sqn::from_u64(seq * Sqn::IND_SLOTS as u64).unwrap()
}

pub fn policy(version: u64) -> StoredPolicy {
    StoredPolicy {
        version,
        signed: format!("policy {version}").into(),
    }
}

pub fn entry(number: u64) -> LogEntry {
    LogEntry {
        number,
        sealed: format!("entry {number}").into(),
    }
}

pub fn draw(number: u32) -> Draw {
    Draw {
        index: index(number),
        resync: None,
    }
}

pub fn resync(number: u32, seq: u64, recent: bool) -> Draw {
    let card_sqn = sqn(seq);
    Draw {
        resync: Some(Resync { card_sqn, recent }),
        ..draw(number)
    }
}

/// The SEQ that was issued.
pub fn seq(drawn: Drawn) -> u64 {
    match drawn {
        Drawn::Issued { sqn, .. } => sqn.into_sqn().seq(),
        other => panic!("nothing was issued: {other:?}"),
    }
}

pub fn seqs(database: &mut dyn Database, draws: &[Draw]) -> Vec<u64> {
    let (_, drawn) = database.draw(draws).unwrap();
    drawn.into_iter().map(seq).collect()
}

pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed().as_secs() < 60,
            "waited in vain for {what}"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Asserts that a call fails with an error of this shape.
#[macro_export]
#[doc(hidden)]
macro_rules! refused {
    ($call:expr, $shape:pat) => {{
        #[allow(unused_imports, reason = "the shape may be a wildcard")]
        use corekeep_store::StoreError::*;
        match $call {
            Err(error @ $shape) => error.to_string(),
            Err(other) => panic!("another error: {other:?}"),
            Ok(_) => panic!("it succeeded"),
        }
    }};
}
