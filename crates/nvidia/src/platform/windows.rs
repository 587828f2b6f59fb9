//! Windows, where CUPTI is not looked for yet: its file name there changes with each toolkit.

use std::ffi::c_void;
use std::fs::{File, OpenOptions};
use std::io;
use std::path::PathBuf;

pub const DRIVER: &str = "nvcuda.dll";
pub const NVML: &str = "nvml.dll";
/// CUPTI's file names, each with the CUDA major version that it needs.
pub const CUPTI: [(&str, u32); 0] = [];
pub const PERF_HOST: &str = "nvperf_host.dll";
pub const PERF_TARGET: &str = "nvperf_target.dll";

/// The path of a library in this process whose file name starts with `prefix`.
pub fn loaded_library(_prefix: &str) -> Option<PathBuf> {
    None
}

/// An empty file that this user's processes can lock.
pub fn shared_lock_file(name: &str) -> io::Result<File> {
    OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(false)
        .open(std::env::temp_dir().join(name))
}

/// CUPTI is not used here, so none of its times needs this.
pub fn boot_time_ns() -> u64 {
    0
}

/// Leaks what C code allocated: another library's C runtime has a heap of its own.
///
/// # Safety
/// `memory` is not used again.
pub unsafe fn free(_memory: *mut c_void) {}
