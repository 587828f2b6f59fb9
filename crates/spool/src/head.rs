//! A writer's head: a small mapped file that says how far it has got, even when the disk is full.
//!
//! The writer holds a lock on it, which the system lifts however the process ends. Where a full
//! disk can keep even the head from being written, the file's flag tells of the loss.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::mapping::{self, Words};
use crate::{GapCause, ReadError, platform};

const EXTENSION: &str = "records";
/// The last byte is the version. A spool is read only by the release that wrote it.
const MAGIC: &[u8; 16] = b"gputally spool\n\x02";

/// The words after the magic.
const WRITTEN: usize = 2;
const IS_LOCKED: usize = 3;
const HAS_ENDED: usize = 4;
const LOST_FROM_NS: usize = 5;
const LOST_FOR_ROOM: usize = 6;
/// Some file systems show every file as flagged.
const CAN_BE_FLAGGED: usize = 7;
/// The reader's word, in a cache line of its own.
const READ: usize = 8;

/// The heads of the writers in a folder, in order of name.
pub fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

#[derive(Debug)]
pub(crate) struct Head {
    pub words: Words,
    _lock_holder: Option<File>,
}

impl Head {
    /// Makes a head under a new name: process ids repeat, after `exec` and across containers. It
    /// gets that name only when it is whole and locked.
    pub fn create(folder: &Path, stem: &str) -> io::Result<(PathBuf, Self)> {
        let mut serial = 0_u32;
        loop {
            let path = folder.join(format!("{stem}-{serial}.{EXTENSION}"));
            let draft = path.with_extension("new");
            serial += 1;
            let file = match File::create_new(&draft) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                other => other?,
            };
            let name = |head| fs::rename(&draft, &path).map(|()| head);
            let head = (!path.exists()).then(|| Self::fill_in(&draft, file).and_then(name));
            if !matches!(head, Some(Ok(_))) {
                let _ = fs::remove_file(&draft);
            }
            if let Some(head) = head {
                return Ok((path, head?));
            }
        }
    }

    fn fill_in(path: &Path, file: File) -> io::Result<Self> {
        let mapping = mapping::allocate(&file, Words::BYTES)?;
        platform::keep_from_children(&mapping);
        let words = Words::of(&file, mapping);
        for (index, &word) in MAGIC.as_chunks().0.iter().enumerate() {
            words.set(index, u64::from_ne_bytes(word))?;
        }
        words.set(CAN_BE_FLAGGED, (!platform::has_flag(path)).into())?;
        words.set(IS_LOCKED, file.try_lock().is_ok().into())?;
        Ok(Self { words, _lock_holder: platform::lock_holder(file) })
    }

    pub fn open(path: &Path, is_writable: bool) -> Result<Self, ReadError> {
        let file = File::options().read(true).write(is_writable).open(path)?;
        let words = Words::open(&file, is_writable)?;
        let mut magic = [0; MAGIC.len()];
        match &words {
            Some(words) => {
                magic[..8].copy_from_slice(&words.get(0).to_ne_bytes());
                magic[8..].copy_from_slice(&words.get(1).to_ne_bytes());
            }
            None => drop(io::Read::read_exact(&mut &file, &mut magic)),
        }
        match words {
            Some(words) if magic == *MAGIC => Ok(Self { words, _lock_holder: None }),
            None if magic == *MAGIC => Err(ReadError::Damaged(0)),
            _ if magic.starts_with(&MAGIC[..MAGIC.len() - 1]) => Err(ReadError::OtherRelease),
            _ => Err(ReadError::Foreign),
        }
    }

    /// Whether the writer is known to be no more. A file system without locks cannot tell.
    pub fn is_abandoned(&self, path: &Path) -> bool {
        let is_free = |file: File| match file.try_lock_shared() {
            Ok(()) => true,
            Err(TryLockError::WouldBlock | TryLockError::Error(_)) => false,
        };
        match File::open(path) {
            Ok(file) => self.words.get(IS_LOCKED) != 0 && is_free(file),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
    }

    /// The bytes that lie in segments.
    pub fn written(&self) -> u64 {
        self.words.get(WRITTEN)
    }

    /// Puts `more` bytes in a segment's `room`, and says how many have then been `written` in all.
    #[inline]
    pub fn set_written(&self, room: &mut [u8], more: &[u8], written: u64) -> io::Result<()> {
        self.words.set_after(room, more, WRITTEN, written)
    }

    pub fn read(&self) -> u64 {
        self.words.get(READ)
    }

    pub fn set_read(&self, bytes: u64) {
        let _ = self.words.set(READ, bytes);
    }

    pub fn has_ended(&self) -> bool {
        self.words.get(HAS_ENDED) != 0
    }

    /// Where this fails, the writer is seen to be gone.
    pub fn end(&self) {
        let _ = self.words.set(HAS_ENDED, 1);
    }

    /// Why records are being lost, and since when.
    pub fn loss(&self) -> Option<(GapCause, u64)> {
        let from_ns = Some(self.words.get(LOST_FROM_NS)).filter(|&ns| ns != 0)?;
        let is_for_room = self.words.get(LOST_FOR_ROOM) != 0;
        Some((if is_for_room { GapCause::NoRoom } else { GapCause::Overflow }, from_ns))
    }

    /// Says whether the words tell of it, and not only the flag.
    pub fn begin_loss(&self, path: &Path, cause: GapCause, from_ns: u64) -> bool {
        let words = [(LOST_FOR_ROOM, (cause == GapCause::NoRoom).into()), (LOST_FROM_NS, from_ns)];
        let is_told = words.into_iter().all(|(index, value)| self.words.set(index, value).is_ok());
        if !is_told {
            platform::set_flag(path, true);
        }
        is_told
    }

    pub fn end_loss(&self, path: &Path) {
        let _ = self.words.set(LOST_FROM_NS, 0);
        if !self.words.takes_plain_stores() {
            platform::set_flag(path, false);
        }
    }

    /// Whether records were being lost, and there was no room to say since when.
    pub fn has_untold_loss(&self, path: &Path) -> bool {
        self.words.get(CAN_BE_FLAGGED) != 0 && self.loss().is_none() && platform::has_flag(path)
    }
}
