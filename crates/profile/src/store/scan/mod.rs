//! Reads a table's records in order, straight from the file's pages. A report on a long run is
//! little else, and SQLite's statements take several times as long for it.
//!
//! The layout is that of <https://sqlite.org/fileformat2.html>, sections 1.3, 1.6, 1.7 and 2.1.

mod pages;
mod record;

use std::ops::Range;

use rusqlite::Result;

pub(crate) use self::pages::Pages;
pub(crate) use self::record::Record;
use self::record::{Field, SLACK, varint};
use super::read::broken;

const INTERIOR: u8 = 5;
const LEAF: u8 = 13;

/// A walk through one table's tree.
pub(super) struct Scan<'a> {
    pages: &'a Pages,
    /// The pages to come, last first.
    ahead: Vec<u32>,
    /// No page is met twice, unless the file is damaged.
    pages_left: u64,
    page: Vec<u8>,
    /// The leaf's cells that are still to come.
    cells: Range<usize>,
    /// A record that is too long for its leaf.
    joined: Vec<u8>,
    fields: Vec<Field>,
    last_rowid: Option<i64>,
}

impl<'a> Scan<'a> {
    /// A table without a `root` is empty.
    pub fn new(pages: &'a Pages, root: Option<u32>) -> Self {
        Self {
            pages,
            ahead: Vec::from_iter(root),
            pages_left: pages.count,
            page: vec![0; pages.usable_bytes + SLACK],
            cells: 0..0,
            joined: Vec::new(),
            fields: Vec::new(),
            last_rowid: None,
        }
    }

    /// That of the next record; `None` at the table's end.
    pub fn next_rowid(&mut self) -> Result<Option<i64>> {
        Ok(self.next_cell()?.map(|(rowid, ..)| rowid))
    }

    /// The next record's `rowid`, its place in the leaf, and its length.
    #[inline(always)]
    fn next_cell(&mut self) -> Result<Option<(i64, usize, usize)>> {
        if self.cells.is_empty() && !self.turn_to_next_leaf()? {
            return Ok(None);
        }
        let mut at = word(&self.page, 8 + 2 * self.cells.start);
        let length = varint(&self.page, &mut at).ok_or_else(malformed)? as usize;
        let rowid = varint(&self.page, &mut at).ok_or_else(malformed)?.cast_signed();
        Ok(Some((rowid, at, length)))
    }

    /// `None` at the table's end.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Record<'_>>> {
        let Some((rowid, at, length)) = self.next_cell()? else { return Ok(None) };
        self.cells.start += 1;
        if self.last_rowid.replace(rowid) >= Some(rowid) {
            return Err(malformed());
        }
        let bytes = match length <= self.pages.usable_bytes - 35 {
            true => self.page.get(at..at + length + SLACK).ok_or_else(malformed)?,
            false => {
                self.join(at, length)?;
                &self.joined
            }
        };
        Record::parse(rowid, bytes, &mut self.fields).map(Some).ok_or_else(malformed)
    }

    /// Returns whether there is one that has cells.
    #[inline(never)]
    fn turn_to_next_leaf(&mut self) -> Result<bool> {
        let usable = self.pages.usable_bytes;
        while let Some(number) = self.ahead.pop() {
            self.pages_left = self.pages_left.checked_sub(1).ok_or_else(malformed)?;
            self.pages.read(number, &mut self.page[..usable])?;
            let (page, cells) = (&self.page[..usable], word(&self.page, 3));
            match page[0] {
                _ if 12 + 2 * cells > usable => return Err(malformed()),
                LEAF if cells == 0 => {}
                LEAF => {
                    self.cells = 0..cells;
                    return Ok(true);
                }
                INTERIOR if self.ahead.len() as u64 <= self.pages_left => {
                    let children = (0..cells).map(|cell| word(page, 12 + 2 * cell)).chain([8]);
                    for at in children.rev() {
                        self.ahead.push(page_number(page, at)?);
                    }
                }
                _ => return Err(malformed()),
            }
        }
        Ok(false)
    }

    /// Gathers a record from its leaf and its chain of overflow pages.
    #[cold]
    fn join(&mut self, at: usize, length: usize) -> Result<()> {
        let usable = self.pages.usable_bytes;
        let least = (usable - 12) * 32 / 255 - 23;
        let surplus = least + (length - least) % (usable - 4);
        let end = at + if surplus <= usable - 35 { surplus } else { least };
        let mut next = page_number(&self.page[..usable], end)?;
        let mut page = vec![0; usable];
        self.joined.clear();
        self.joined.extend_from_slice(&self.page[at..end]);
        while self.joined.len() < length {
            self.pages_left = self.pages_left.checked_sub(1).ok_or_else(malformed)?;
            self.pages.read(next, &mut page)?;
            next = page_number(&page, 0)?;
            self.joined.extend_from_slice(&page[4..]);
        }
        self.joined.resize(length + SLACK, 0);
        Ok(())
    }
}

fn word(page: &[u8], at: usize) -> usize {
    u16::from_be_bytes([page[at], page[at + 1]]).into()
}

fn page_number(page: &[u8], at: usize) -> Result<u32> {
    let bytes = page.get(at..).and_then(<[u8]>::first_chunk).ok_or_else(malformed)?;
    Ok(u32::from_be_bytes(*bytes))
}

#[cold]
fn malformed() -> rusqlite::Error {
    broken(0, "a table's pages are malformed")
}

#[cfg(test)]
mod tests;
