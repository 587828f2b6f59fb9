//! Tells a profile from a truncated, foreign or newer file by SQLite's 100-byte header.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;

use super::{APPLICATION_ID, SCHEMA_VERSION};
use crate::{Error, Fault};

const MAGIC: &[u8] = b"SQLite format 3\0";
pub(super) const HEADER_BYTES: usize = 100;
const PAGE_SIZE_AT: usize = 16;
const PAGE_COUNT_AT: usize = 28;
const USER_VERSION_AT: usize = 60;
const APPLICATION_ID_AT: usize = 68;

/// Succeeds if the file is a whole profile that this release can read.
pub(crate) fn identify(path: &Path) -> Result<(), Fault> {
    let (header, found) = read_header(path)?;
    if header.is_empty() {
        return Err(Fault::Empty);
    }
    if !MAGIC.starts_with(&header[..header.len().min(MAGIC.len())]) {
        return Err(Fault::Foreign(hint(&header)));
    }
    if header.len() < HEADER_BYTES {
        return Err(Fault::Truncated { found, expected: HEADER_BYTES as u64 });
    }
    let word = |at: usize| u32::from_be_bytes(std::array::from_fn(|i| header[at + i]));
    if word(APPLICATION_ID_AT) != APPLICATION_ID {
        return Err(Fault::Foreign(": it is another program's SQLite database"));
    }
    if word(USER_VERSION_AT) > SCHEMA_VERSION {
        return Err(Fault::Newer(word(USER_VERSION_AT)));
    }
    let expected = page_bytes(&header) * u64::from(word(PAGE_COUNT_AT));
    if found < expected { Err(Fault::Truncated { found, expected }) } else { Ok(()) }
}

pub(super) fn page_bytes(header: &[u8]) -> u64 {
    match u16::from_be_bytes([header[PAGE_SIZE_AT], header[PAGE_SIZE_AT + 1]]) {
        1 => 1 << 16,
        bytes => bytes.into(),
    }
}

/// Whether gputally wrote this file as a profile, even if this release cannot read it.
pub fn is_profile(path: &Path) -> bool {
    match identify(path) {
        Ok(()) | Err(Fault::Newer(_)) => true,
        Err(Fault::Truncated { found, .. }) => found >= HEADER_BYTES as u64,
        Err(_) => false,
    }
}

/// Refuses a path that holds anything but a profile or an empty file, as `mktemp` makes.
pub fn check_destination(path: &Path) -> Result<(), Error> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(Fault::unwritable(error).at(path)),
        Ok(file) if !file.is_file() || (file.len() > 0 && !is_profile(path)) => {
            Err(Fault::Occupied.at(path))
        }
        Ok(file) if file.permissions().readonly() => {
            Err(Fault::unwritable("it is read-only; choose another name or remove it").at(path))
        }
        Ok(_) => Ok(()),
    }
}

fn read_header(path: &Path) -> Result<(Vec<u8>, u64), Fault> {
    let metadata = fs::metadata(path).map_err(Fault::unreadable)?;
    if !metadata.is_file() {
        return Err(Fault::unreadable("it is not a regular file; save the profile to one first"));
    }
    let mut header = Vec::new();
    let file = File::open(path).map_err(Fault::unreadable)?;
    file.take(HEADER_BYTES as u64).read_to_end(&mut header).map_err(Fault::unreadable)?;
    Ok((header, metadata.len()))
}

/// What to do with the files that are most often taken for a profile.
fn hint(header: &[u8]) -> &'static str {
    match header {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'P', b'K', 3, 4, ..] => {
            ": it is compressed; unpack it first"
        }
        _ if header.starts_with(b"gputally spool") => ": it is part of a spool; name its folder",
        _ if header.starts_with(b"version https://git-lfs") => {
            ": it is a Git LFS pointer; run `git lfs pull`"
        }
        _ => "; give the file that `gputally run` wrote",
    }
}
