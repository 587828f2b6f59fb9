//! Files that processes share as memory. A mapping outlives the descriptor that it was made with.
//!
//! Nothing may shorten a file while it is mapped, and gputally never does.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering, fence};

use memmap2::{MmapMut, MmapOptions, MmapRaw};

use crate::platform;

/// Gives a new, empty file its length, with the disk's room set aside for it, and maps it.
pub(crate) fn allocate(file: &File, bytes: usize) -> io::Result<MmapMut> {
    platform::reserve(file, bytes)?;
    // SAFETY: the file is new, and only this mapping writes to its bytes. A file that others write
    // as well is used only as `Words`.
    let mapping = unsafe { MmapOptions::new().len(bytes).map_mut(file)? };
    platform::fault_in(&mapping)?;
    Ok(mapping)
}

/// A small file of numbers, which several processes read and write at once.
#[derive(Debug)]
pub(crate) struct Words {
    mapping: MmapRaw,
    is_writable: bool,
}

impl Words {
    pub const BYTES: usize = 128;

    /// Takes a mapping of [`Self::BYTES`].
    pub fn of(mapping: MmapMut) -> Self {
        assert_eq!(mapping.len(), Self::BYTES);
        Self { mapping: mapping.into(), is_writable: true }
    }

    /// `None` if the file has another length, and so is something else.
    pub fn open(file: &File, is_writable: bool) -> io::Result<Option<Self>> {
        if file.metadata()?.len() != Self::BYTES as u64 {
            return Ok(None);
        }
        let mut options = MmapOptions::new();
        options.len(Self::BYTES);
        let mapping =
            if is_writable { options.map_raw(file) } else { options.map_raw_read_only(file) };
        Ok(Some(Self { mapping: mapping?, is_writable }))
    }

    #[inline]
    pub fn get(&self, index: usize) -> u64 {
        // Only a relaxed load is promised to work on read-only memory.
        let value = self.word(index).load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        value
    }

    /// Does nothing to a read-only file.
    #[inline]
    pub fn set(&self, index: usize, value: u64) {
        if self.is_writable {
            self.word(index).store(value, Ordering::Release);
        }
    }

    /// Changes a word in one step. Does nothing to a read-only file.
    pub fn update(&self, index: usize, change: impl Fn(u64) -> u64) {
        let (word, mut seen) = (self.word(index), self.get(index));
        while self.is_writable
            && let Err(other) =
                word.compare_exchange(seen, change(seen), Ordering::AcqRel, Ordering::Acquire)
        {
            seen = other;
        }
    }

    #[inline]
    fn word(&self, index: usize) -> &AtomicU64 {
        assert!(index < Self::BYTES / size_of::<u64>());
        // SAFETY: the word lies in the mapping, which is aligned to a page, and every process uses
        // it only as an atomic.
        unsafe { &*self.mapping.as_ptr().cast::<AtomicU64>().add(index) }
    }
}
