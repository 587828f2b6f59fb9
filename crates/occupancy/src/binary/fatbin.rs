//! NVIDIA's fatbins, which hold cubins and PTX, each compressed by itself or in a group.

use std::borrow::Cow;

use super::fields::Fields;
use super::image::{Image, Part};
use super::{Error, Options, cubin, payload};
use crate::Vendor;

pub const MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
const FILE_HEADER: u64 = 16;
const ENTRY_HEADER: u64 = 64;

const PTX: u16 = 1;
const CUBIN: u16 = 2;
const LTO_IR: u16 = 8;
/// Several images in one compressed payload, from `fatbinary --concat`.
const GROUP: u16 = 0x100;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

pub struct Entry<'a> {
    header: Fields<'a>,
    payload: &'a [u8],
}

/// Adds the entries of the fatbin that `bytes` begin with, and returns what follows it.
pub fn add_entries<'a>(bytes: &'a [u8], parts: &mut Vec<Part<'a>>) -> Result<&'a [u8], Error> {
    let file = Fields::new(bytes, "a fatbin");
    let (start, length) = (u64::from(file.u16(6)?).max(FILE_HEADER), file.u64(8)?);
    let mut entries = file.slice(start, length)?;
    while !entries.is_empty() {
        let entry = Fields::new(entries, "a fatbin's entry");
        let (header_size, payload_size) = (u64::from(entry.u32(4)?), entry.u64(8)?);
        if header_size < ENTRY_HEADER {
            return Err(Error::corrupt(format!(
                "a fatbin's entry has a header of {header_size} bytes"
            )));
        }
        parts.push(Part::FatbinEntry(Entry {
            header: Fields::new(entry.slice(0, header_size)?, "a fatbin entry's header"),
            payload: entry.slice(header_size, payload_size)?,
        }));
        entries = entry.rest(header_size + payload_size)?;
    }
    file.rest(start + length)
}

impl Entry<'_> {
    pub fn images(&self, options: &Options) -> Result<Vec<Image>, Error> {
        if self.header.u16(0)? == GROUP {
            return self.grouped_images(options);
        }
        Ok(image(self.header, options, || self.expand())?.into_iter().collect())
    }

    /// The members' headers follow the group's. Each has an offset where an entry has its
    /// header's size.
    fn grouped_images(&self, options: &Options) -> Result<Vec<Image>, Error> {
        let expanded = self.expand()?;
        let payloads = Fields::new(&expanded, "a group of cubins");
        let (mut images, mut position, mut end) = (Vec::new(), ENTRY_HEADER + 8, 0);
        for _ in 0..self.header.u32(ENTRY_HEADER)? {
            let member = Fields::new(self.header.rest(position)?, "a group's header");
            let (offset, size) = (u64::from(member.u32(4)?), member.u64(8)?);
            let bytes = payloads.slice(offset, size)?;
            if offset < end {
                return Err(Error::corrupt("a group's cubins overlap"));
            }
            images.extend(image(member, options, || Ok(bytes.into()))?);
            (position, end) = (position + member_header_size(member)?, offset + size);
        }
        Ok(images)
    }

    fn expand(&self) -> Result<Cow<'_, [u8]>, Error> {
        let flags = self.header.u64(40)?;
        if flags & (LZ4 | ZSTD) == 0 {
            return Ok(self.payload.into());
        }
        let (size, raw_size) = (self.header.u32(16)?, self.header.u64(56)?);
        let bytes = Fields::new(self.payload, "a compressed cubin").slice(0, size.into())?;
        Ok(Cow::Owned(match flags & LZ4 {
            0 => payload::take(&mut payload::zstd_stream(bytes)?, raw_size)?,
            _ => payload::lz4_block(bytes, raw_size)?,
        }))
    }
}

/// A header ends with its name or its options, if it has either. Each is an offset and a length.
fn member_header_size(header: Fields) -> Result<u64, Error> {
    let end_of =
        |field| Ok::<_, Error>(u64::from(header.u32(field)?) + u64::from(header.u32(field + 4)?));
    let name = if header.u32(36)? == 0 { 0 } else { end_of(32)? + 1 };
    let options = match u64::from(header.u32(20)?) {
        0 => 0,
        field => end_of(field)?.max(field + 8),
    };
    Ok(ENTRY_HEADER.max(name).max(options).next_multiple_of(8))
}

/// Expands only a cubin that is wanted.
fn image<'a>(
    header: Fields,
    options: &Options,
    bytes: impl FnOnce() -> Result<Cow<'a, [u8]>, Error>,
) -> Result<Option<Image>, Error> {
    let suffix = match header.u64(40)? {
        flags if flags & ARCH_SPECIFIC != 0 => "a",
        flags if flags & FAMILY_SPECIFIC != 0 => "f",
        _ => "",
    };
    let arch = format!("sm_{}{suffix}", header.u32(28)?);
    Ok(match header.u16(0)? {
        CUBIN if options.may_run(&arch) => Some(cubin::read(&bytes()?, Some(arch))?),
        CUBIN => Some(Image::Machine { arch, vendor: Vendor::Nvidia, kernels: Vec::new() }),
        PTX => Some(Image::Portable { language: "PTX", arch: Some(arch) }),
        LTO_IR => Some(Image::Portable { language: "LTO IR", arch: Some(arch) }),
        kind => Some(Image::Unreadable(format!(
            "a fatbin entry for {arch} has the unknown kind {kind}"
        ))),
    })
}
