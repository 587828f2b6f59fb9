//! What the spool needs from Windows.

use std::fs::File;
use std::io;
use std::path::Path;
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

/// Its room is the file's for good.
pub fn stores_need_room(_file: &File) -> bool {
    false
}

/// No store needs it.
///
/// # Safety
/// It does nothing.
#[expect(unsafe_code, reason = "it has the signature that it has elsewhere")]
pub unsafe fn copy_by_kernel<const N: usize>(_copies: [(*mut u8, &[u8]); N]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// No store fails, so no file is flagged.
pub fn set_flag(_path: &Path, _is_set: bool) {}

pub fn has_flag(_path: &Path) -> bool {
    false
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

pub fn prefetch(_address: *const u8) {}
