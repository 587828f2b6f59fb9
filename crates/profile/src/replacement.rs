//! The one way in which an output is written: whole or not at all, and no less private than the
//! file that it replaces.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A file that takes its destination's name when it is whole. Dropped early, it leaves nothing.
#[derive(Debug)]
pub struct Replacement {
    draft: NamedTempFile,
    destination: PathBuf,
}

impl Replacement {
    /// Starts an empty one. A symbolic link is written through, not replaced.
    pub fn begin(path: &Path) -> io::Result<Self> {
        let destination = std::path::absolute(link_chain(path).last().unwrap_or_default())?;
        // Renaming would get past a file's own protection.
        let replaces = match OpenOptions::new().append(true).open(&destination) {
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            opened => opened.map(|_| true)?,
        };
        let mut drafts = tempfile::Builder::new();
        drafts.prefix(".gputally-").suffix(".partial");
        let folder = destination.parent().ok_or(ErrorKind::IsADirectory)?;
        let draft = match drafts.make_in(folder, |path| create(path, replaces)) {
            // A file may be writable in a folder that is not.
            Err(error) if replaces && forbids_renaming(&error) => drafts.tempfile()?,
            draft => draft?,
        };
        Ok(Self { draft, destination })
    }

    /// Where it lies until it is committed.
    pub fn path(&self) -> &Path {
        self.draft.path()
    }

    /// The file to write.
    pub fn file(&mut self) -> &mut File {
        self.draft.as_file_mut()
    }

    /// The file that it is to replace.
    pub fn destination(&self) -> &Path {
        &self.destination
    }

    /// Puts it on the disk, and gives it its name.
    pub fn commit(self) -> io::Result<()> {
        self.draft.as_file().sync_all()?;
        Self::move_into_place(&self.draft.into_temp_path(), &self.destination)
    }

    /// Gives a finished file the name, the owner and the mode of `destination`.
    pub fn move_into_place(draft: &Path, destination: &Path) -> io::Result<()> {
        if let Ok(earlier) = fs::metadata(destination) {
            inherit_access(draft, &earlier);
        }
        match fs::rename(draft, destination) {
            // A file that is mounted into a container can be written, but not replaced.
            Err(error) if forbids_renaming(&error) => {
                let (mut source, mut target) = (File::open(draft)?, File::create(destination)?);
                io::copy(&mut source, &mut target)?;
                target.sync_all()
            }
            renamed => renamed,
        }
    }

    /// Whether `path` is a pipe, a device or an open descriptor, which can only be written into.
    pub fn is_stream(path: &Path) -> bool {
        let is_descriptor =
            |link: PathBuf| link.starts_with("/dev/fd") || link.starts_with("/proc");
        fs::metadata(path).is_ok_and(|it| !it.is_file()) || link_chain(path).any(is_descriptor)
    }
}

/// A path, and each that it leads to. The last need not exist.
fn link_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    const MOST_LINKS: usize = 40;
    let target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), target).take(MOST_LINKS)
}

fn forbids_renaming(error: &io::Error) -> bool {
    use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), CrossesDevices | PermissionDenied | ReadOnlyFilesystem | ResourceBusy)
}

#[cfg(unix)]
fn create(path: &Path, private: bool) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let mode = if private { 0o600 } else { 0o666 };
    OpenOptions::new().read(true).write(true).create_new(true).mode(mode).open(path)
}

#[cfg(windows)]
fn create(path: &Path, _private: bool) -> io::Result<File> {
    File::create_new(path)
}

/// Some file systems have no owners or modes, and only root can give a file away.
#[cfg(unix)]
fn inherit_access(draft: &Path, earlier: &Metadata) {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let has_same_group = chown(draft, None, Some(earlier.gid())).is_ok();
    let mode = earlier.mode() & if has_same_group { 0o777 } else { 0o707 };
    let _ = fs::set_permissions(draft, fs::Permissions::from_mode(mode));
    let _ = chown(draft, Some(earlier.uid()), None);
}

/// There a file takes its access from its folder.
#[cfg(windows)]
fn inherit_access(_draft: &Path, _earlier: &Metadata) {}
