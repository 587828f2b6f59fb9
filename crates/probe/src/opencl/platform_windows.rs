//! On Windows, `run` does not load the probe into OpenCL, so these are never reached.

use std::ffi::OsString;
use std::io;

/// The libraries that a loader finds besides those in `OCL_ICD_FILENAMES`.
pub fn registered_drivers() -> Vec<OsString> {
    Vec::new()
}

/// Keeps the libraries that hold these functions loaded.
pub fn keep_loaded(_functions: &[usize]) {}

/// Whether any of these functions is in a copy of the probe.
pub fn leads_into_probe(_functions: &[usize]) -> bool {
    false
}

/// Refuses to write a word of a library's data.
///
/// # Safety
/// As on Linux: `place` is an aligned word that holds no code, and that no other thread is using.
pub unsafe fn overwrite(_place: *mut usize, _value: usize) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
