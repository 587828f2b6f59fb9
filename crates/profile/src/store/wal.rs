//! Profiles that a SQLite tool has switched to write-ahead logging, which the lockless way of
//! opening a file cannot read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

/// If the file has changes in a log beside it, a copy that holds them in its own pages.
pub(crate) fn copy_with_log(path: &Path) -> io::Result<Option<(PathBuf, TempDir)>> {
    let has_log = |path: &PathBuf| fs::metadata(beside(path, "-wal")).is_ok_and(|it| it.len() > 0);
    let Some(path) = switched(path).filter(has_log) else { return Ok(None) };
    let scratch = TempDir::new()?;
    let copy = scratch.path().join("profile");
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
        .and_then(|database| database.execute("VACUUM INTO ?", [copy.to_string_lossy()]))
        .map_err(io::Error::other)?;
    Ok(Some((copy, scratch)))
}

/// Opens the file for reading, if it is such a one.
pub(super) fn connect(path: &Path, flags: OpenFlags) -> Option<rusqlite::Result<Connection>> {
    let path = switched(path)?;
    // With no changes in a log, nothing need be made beside it, so its folder may be read-only.
    let bytes = path.as_os_str().as_encoded_bytes();
    let escaped: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
    let uri = format!("file:{escaped}?immutable=1");
    Some(Connection::open_with_flags(uri, flags | OpenFlags::SQLITE_OPEN_URI))
}

/// The file's full path, if it is such a one.
fn switched(path: &Path) -> Option<PathBuf> {
    const READ_VERSION_AT: usize = 19;
    const WAL: u8 = 2;
    let mut header = [0; READ_VERSION_AT + 1];
    File::open(path).and_then(|mut file| file.read_exact(&mut header)).ok()?;
    (header[READ_VERSION_AT] == WAL).then(|| fs::canonicalize(path).ok())?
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
