//! A store on another machine. The owner's calls travel one at a time, and carry only what the
//! store itself holds: sealed records, blinded indexes, SQNs, the signed policy and the sealed log.

mod client;
mod session;

use std::fmt::{Debug, Display};

use corekeep_wire::auth::Index;
use serde::{Deserialize, Serialize};

use crate::backend::Standing;
use crate::counter::Counter;
use crate::{Card, KeyUsage, LogEntry, Result, StoredPolicy};
pub(crate) use client::Remote;
pub use session::Session;

/// The most rows that one call may ask for.
const MAX_ROWS: usize = 16_384;

/// Takes an encoded call to a [`Session`], and brings back its reply.
pub type Carrier = Box<dyn FnMut(Vec<u8>) -> Result<Vec<u8>> + Send>;

/// A way to reach a host. It displays as the host's URL.
pub trait Dial: Debug + Display + Send + Sync {
    /// Opens a session. Dropping the carrier ends it, and rolls its transaction back.
    fn dial(&self) -> Result<Carrier>;
}

/// A method of a back end. The reply is the `Result` that the method returns.
#[derive(Serialize, Deserialize)]
enum Call {
    Cards(Vec<Index>),
    Scan(Option<Index>, usize),
    Count,
    Sqns(Vec<Card>),
    Policy,
    PolicyVersion,
    AddKeyUsage(Vec<KeyUsage>),
    KeyUsage,
    Put(Vec<Card>),
    Delete(Vec<Index>),
    PutPolicy(StoredPolicy, u64),
    Log(u64, usize),
    LastLogEntry,
    AppendLog(Vec<LogEntry>),
    Begin(bool),
    End(bool),
    Standing,
    Lock,
    SwapStanding(Standing, Standing),
    Counters(Option<i64>, usize),
    PutCounters(Vec<(i64, Counter)>),
    PutKeyUsage(Vec<KeyUsage>),
    Clear,
}

/// An SQN travels as its six bytes.
pub(crate) mod sqn {
    use corekeep_aka::Sqn;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(crate) fn serialize<S: Serializer>(sqn: &Sqn, serializer: S) -> Result<S::Ok, S::Error> {
        sqn.to_bytes().serialize(serializer)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Sqn, D::Error> {
        Deserialize::deserialize(deserializer).map(Sqn::from_bytes)
    }
}
