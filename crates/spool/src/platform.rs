//! What the spool needs from the operating system.

use std::fs::{self, File, Permissions};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use memmap2::{Advice, MmapMut};

const NO_COPY_ON_WRITE: libc::c_long = 0x0080_0000;

/// A probe asks several times for each launch, and `SystemTime` adds 150 instructions.
#[inline]
pub fn unix_time_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_REALTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Has the processor fetch a line of memory, so that a later store does not wait for it.
#[inline(always)]
pub fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is a hint, for which any address will do.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T1);
    }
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
    if bytes > file_size_limit() {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    // SAFETY: the descriptor is open, and the flags are a local.
    let error = unsafe {
        // Btrfs would otherwise need new room whenever a page is written again. Others refuse this.
        if let Some(flags) = flags_of(file) {
            libc::ioctl(file.as_raw_fd(), libc::FS_IOC_SETFLAGS, &(flags | NO_COPY_ON_WRITE));
        }
        libc::posix_fallocate(file.as_raw_fd(), 0, bytes as libc::off_t)
    };
    if error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(error)) }
}

fn flags_of(file: &File) -> Option<libc::c_long> {
    let mut flags = 0;
    // SAFETY: the descriptor is open, and the flags are a local.
    (unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETFLAGS, &mut flags) } == 0)
        .then_some(flags)
}

/// Whether a store to a page that [`reserve`] has seen to may still need room, as on Btrfs after a
/// snapshot. ZFS is not among these: it looks for room only as it writes a page out.
pub fn stores_need_room(file: &File) -> bool {
    const BCACHEFS_BTRFS_LUSTRE_NILFS: [u32; 4] = [0xca45_1a4e, 0x9123_683e, 0x0bd0_0bd0, 0x3434];
    let mut system = MaybeUninit::<libc::statfs>::zeroed();
    // SAFETY: the descriptor is open, and zeroes are a valid `statfs`.
    let kind = unsafe {
        libc::fstatfs(file.as_raw_fd(), system.as_mut_ptr());
        system.assume_init().f_type as u32
    };
    // The flag shows Btrfs through a container's overlay.
    BCACHEFS_BTRFS_LUSTRE_NILFS.contains(&kind)
        || flags_of(file).is_some_and(|flags| flags & NO_COPY_ON_WRITE != 0)
}

/// Has the kernel make each copy, in order. Where a store of ours would raise `SIGBUS`, it stops
/// and says so.
///
/// # Safety
/// Each address must be one at which the caller may write those bytes.
pub unsafe fn copy_by_kernel<const N: usize>(copies: [(*mut u8, &[u8]); N]) -> io::Result<()> {
    let span = |at: *const u8, iov_len| libc::iovec { iov_base: at as _, iov_len };
    let into = copies.map(|(at, bytes)| span(at, bytes.len()));
    let from = copies.map(|(_, bytes)| span(bytes.as_ptr(), bytes.len()));
    // SAFETY: the caller's promise. The thread is named, since the main one may have ended.
    let copied = unsafe {
        let thread = libc::syscall(libc::SYS_gettid) as libc::pid_t;
        libc::process_vm_readv(thread, into.as_ptr(), N as _, from.as_ptr(), N as _, 0)
    };
    let error = (copied < 0).then(io::Error::last_os_error);
    match error.filter(|error| error.raw_os_error() != Some(libc::EFAULT)) {
        Some(error) => Err(error),
        None if copied == from.iter().map(|it| it.iov_len as isize).sum::<isize>() => Ok(()),
        None => Err(io::ErrorKind::StorageFull.into()),
    }
}

/// One bit that a file can take on a full disk: its owner's right to execute it.
pub fn set_flag(path: &Path, is_set: bool) {
    let Ok(mode) = fs::metadata(path).map(|it| it.permissions().mode()) else { return };
    let mode = if is_set { mode | libc::S_IXUSR } else { mode & !libc::S_IXUSR };
    let _ = fs::set_permissions(path, Permissions::from_mode(mode));
}

pub fn has_flag(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|it| it.permissions().mode() & libc::S_IXUSR != 0)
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
