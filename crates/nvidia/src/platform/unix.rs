//! Linux.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

pub const DRIVER: &str = "libcuda.so.1";
pub const NVML: &str = "libnvidia-ml.so.1";
/// CUPTI's file names, each with the CUDA major version that it needs.
pub const CUPTI: [(&str, u32); 2] = [("libcupti.so.13", 13), ("libcupti.so.12", 12)];
pub const PERF_HOST: &str = "libnvperf_host.so";
pub const PERF_TARGET: &str = "libnvperf_target.so";

/// The path of a library in this process whose file name starts with `prefix`.
pub fn loaded_library(prefix: &str) -> Option<PathBuf> {
    unsafe extern "C" fn note(
        info: *mut libc::dl_phdr_info,
        _: usize,
        paths: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid entry, and `paths` is the vector below.
        unsafe {
            let name = OsStr::from_bytes(CStr::from_ptr((*info).dlpi_name).to_bytes());
            (*paths.cast::<Vec<PathBuf>>()).push(name.into());
        }
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: `note` keeps to the callback's contract.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
    let named = |name: &OsStr| name.as_bytes().starts_with(prefix.as_bytes());
    paths.into_iter().find(|path| path.file_name().is_some_and(named))
}

/// An empty file that every user of this machine can lock.
pub fn shared_lock_file(name: &str) -> io::Result<File> {
    // Not the temporary folder: jobs that share a GPU often have one each.
    let path = PathBuf::from("/dev/shm").join(name);
    let mut options = OpenOptions::new();
    options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    if let Ok(made) = options.clone().write(true).create_new(true).open(&path) {
        made.set_permissions(PermissionsExt::from_mode(0o444))?;
    }
    options.open(path)
}

/// The Unix time at which `CLOCK_MONOTONIC_RAW` was 0.
pub fn boot_time_ns() -> u64 {
    let unix_ns = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64);
    unix_ns.saturating_sub(raw_uptime_ns())
}

pub fn raw_uptime_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is there to be written.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Frees what C code allocated with `malloc`.
///
/// # Safety
/// `memory` is null or such an allocation, and is not used again.
pub unsafe fn free(memory: *mut c_void) {
    // SAFETY: by the contract.
    unsafe { libc::free(memory) }
}
