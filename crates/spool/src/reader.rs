//! Reads a spool file, finished or still growing.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Record;
use crate::frame::{EXTENSION, HEADER_BYTES, MAGIC, MAX_FRAME_BYTES};

/// Why a spool file cannot be read further. The records before the fault are good.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is some other file.
    #[error("it is not a gputally spool")]
    Foreign,
    /// Another release wrote it.
    #[error("another release of gputally wrote it; make the profile with that release")]
    OtherRelease,
    /// A frame fails its checks.
    #[error("it is damaged from byte {0} on")]
    Damaged(u64),
}

/// The spool files in a folder, in order of name.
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

/// Yields a spool's records. It holds one frame in memory.
#[derive(Debug)]
pub struct Reader<R = File> {
    source: R,
    /// The frame being read, with its header.
    frame: Vec<u8>,
    /// Where its next record starts, once it is whole and checked.
    cursor: Option<usize>,
    /// Where it starts in the file.
    offset: u64,
}

impl Reader {
    /// Opens a spool file.
    pub fn open(path: &Path) -> io::Result<Self> {
        File::open(path).map(Self::new)
    }
}

impl<R: Read> Reader<R> {
    /// Reads a spool from its first byte.
    pub fn new(source: R) -> Self {
        Self { source, frame: Vec::new(), cursor: None, offset: 0 }
    }

    /// The next record, or `None` if no whole frame follows. Ask again when the file has grown.
    pub fn next_record(&mut self) -> Result<Option<Record>, ReadError> {
        loop {
            match self.cursor {
                Some(cursor) if cursor < self.frame.len() => return self.decode(cursor).map(Some),
                Some(_) => self.advance(),
                None => {
                    let begun = self.offset > 0 || self.read_magic()?;
                    if !(begun && self.read_frame()?) {
                        return Ok(None);
                    }
                    self.cursor = Some(HEADER_BYTES);
                }
            }
        }
    }

    /// The bytes before the current frame, for showing progress.
    pub fn position(&self) -> u64 {
        self.offset
    }

    fn decode(&mut self, cursor: usize) -> Result<Record, ReadError> {
        let (record, rest) = postcard::take_from_bytes(&self.frame[cursor..])
            .map_err(|_| ReadError::Damaged(self.offset))?;
        self.cursor = Some(self.frame.len() - rest.len());
        Ok(record)
    }

    fn advance(&mut self) {
        self.offset += self.frame.len() as u64;
        self.frame.clear();
        self.cursor = None;
    }

    fn read_magic(&mut self) -> Result<bool, ReadError> {
        let whole = self.fill(MAGIC.len())?;
        let name_bytes = self.frame.len().min(MAGIC.len() - 1);
        if !MAGIC.starts_with(&self.frame[..name_bytes]) {
            return Err(ReadError::Foreign);
        }
        if whole {
            if self.frame != MAGIC {
                return Err(ReadError::OtherRelease);
            }
            self.advance();
        }
        Ok(whole)
    }

    fn read_frame(&mut self) -> Result<bool, ReadError> {
        if !self.fill(HEADER_BYTES)? {
            return Ok(false);
        }
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|i| self.frame[at + i]));
        let (length, checksum) = (word(0) as usize, word(4));
        if length > MAX_FRAME_BYTES {
            return Err(ReadError::Damaged(self.offset));
        }
        if !self.fill(HEADER_BYTES + length)? {
            return Ok(false);
        }
        if crc32fast::hash(&self.frame[HEADER_BYTES..]) != checksum {
            return Err(ReadError::Damaged(self.offset));
        }
        Ok(true)
    }

    /// Reads until the frame holds `length` bytes, or the file ends.
    fn fill(&mut self, length: usize) -> io::Result<bool> {
        let missing = length.saturating_sub(self.frame.len());
        self.source.by_ref().take(missing as u64).read_to_end(&mut self.frame)?;
        Ok(self.frame.len() >= length)
    }
}
