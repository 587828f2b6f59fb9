//! A database file's pages.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::store::header::{HEADER_BYTES, page_bytes};
use crate::store::read::broken;

const RESERVED_BYTES_AT: usize = 20;
const LEAST_USABLE_BYTES: usize = 480;

#[derive(Debug)]
pub(crate) struct Pages {
    file: File,
    page_bytes: u64,
    /// Without those that an extension keeps at each page's end.
    pub(super) usable_bytes: usize,
    pub(super) count: u64,
}

impl Pages {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut header) = (File::open(path)?, [0; HEADER_BYTES]);
        file.read_exact(&mut header)?;
        let page_bytes = page_bytes(&header);
        let usable_bytes = (page_bytes as usize).saturating_sub(header[RESERVED_BYTES_AT].into());
        if usable_bytes < LEAST_USABLE_BYTES {
            return Err(io::Error::other("its pages are too small"));
        }
        Ok(Self { count: file.metadata()?.len() / page_bytes, file, page_bytes, usable_bytes })
    }

    /// Pages count from 1.
    pub(super) fn read(&self, number: u32, page: &mut [u8]) -> rusqlite::Result<()> {
        if !(1..=self.count).contains(&number.into()) {
            return Err(super::malformed());
        }
        let mut file = &self.file;
        file.seek(SeekFrom::Start(u64::from(number - 1) * self.page_bytes))
            .and_then(|_| file.read_exact(page))
            .map_err(|error| broken(0, &error.to_string()))
    }
}
