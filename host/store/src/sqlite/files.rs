//! The two files of an SQLite store, their schemas and their settings.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use crate::{Result, StoreError};

/// The format that this release writes, kept in `user_version`.
const FORMAT: u32 = 1;

pub(super) struct Layout {
    name: &'static str,
    application_id: u32,
    schema: &'static str,
    page_size: u32,
    /// Pages of log after which a commit also copies the log into the file.
    checkpoint_pages: u32,
    cache_kib: u32,
    busy_wait: Duration,
}

/// Written only by the owner.
pub(super) const RECORDS: Layout = Layout {
    name: "records.db",
    application_id: u32::from_be_bytes(*b"CkRc"),
    schema: "CREATE TABLE cards (
                 idx BLOB PRIMARY KEY, record BLOB NOT NULL, floor INTEGER NOT NULL
             ) STRICT, WITHOUT ROWID;
             CREATE TABLE policy (
                 id INTEGER PRIMARY KEY CHECK (id = 0), version INTEGER NOT NULL, signed BLOB NOT NULL
             ) STRICT;
             CREATE TABLE log (number INTEGER PRIMARY KEY, sealed BLOB NOT NULL) STRICT;",
    page_size: 4096,
    checkpoint_pages: 1000,
    cache_kib: 32 * 1024,
    busy_wait: Duration::from_secs(60),
};

/// Written only by servers and by a move. Each authentication dirties a random page, so pages are small.
pub(super) const SQNS: Layout = Layout {
    name: "sqns.db",
    application_id: u32::from_be_bytes(*b"CkSq"),
    schema: "CREATE TABLE counters (
                 slot INTEGER PRIMARY KEY, sqn INTEGER NOT NULL, floor_seen INTEGER NOT NULL
             ) STRICT;
             CREATE TABLE key_usage (
                 id INTEGER PRIMARY KEY, count INTEGER NOT NULL, last_used INTEGER NOT NULL
             ) STRICT;
             CREATE TABLE standing (
                 phase INTEGER NOT NULL, move INTEGER NOT NULL,
                 deployment TEXT NOT NULL, destination TEXT NOT NULL
             ) STRICT;
             INSERT INTO standing VALUES (0, 0, '', '');",
    page_size: 1024,
    checkpoint_pages: 16_000,
    cache_kib: 40 * 1024,
    busy_wait: Duration::from_secs(5),
};

/// The records' draft comes first and takes its name last. While it exists, whatever is beside it is
/// the remains of a crash, and is made again.
pub(super) fn create(directory: &Path) -> Result<()> {
    let failed = |error| StoreError::Failed(format!("{}: {error}", directory.display()));
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory)
        .map_err(failed)?;
    let handle = File::open(directory).map_err(failed)?;
    match handle.try_lock() {
        Err(TryLockError::WouldBlock) => return Err(StoreError::Busy),
        other => other.map_err(|error| failed(error.into()))?,
    }
    let path = |layout: &Layout, suffix| directory.join(format!("{}{suffix}", layout.name));
    let unfinished = path(&RECORDS, ".new").exists();
    if path(&RECORDS, "").exists() || (path(&SQNS, "").exists() && !unfinished) {
        return Err(StoreError::Exists(directory.display().to_string()));
    }
    for layout in [RECORDS, SQNS] {
        for suffix in ["-wal", "-shm", ".new-wal", ".new-shm", ".new-journal"] {
            let _ = fs::remove_file(path(&layout, suffix));
        }
        let draft = path(&layout, ".new");
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)
            .map_err(failed)?;
        let Layout {
            application_id,
            schema,
            page_size,
            ..
        } = layout;
        // The log is turned on last, so that nothing is left in one under the draft's name.
        Connection::open(&draft)?.execute_batch(&format!(
            "PRAGMA page_size = {page_size}; PRAGMA synchronous = FULL;
             BEGIN; {schema}
             PRAGMA application_id = {application_id}; PRAGMA user_version = {FORMAT}; COMMIT;
             PRAGMA journal_mode = WAL;"
        ))?;
    }
    for layout in [SQNS, RECORDS] {
        fs::rename(path(&layout, ".new"), path(&layout, ""))
            .and_then(|()| handle.sync_all())
            .map_err(failed)?;
    }
    // The directory may be new. Its parent need not be readable.
    let parent = File::open(directory.join(".."));
    parent.map_or(Ok(()), |parent| parent.sync_all().map_err(failed))
}

/// Never creates a file: a store that lost its SQNs must not start again from zero.
pub(super) fn open(directory: &Path, layout: &Layout) -> Result<Connection> {
    let path = directory.join(layout.name);
    let what = || path.display().to_string();
    if let Err(error) = path.metadata() {
        return Err(match error.kind() {
            std::io::ErrorKind::NotFound => StoreError::Missing(what()),
            _ => StoreError::Failed(format!("{}: {error}", what())),
        });
    }
    let named = |error| StoreError::Failed(format!("{}: {error}", what()));
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(&path, flags).map_err(named)?;
    connection.busy_timeout(layout.busy_wait)?;
    let number = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    if number("application_id").map_err(named)? != layout.application_id {
        return Err(StoreError::Missing(what()));
    }
    let found = number("user_version").map_err(named)?;
    if found != FORMAT {
        return Err(StoreError::Newer {
            what: what(),
            found,
            known: FORMAT,
        });
    }
    connection
        .execute_batch(&format!(
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; PRAGMA trusted_schema = OFF;
             PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864;
             PRAGMA cache_size = -{}; PRAGMA wal_autocheckpoint = {};",
            layout.cache_kib, layout.checkpoint_pages
        ))
        .map_err(named)?;
    Ok(connection)
}
