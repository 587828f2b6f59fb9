//! Profiles that a SQLite tool has switched to write-ahead logging, which the lockless way of
//! opening a file cannot read.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

/// Opens the file for reading, if it is such a one.
pub(super) fn connect(path: &Path, flags: OpenFlags) -> Option<rusqlite::Result<Connection>> {
    const READ_VERSION_AT: usize = 19;
    const WAL: u8 = 2;
    let mut header = [0; READ_VERSION_AT + 1];
    File::open(path).and_then(|mut file| file.read_exact(&mut header)).ok()?;
    if header[READ_VERSION_AT] != WAL {
        return None;
    }
    let path = fs::canonicalize(path).ok()?;
    if fs::metadata(beside(&path, "-wal")).is_ok_and(|log| log.len() > 0) {
        return Some(Connection::open_with_flags(path, flags));
    }
    // With no changes in a log, nothing need be made beside it, so its folder may be read-only.
    let bytes = path.as_os_str().as_encoded_bytes();
    let escaped: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
    let uri = format!("file:{escaped}?immutable=1");
    Some(Connection::open_with_flags(uri, flags | OpenFlags::SQLITE_OPEN_URI))
}

/// Removes what a tool left beside a profile that has been replaced. SQLite would take it for the
/// new one's changes.
pub fn remove_stale_logs(profile: &Path) {
    for suffix in ["-wal", "-shm", "-journal"] {
        let _ = fs::remove_file(beside(profile, suffix));
    }
}

pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
