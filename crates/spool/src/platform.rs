//! What the spool needs from the operating system.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use memmap2::{Advice, MmapMut};

/// A probe asks several times for each launch, and `SystemTime` adds 150 instructions.
#[inline]
pub fn unix_time_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_REALTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The longest file that this process may make (`ulimit -f`). Going past it raises `SIGXFSZ`.
pub fn file_size_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: it writes to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}

/// Sets the disk's room aside, since a store to a mapped page that finds none raises `SIGBUS`.
pub fn reserve(file: &File, bytes: usize) -> io::Result<()> {
    const NO_COPY_ON_WRITE: libc::c_long = 0x0080_0000;
    if bytes > file_size_limit() {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    let mut flags: libc::c_long = 0;
    // SAFETY: the descriptor is open, and the flags are a local.
    let error = unsafe {
        // Btrfs would otherwise need new room whenever a page is written again. Others refuse this.
        if libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETFLAGS, &mut flags) == 0 {
            libc::ioctl(file.as_raw_fd(), libc::FS_IOC_SETFLAGS, &(flags | NO_COPY_ON_WRITE));
        }
        libc::posix_fallocate(file.as_raw_fd(), 0, bytes as libc::off_t)
    };
    if error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(error)) }
}

/// Takes the page faults now, where one that fails is an error and no signal.
pub fn fault_in(mapping: &MmapMut) -> io::Result<()> {
    match mapping.advise(Advice::PopulateWrite) {
        Err(error) if error.raw_os_error() == Some(libc::EFAULT) => {
            Err(io::ErrorKind::StorageFull.into())
        }
        // Before Linux 5.14, each page is faulted in at its first use.
        _ => Ok(()),
    }
}

/// A forked child must not keep its parent's files, and the lock on one, alive.
pub fn keep_from_children(mapping: &MmapMut) {
    let _ = mapping.advise(Advice::DontFork);
}

/// What to keep so that a file's lock lasts. Here its mapping does that, with no descriptor.
pub fn lock_holder(_file: File) -> Option<File> {
    None
}
