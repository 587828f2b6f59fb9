//! Clang's offload bundles, plain and compressed, which hold one code object for each AMD target.

use std::io::Read;

use flate2::bufread::ZlibDecoder;

use super::fields::Fields;
use super::image::{Image, Part};
use super::{Error, code_object, cubin, host, payload};

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const MOST_ENTRIES: u64 = 4096;
const LONGEST_ID: u64 = 1024;
/// Entries are aligned to a page, so no more than this lies between two.
const WIDEST_GAP: u64 = 1 << 20;
const ZLIB: u16 = 0;
const ZSTD: u16 = 1;

struct Entry {
    offset: u64,
    size: u64,
    id: String,
}

/// One entry of a plain bundle.
pub struct Plain<'a> {
    id: String,
    bytes: &'a [u8],
}

/// A whole compressed bundle, since its entries share one stream.
pub struct Compressed<'a> {
    method: u16,
    raw_size: u64,
    bytes: &'a [u8],
}

/// Adds the entries of the bundle that `bytes` begin with, and returns what follows it.
pub fn add_plain<'a>(bytes: &'a [u8], parts: &mut Vec<Part<'a>>) -> Result<&'a [u8], Error> {
    let fields = Fields::new(bytes, "an offload bundle");
    let (entries, mut end) = read_table(&mut &*bytes)?;
    for Entry { offset, size, id } in entries {
        parts.push(Part::Bundle(Plain { id, bytes: fields.slice(offset, size)? }));
        end = offset + size;
    }
    fields.rest(end)
}

/// Adds the compressed bundle that `bytes` begin with, and returns what follows it.
pub fn add_compressed<'a>(bytes: &'a [u8], parts: &mut Vec<Part<'a>>) -> Result<&'a [u8], Error> {
    let fields = Fields::new(bytes, "a compressed bundle");
    let method = fields.u16(6)?;
    if method != ZLIB && method != ZSTD {
        return Err(Error::corrupt(format!(
            "a bundle has the unknown compression method {method}"
        )));
    }
    let (header, total, raw_size) = match fields.u16(4)? {
        1 => {
            let raw_size = fields.u32(8)?.into();
            (20, 20 + stream_length(method, fields.rest(20)?, raw_size)?, raw_size)
        }
        2 => (24, fields.u32(8)?.into(), fields.u32(12)?.into()),
        3 => (32, fields.u64(8)?, fields.u64(16)?),
        other => return Err(Error::corrupt(format!("a bundle has the unknown version {other}"))),
    };
    let bytes =
        Fields::new(fields.slice(0, total)?, "a compressed bundle's header").rest(header)?;
    parts.push(Part::CompressedBundle(Compressed { method, raw_size, bytes }));
    fields.rest(total)
}

/// Version 1 does not say where its stream ends.
fn stream_length(method: u16, bytes: &[u8], raw_size: u64) -> Result<u64, Error> {
    if method == ZSTD {
        let length = zstd::zstd_safe::find_frame_compressed_size(bytes);
        return Ok(
            length.map_err(|code| payload::failed(zstd::zstd_safe::get_error_name(code)))? as u64
        );
    }
    let mut stream = ZlibDecoder::new(bytes);
    payload::skip(&mut stream, raw_size)?;
    match stream.read(&mut [0]).map_err(payload::failed)? {
        0 => Ok(stream.total_in()),
        _ => Err(Error::corrupt("a compressed bundle is larger than it says")),
    }
}

impl Plain<'_> {
    pub fn images(&self) -> Result<Vec<Image>, Error> {
        Ok(read_entry(&self.id, self.bytes)?.into_iter().collect())
    }
}

impl Compressed<'_> {
    pub fn images(&self) -> Result<Vec<Image>, Error> {
        match self.method {
            ZLIB => self.read_stream(ZlibDecoder::new(self.bytes)),
            _ => self.read_stream(payload::zstd_stream(self.bytes)?),
        }
    }

    /// Holds one entry at a time, so a bundle may be far larger than memory.
    fn read_stream(&self, mut stream: impl Read) -> Result<Vec<Image>, Error> {
        let (entries, mut position) = read_table(&mut stream)?;
        let mut images = Vec::new();
        for Entry { offset, size, id } in entries {
            if offset + size > self.raw_size || offset - position > WIDEST_GAP {
                return Err(Error::corrupt("an entry lies outside its compressed bundle"));
            }
            payload::skip(&mut stream, offset - position)?;
            images.extend(read_entry(&id, &payload::take(&mut stream, size)?)?);
            position = offset + size;
        }
        if self.raw_size.saturating_sub(position) > WIDEST_GAP {
            return Err(Error::corrupt("a compressed bundle is smaller than it says"));
        }
        Ok(images)
    }
}

/// The entries that hold something, in order and apart, and the length of the table.
fn read_table(stream: &mut impl Read) -> Result<(Vec<Entry>, u64), Error> {
    let mut length = 0;
    let mut next = |size: u64| {
        let mut bytes = vec![0; size as usize];
        length += size;
        let read = stream.read_exact(&mut bytes);
        read.map(|()| bytes).map_err(|cause| Error::corrupt(format!("a bundle's table: {cause}")))
    };
    let header = next(MAGIC.len() as u64 + 8)?;
    let count = Fields::new(&header, "a bundle's header").u64(MAGIC.len() as u64)?;
    if !header.starts_with(MAGIC) {
        return Err(Error::corrupt("a compressed bundle holds no bundle"));
    } else if count > MOST_ENTRIES {
        return Err(Error::corrupt(format!("a bundle claims {count} entries")));
    }

    let mut entries = Vec::new();
    for _ in 0..count {
        let numbers = next(24)?;
        let fields = Fields::new(&numbers, "a bundle's entry");
        let (offset, size, id_length) = (fields.u64(0)?, fields.u64(8)?, fields.u64(16)?);
        if id_length > LONGEST_ID {
            return Err(Error::corrupt(format!(
                "a bundle's entry has a name of {id_length} bytes"
            )));
        }
        entries.push(Entry { offset, size, id: String::from_utf8_lossy(&next(id_length)?).into() });
    }
    entries.retain(|entry| entry.size > 0);
    entries.sort_by_key(|entry| entry.offset);
    let end = entries.iter().try_fold(length, |end, entry| {
        entry.offset.checked_add(entry.size).filter(|_| entry.offset >= end)
    });
    end.ok_or_else(|| Error::corrupt("a bundle's entries overlap"))?;
    Ok((entries, length))
}

fn read_entry(id: &str, bytes: &[u8]) -> Result<Option<Image>, Error> {
    let arch = code_object::target_in(id);
    Ok(match host::portable_language(bytes) {
        _ if id.starts_with("host") => None,
        Some(language) => Some(Image::Portable { language, arch: arch.map(str::to_owned) }),
        None if arch.is_some() => Some(code_object::read(bytes, arch)?),
        None => Some(match host::machine_code(bytes) {
            Some(Part::Cubin(bytes)) => cubin::read(bytes, None)?,
            Some(_) => code_object::read(bytes, None)?,
            None => {
                Image::Unreadable(format!("the bundle entry {id:?} is for no AMD or NVIDIA GPU"))
            }
        }),
    })
}
