//! Linux.

mod files;
mod supervisor;
mod witness;

use std::ffi::CStr;

pub use files::{cache_folders, is_locked_by_another, make_library_folder};
pub use supervisor::Supervisor;

/// This machine's name.
pub fn host_name() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: the buffer is longer than the length given, so it also keeps a final zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}
