//! Reads memory that other threads may change or free meanwhile. A bad address is no fault.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// The smallest page.
const PAGE: usize = 4096;
const MOST_PAGES: usize = 64;

/// Each page is read once, and so is of one moment, until it is forgotten.
pub struct Memory {
    file: File,
    pages: Vec<(usize, [u8; PAGE])>,
}

impl Memory {
    /// `None` without `/proc`, or in a process that may not be looked into.
    pub fn open() -> Option<Self> {
        Some(Self { file: File::open("/proc/thread-self/mem").ok()?, pages: Vec::new() })
    }

    pub fn forget(&mut self) {
        self.pages.clear();
    }

    pub fn word(&mut self, address: usize) -> Option<usize> {
        self.array(address).map(usize::from_ne_bytes)
    }

    pub fn array<const N: usize>(&mut self, address: usize) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    pub fn read(&mut self, mut address: usize, mut into: &mut [u8]) -> Option<()> {
        while !into.is_empty() {
            let page = &self.page(address - address % PAGE)?[address % PAGE..];
            let (part, rest) = into.split_at_mut(page.len().min(into.len()));
            part.copy_from_slice(&page[..part.len()]);
            (address, into) = (address + part.len(), rest);
        }
        Some(())
    }

    fn page(&mut self, start: usize) -> Option<&[u8; PAGE]> {
        if let Some(place) = self.pages.iter().rposition(|page| page.0 == start) {
            return Some(&self.pages[place].1);
        }
        if self.pages.len() == MOST_PAGES {
            self.forget();
        }
        let mut bytes = [0; PAGE];
        self.file.read_exact_at(&mut bytes, i64::try_from(start).ok()? as u64).ok()?;
        self.pages.push((start, bytes));
        self.pages.last().map(|page| &page.1)
    }
}
