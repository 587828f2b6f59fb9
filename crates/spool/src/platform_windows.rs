//! What the spool needs from Windows.

use std::fs::File;
use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use memmap2::MmapMut;

pub fn unix_time_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

/// Windows has no such limit.
pub fn file_size_limit() -> usize {
    usize::MAX
}

/// A file that is not sparse gets its room with its length.
pub fn reserve(file: &File, bytes: usize) -> io::Result<()> {
    file.set_len(bytes as u64)
}

/// Each page is faulted in at its first use.
pub fn fault_in(_mapping: &MmapMut) -> io::Result<()> {
    Ok(())
}

/// There is no `fork`.
pub fn keep_from_children(_mapping: &MmapMut) {}

/// What to keep so that a file's lock lasts. No program closes handles that it did not open.
pub fn lock_holder(file: File) -> Option<File> {
    Some(file)
}
