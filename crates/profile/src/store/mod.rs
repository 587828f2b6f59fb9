//! The SQLite file: its schema, telling it from other files, writing it and reading it.

mod analyses;
mod appender;
mod database;
mod draft;
mod durable;
mod header;
mod keyword;
mod launches;
mod migrate;
pub(crate) mod read;
pub(crate) mod scan;
pub(crate) mod stream;
mod tables;
mod trim;
mod wal;
mod write;

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

pub use draft::Draft;
pub use durable::Resumed;
pub(crate) use header::identify;
pub use header::{check_destination, is_profile};
pub use keyword::Keyword;
pub(crate) use tables::sites;
pub(crate) use wal::copy_with_log;
pub use wal::remove_stale_logs;

/// The file's `user_version`. Every later release opens every earlier version.
pub const SCHEMA_VERSION: u32 = 2;

/// The file's `application_id`.
const APPLICATION_ID: u32 = u32::from_be_bytes(*b"GPUt");

/// Followed by a metric's id, it names a column of `launches` or `samples`.
const METRIC_COLUMN: &str = "metric_";

/// The columns of `launches` that many runs leave empty. Each is added when it is first used, so
/// that the records before it are no longer.
const LATE_COLUMNS: [&str; 7] =
    ["expected_ns", "expected_duration_ns", "queued_ns", "thread", "stack", "call_ns", "added_ns"];

/// SQLite's integers are signed. No real count or time is cut by this.
fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

/// Opens a database without locks, which a cluster's file systems often lack. None is needed: a
/// draft has one user, and a profile is replaced, never changed.
pub(crate) fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    const LOCKLESS: &str = if cfg!(windows) { "win32-none" } else { "unix-none" };
    if let Some(database) = wal::connect(path, flags) {
        return database;
    }
    // A relative path that begins with `file:` would be read as a URI.
    Connection::open_with_flags_and_vfs(Path::new(".").join(path), flags, LOCKLESS)
}
