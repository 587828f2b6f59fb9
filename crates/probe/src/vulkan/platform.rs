//! What the layer needs from the operating system.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use ash::vk;

/// The host's clock that drivers can read together with their own.
pub const HOST_DOMAIN: vk::TimeDomainKHR = vk::TimeDomainKHR::CLOCK_MONOTONIC;

/// How long ago [`HOST_DOMAIN`] had this reading, in nanoseconds.
pub fn age_ns(reading: u64) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for the call.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    (now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64).wrapping_sub(reading)
}

/// Fills `bytes` from this process's memory as far as that is mapped, and returns how far.
pub fn read_own_memory(address: usize, bytes: &mut [u8]) -> io::Result<usize> {
    File::open("/proc/self/mem")?.read_at(bytes, address as u64)
}
