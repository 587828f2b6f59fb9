//! Expands compressed images. Memory follows what a payload really holds, not what it claims.

use std::io::{self, Read};

use super::Error;

/// The most that one code object or cubin may expand to.
pub const LARGEST: u64 = 1 << 30;
/// An image that begins with this many zeros is no image.
const HEAD: u64 = 16;
const LZ4_BEST_RATIO: u64 = 255;

/// The next `size` bytes of a decompressor's output.
pub fn take(stream: &mut impl Read, size: u64) -> Result<Vec<u8>, Error> {
    check_size(size)?;
    let mut bytes = Vec::new();
    stream.take(size.min(HEAD)).read_to_end(&mut bytes).map_err(failed)?;
    if bytes == [0; HEAD as usize] {
        return Err(Error::corrupt("a compressed image begins with zeros"));
    }
    stream.take(size.saturating_sub(HEAD)).read_to_end(&mut bytes).map_err(failed)?;
    check_complete(bytes.len() as u64, size)?;
    Ok(bytes)
}

pub fn skip(stream: &mut impl Read, size: u64) -> Result<(), Error> {
    check_size(size)?;
    check_complete(io::copy(&mut stream.take(size), &mut io::sink()).map_err(failed)?, size)
}

pub fn zstd_stream(bytes: &[u8]) -> Result<impl Read, Error> {
    Ok(zstd::Decoder::with_buffer(bytes).map_err(failed)?.single_frame())
}

pub fn lz4_block(bytes: &[u8], size: u64) -> Result<Vec<u8>, Error> {
    check_size(size)?;
    let room = size.min(bytes.len() as u64 * LZ4_BEST_RATIO);
    let raw = lz4_flex::block::decompress(bytes, room as usize).map_err(failed)?;
    check_complete(raw.len() as u64, size)?;
    Ok(raw)
}

pub fn failed(error: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("a compressed part does not expand: {error}"))
}

fn check_size(size: u64) -> Result<(), Error> {
    if size > LARGEST { Err(Error::TooLarge(size)) } else { Ok(()) }
}

fn check_complete(found: u64, stated: u64) -> Result<(), Error> {
    if found < stated {
        return Err(Error::corrupt(format!(
            "a compressed part ends after {found} of {stated} bytes"
        )));
    }
    Ok(())
}
