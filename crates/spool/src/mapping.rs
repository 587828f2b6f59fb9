//! Files that processes share as memory. A mapping outlives the descriptor that it was made with.
//!
//! Nothing may shorten a file while it is mapped, and gputally never does. Where a store may find the
//! disk full, the kernel makes it for us, and so gives an error in place of `SIGBUS`.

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

/// How a process stores to a mapped file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stores {
    Never,
    Directly,
    ByKernel,
}

impl Stores {
    fn to(file: &File) -> Self {
        // SAFETY: it copies nothing. A sandbox may forbid the call.
        let is_allowed = || unsafe { platform::copy_by_kernel([]) }.is_ok();
        if platform::stores_need_room(file) && is_allowed() {
            Self::ByKernel
        } else {
            Self::Directly
        }
    }
}

/// A small file of numbers, which several processes read and write at once. A change to a read-only
/// one does nothing.
#[derive(Debug)]
pub(crate) struct Words {
    mapping: MmapRaw,
    stores: Stores,
}

impl Words {
    pub const BYTES: usize = 128;
    /// The last word holds nothing.
    const SPARE: usize = Self::BYTES / size_of::<u64>() - 1;

    /// Takes a file's mapping of [`Self::BYTES`].
    pub fn of(file: &File, mapping: MmapMut) -> Self {
        assert_eq!(mapping.len(), Self::BYTES);
        Self { mapping: mapping.into(), stores: Stores::to(file) }
    }

    /// `None` if the file has another length, and so is something else.
    pub fn open(file: &File, is_writable: bool) -> io::Result<Option<Self>> {
        if file.metadata()?.len() != Self::BYTES as u64 {
            return Ok(None);
        }
        let mut options = MmapOptions::new();
        options.len(Self::BYTES);
        Ok(Some(match is_writable {
            true => Self { mapping: options.map_raw(file)?, stores: Stores::to(file) },
            false => Self { mapping: options.map_raw_read_only(file)?, stores: Stores::Never },
        }))
    }

    /// Whether a plain store to this file, or to one beside it, is safe from a full disk.
    #[inline]
    pub fn takes_plain_stores(&self) -> bool {
        self.stores == Stores::Directly
    }

    #[inline]
    pub fn get(&self, index: usize) -> u64 {
        // Only a relaxed load is promised to work on read-only memory.
        let value = self.word(index).load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        value
    }

    #[inline]
    pub fn set(&self, index: usize, value: u64) -> io::Result<()> {
        self.set_after(&mut [], &[], index, value)
    }

    /// Copies bytes to the start of `room`, which lies in a file beside this, and then sets a word.
    #[inline]
    pub fn set_after(
        &self,
        room: &mut [u8],
        bytes: &[u8],
        index: usize,
        value: u64,
    ) -> io::Result<()> {
        let (room, word) = (&mut room[..bytes.len()], self.word(index));
        match self.stores {
            Stores::Never => {}
            Stores::Directly => {
                room.copy_from_slice(bytes);
                word.store(value, Ordering::Release);
            }
            Stores::ByKernel => return copy_and_set_by_kernel(room, bytes, word, value),
        }
        Ok(())
    }

    /// Changes a word in one step.
    pub fn update(&self, index: usize, change: impl Fn(u64) -> u64) -> io::Result<()> {
        // The kernel cannot do that for us, but a page that it has just written to has its room.
        self.set(Self::SPARE, 0)?;
        if self.stores != Stores::Never {
            let change = |seen| Some(change(seen));
            let _ = self.word(index).fetch_update(Ordering::AcqRel, Ordering::Acquire, change);
        }
        Ok(())
    }

    #[inline]
    fn word(&self, index: usize) -> &AtomicU64 {
        assert!(index < Self::BYTES / size_of::<u64>());
        // SAFETY: the word lies in the mapping, which is aligned to a page, and every process uses
        // it only as an atomic.
        unsafe { &*self.mapping.as_ptr().cast::<AtomicU64>().add(index) }
    }
}

/// The kernel copies an aligned word whole.
fn copy_and_set_by_kernel(
    room: &mut [u8],
    bytes: &[u8],
    word: &AtomicU64,
    value: u64,
) -> io::Result<()> {
    #[repr(align(8))]
    struct Aligned([u8; 8]);
    let value = Aligned(value.to_ne_bytes());
    let copies = [(room.as_mut_ptr(), bytes), (word.as_ptr().cast(), &value.0)];
    // SAFETY: `room` is as long as `bytes`, and the word is an atomic.
    unsafe { platform::copy_by_kernel(copies) }
}

#[cfg(all(test, unix))]
impl Words {
    /// Acts as on a disk where a store needs room. If it is full, a plain store ends the process.
    pub fn simulate_copy_on_write(&mut self, is_full: bool) {
        self.stores = Stores::ByKernel;
        let rights = if is_full { libc::PROT_READ } else { libc::PROT_READ | libc::PROT_WRITE };
        // SAFETY: the mapping is ours, and stays readable.
        let error =
            unsafe { libc::mprotect(self.mapping.as_mut_ptr().cast(), Self::BYTES, rights) };
        assert_eq!(error, 0);
    }
}
