//! Linux.

mod files;
mod inherited;
mod supervisor;
mod witness;

use std::ffi::CStr;

use gputally_core::Result;

use super::Direct3dDevice;
pub use files::{cache_folders, is_locked_by_another, keep_as_private_as, make_library_folder};
pub use supervisor::Supervisor;

/// This machine's name.
pub fn host_name() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: the buffer is longer than the length given, so it also keeps a final zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether to look for Direct3D's devices.
pub const HAS_DIRECT3D: bool = false;

/// There are none.
pub fn direct3d_devices(_version: u8) -> Result<Vec<Result<Direct3dDevice>>> {
    Ok(Vec::new())
}

/// Whether this process's group has the terminal on stderr.
pub fn is_in_foreground() -> bool {
    // SAFETY: neither call takes a pointer.
    unsafe { libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp() }
}
