//! The tables of a PostgreSQL store, which have a schema to themselves.

use std::path::Path;
use std::sync::Arc;

use tokio_postgres::Row;

use super::session::Session;
use super::url::PostgresUrl;
use crate::{Location, Result, StoreError};

/// The format that this release writes.
const FORMAT: u32 = 1;

/// Counters leave room in their pages, so that an update touches neither another page nor the index.
const TABLES: &str = "
    CREATE TABLE corekeep (
        one boolean PRIMARY KEY DEFAULT true CHECK (one), format integer NOT NULL,
        phase integer NOT NULL DEFAULT 0, move bigint NOT NULL DEFAULT 0,
        deployment text NOT NULL DEFAULT '', destination text NOT NULL DEFAULT '');
    CREATE TABLE cards (idx bytea PRIMARY KEY, record bytea NOT NULL, floor bigint NOT NULL);
    CREATE TABLE policy (
        one boolean PRIMARY KEY DEFAULT true CHECK (one), version bigint NOT NULL, signed bytea NOT NULL);
    CREATE TABLE log (number bigint PRIMARY KEY, sealed bytea NOT NULL);
    CREATE TABLE counters (slot bigint PRIMARY KEY, sqn bigint NOT NULL, floor_seen bigint NOT NULL)
        WITH (fillfactor = 70);
    CREATE TABLE key_usage (id smallint PRIMARY KEY, count bigint NOT NULL, last_used bigint NOT NULL);";

pub(super) fn create(session: &mut Session, url: &PostgresUrl) -> Result<()> {
    session.atomically(|session| {
        session.execute("SELECT pg_advisory_xact_lock(hashtext($1))", &[&url.schema])?;
        if has_store(session, url)? {
            return Err(StoreError::Exists(url.to_string()));
        }
        // IF NOT EXISTS would need the right to make schemas even where one was made for us.
        let lookup = "SELECT FROM pg_namespace WHERE nspname = $1";
        if session.query(lookup, &[&url.schema])?.is_empty() {
            session.batch(&format!("CREATE SCHEMA \"{}\"", url.schema))?;
        }
        session.batch(&format!(
            "{TABLES} INSERT INTO corekeep (format) VALUES ({FORMAT})"
        ))
    })
}

/// Fails unless the schema holds a store of our format.
pub(super) fn check(session: &mut Session, url: &PostgresUrl) -> Result<()> {
    if !has_store(session, url)? {
        return Err(StoreError::Missing(url.to_string()));
    }
    let row = session.query_one("SELECT format, current_setting('fsync') FROM corekeep", &[])?;
    if row.try_get::<_, &str>(1)? == "off" {
        tracing::warn!("PostgreSQL runs with fsync = off, so a power cut can make SQNs repeat");
    }
    check_format(&row, url)
}

pub(super) fn check_format(row: &Row, url: &PostgresUrl) -> Result<()> {
    match row.try_get::<_, i32>("format")?.cast_unsigned() {
        FORMAT => Ok(()),
        found => Err(StoreError::Newer {
            what: url.to_string(),
            found,
            known: FORMAT,
        }),
    }
}

fn has_store(session: &mut Session, url: &PostgresUrl) -> Result<bool> {
    let lookup = "SELECT FROM pg_tables WHERE tablename = 'corekeep' AND schemaname = $1";
    Ok(!session.query(lookup, &[&url.schema])?.is_empty())
}

/// A schema with a random name, for a benchmark or a test. Dropping this drops the schema.
pub struct TemporarySchema {
    url: String,
    parsed: Arc<PostgresUrl>,
}

impl TemporarySchema {
    /// Picks a name in the database of `url`. Nothing is made until a store is.
    pub fn new(url: &str) -> Result<Self> {
        let separator = if url.contains('?') { '&' } else { '?' };
        let name = format!("corekeep_temporary_{:016x}", rand::random::<u64>());
        let url = format!("{url}{separator}schema={name}");
        match Location::parse(&url, Path::new(""))? {
            Location::Postgres(parsed) => Ok(Self { url, parsed }),
            Location::Sqlite(_) | Location::Remote(_) => Err(StoreError::Url(
                "the URL must look like postgres://USER@HOST/DATABASE".into(),
            )),
        }
    }

    /// The URL of a store in it.
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for TemporarySchema {
    fn drop(&mut self) {
        let schema = &self.parsed.schema;
        let sql = format!("DROP SCHEMA IF EXISTS \"{schema}\" CASCADE");
        let dropped = Session::connect(&self.parsed)
            .and_then(|mut session| session.atomically(|session| session.batch(&sql)));
        if let Err(error) = dropped {
            tracing::warn!(%error, schema, "cannot drop a temporary schema");
        }
    }
}
