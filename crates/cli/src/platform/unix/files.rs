//! Private folders and locks.

use std::fs::{self, DirBuilder, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io, mem};

/// The places for this user's cache, best first.
pub fn cache_folders() -> Vec<PathBuf> {
    let home = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let temporary = env::temp_dir().join(format!("gputally-{}", user()));
    home.map(|folder| folder.join("gputally")).into_iter().chain([temporary]).collect()
}

/// Makes a folder that libraries can be loaded from, and that no other user can change or replace.
pub fn make_library_folder(folder: &Path) -> io::Result<()> {
    const WRITABLE_BY_ALL: u32 = 0o002;
    const STICKY: u32 = 0o1000;

    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    for path in folder.ancestors().take(2) {
        let (link, target) = (fs::symlink_metadata(path)?, fs::metadata(path)?);
        if [link.uid(), target.uid()].iter().any(|&owner| owner != user() && owner != 0) {
            return Err(io::Error::other("it belongs to another user"));
        }
        if target.mode() & (WRITABLE_BY_ALL | STICKY) == WRITABLE_BY_ALL {
            return Err(io::Error::other("other users can write to it"));
        }
    }
    if forbids_execution(&File::open(folder)?) {
        return Err(io::Error::other("its file system is mounted noexec"));
    }
    Ok(())
}

/// Closes a folder to all but its owner, if there is a file `model` that not everyone may read.
pub fn keep_as_private_as(folder: &Path, model: &Path) {
    const READABLE_BY_ALL: u32 = 0o044;
    if fs::metadata(model).is_ok_and(|model| model.mode() & READABLE_BY_ALL != READABLE_BY_ALL) {
        // Some file systems have no modes.
        let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
    }
}

/// Takes the file's lock until it is closed, unless another process has it. Where the file system
/// has no locks, nobody has it.
pub fn is_locked_by_another(file: &File) -> bool {
    // SAFETY: the descriptor is open.
    let status = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) };
    status != 0 && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
}

fn forbids_execution(folder: &File) -> bool {
    // SAFETY: the structure holds only integers, and the descriptor is open.
    unsafe {
        let mut status: libc::statvfs = mem::zeroed();
        libc::fstatvfs(folder.as_raw_fd(), &mut status) == 0 && status.f_flag & libc::ST_NOEXEC != 0
    }
}

fn user() -> u32 {
    // SAFETY: this call has no preconditions.
    unsafe { libc::geteuid() }
}
