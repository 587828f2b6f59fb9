//! On Windows, `run` does not load the probe into OpenCL, so these are never reached.

use std::ffi::{OsString, c_char, c_void};
use std::io;

use gputally_opencl::cl::Table;

/// The libraries that a loader finds besides those in `OCL_ICD_FILENAMES`.
pub fn registered_drivers() -> Vec<OsString> {
    Vec::new()
}

/// Keeps the libraries that hold these functions loaded.
pub fn keep_loaded(_functions: &[usize]) {}

/// The loader's own `clGetExtensionFunctionAddress`.
pub fn loaders_lookup() -> Option<unsafe extern "system" fn(*const c_char) -> *const c_void> {
    None
}

/// Whether a table's launches go through a copy of the probe.
pub fn leads_into_probe(_table: &Table) -> bool {
    false
}

/// Refuses to write a word of a library's data.
///
/// # Safety
/// As on Linux: `place` is an aligned word that holds no code, and that no other thread is using.
pub unsafe fn overwrite(_place: *mut usize, _value: usize) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
