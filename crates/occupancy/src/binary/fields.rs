//! Little-endian fields at offsets that a file states, and that may lie.

use super::Error;

/// Bytes, and what to call them when they are too short.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    bytes: &'a [u8],
    what: &'static str,
}

impl<'a> Fields<'a> {
    pub fn new(bytes: &'a [u8], what: &'static str) -> Self {
        Self { bytes, what }
    }

    pub fn slice(self, offset: u64, length: u64) -> Result<&'a [u8], Error> {
        let (end, size) = (offset.saturating_add(length), self.bytes.len() as u64);
        if end > size {
            return Err(Error::corrupt(format!("{} needs {end} bytes and has {size}", self.what)));
        }
        Ok(&self.bytes[offset as usize..end as usize])
    }

    pub fn rest(self, offset: u64) -> Result<&'a [u8], Error> {
        self.slice(offset, (self.bytes.len() as u64).saturating_sub(offset))
    }

    pub fn u16(self, offset: u64) -> Result<u16, Error> {
        self.array(offset).map(u16::from_le_bytes)
    }

    pub fn u32(self, offset: u64) -> Result<u32, Error> {
        self.array(offset).map(u32::from_le_bytes)
    }

    pub fn u64(self, offset: u64) -> Result<u64, Error> {
        self.array(offset).map(u64::from_le_bytes)
    }

    fn array<const N: usize>(self, offset: u64) -> Result<[u8; N], Error> {
        let mut array = [0; N];
        array.copy_from_slice(self.slice(offset, N as u64)?);
        Ok(array)
    }
}

/// Bounds the bytes read through a file's tables. Entries that all point at one long string or
/// section would otherwise cost time and memory far beyond the file's size.
pub struct Budget(usize);

impl Budget {
    pub fn for_file(bytes: &[u8]) -> Self {
        Self(bytes.len().saturating_mul(16))
    }

    pub fn spend<'a>(&mut self, bytes: &'a [u8]) -> Result<&'a [u8], Error> {
        let left = self.0.checked_sub(bytes.len());
        self.0 = left.ok_or_else(|| Error::corrupt("its tables name the same bytes many times"))?;
        Ok(bytes)
    }
}
