//! Appends records to a spool file.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::Record;
use crate::frame::{EXTENSION, HEADER_BYTES, MAGIC, MAX_FRAME_BYTES};

/// Records encoded in memory, to be written as one frame.
#[derive(Debug, Default)]
pub struct Batch {
    bytes: Vec<u8>,
}

impl Batch {
    /// Adds a record, unless the frame would grow past [`MAX_FRAME_BYTES`].
    #[must_use]
    pub fn push(&mut self, record: &Record) -> bool {
        let before = self.bytes.len();
        let fits =
            postcard::to_io(record, &mut self.bytes).is_ok() && self.bytes.len() <= MAX_FRAME_BYTES;
        if !fits {
            self.bytes.truncate(before);
        }
        fits
    }

    /// Its encoded size in bytes.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether it holds no record.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }
}

/// One spool file, open for appending.
#[derive(Debug)]
pub struct Writer {
    file: File,
}

impl Writer {
    /// Makes a new file in `folder`, named after `stem`. It never reuses a file: process ids
    /// repeat, after `exec` and across containers.
    pub fn create(folder: &Path, stem: &str) -> io::Result<Self> {
        let mut serial = 0_u32;
        let mut file = loop {
            match File::create_new(folder.join(format!("{stem}-{serial}.{EXTENSION}"))) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => serial += 1,
                other => break other?,
            }
        };
        file.write_all(MAGIC)?;
        Ok(Self { file })
    }

    /// Writes a batch as one frame, and empties it.
    pub fn write_batch(&mut self, batch: &mut Batch) -> io::Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let mut header = [0; HEADER_BYTES];
        header[..4].copy_from_slice(&(batch.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&crc32fast::hash(&batch.bytes).to_le_bytes());
        let written = self.file.write_all(&header).and_then(|()| self.file.write_all(&batch.bytes));
        batch.bytes.clear();
        written
    }

    /// Writes records, in as many frames as they need.
    pub fn write(&mut self, records: impl IntoIterator<Item = Record>) -> io::Result<()> {
        const FRAME_BYTES: usize = 1 << 20;
        let mut batch = Batch::default();
        for record in records {
            if batch.len() >= FRAME_BYTES {
                self.write_batch(&mut batch)?;
            }
            if !batch.push(&record) {
                return Err(io::Error::other("a record is larger than a spool's frame"));
            }
        }
        self.write_batch(&mut batch)
    }
}
