//! Reads the SIM keys of a running Open5GS or free5GC, and overwrites them there.
//!
//! It has a small MongoDB client of its own. The official driver is asynchronous, brings a DNS
//! resolver and another set of cryptography crates, and keeps replies in buffers that it does not
//! wipe; all that is needed here is `find`, `update` and SCRAM.

#![forbid(unsafe_code)]

mod database;
mod home_keys;
mod mongo;
mod record;

pub use database::{Collection, Core, Database, Scan};
pub use home_keys::read_home_keys;
pub use mongo::{Access, Address};
pub use record::Record;
