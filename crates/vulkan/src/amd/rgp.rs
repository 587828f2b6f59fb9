//! Finds the streamed counters in what AMD's driver returns for a trace sample.
//!
//! That is a file of the Radeon GPU Profiler: a header, then chunks. The layout is that of
//! `sqtt_file_format.h` in AMD's Platform Abstraction Library.

pub use super::ffi::Counter;

const MAGIC: u32 = 0x5030_3042;
const CHUNK_HEADER_BYTES: usize = 16;
const THREAD_TRACE_CHUNK: u8 = 2;
const STREAM_CHUNK: u8 = 8;

/// Counters over time.
#[derive(Debug, PartialEq)]
pub struct Stream<'a> {
    /// When each point was taken, in ticks.
    pub timestamps: Vec<u64>,
    /// A series for each counter.
    pub series: Vec<Series<'a>>,
}

/// One counter's values.
#[derive(Debug, PartialEq)]
pub struct Series<'a> {
    /// What was counted.
    pub counter: Counter,
    /// The bytes in a value: 2 or 4.
    pub width: usize,
    bytes: &'a [u8],
}

impl Series<'_> {
    /// The value at an index of [`Stream::timestamps`].
    pub fn at(&self, point: usize) -> u64 {
        little_endian(&self.bytes[point * self.width..][..self.width])
    }
}

/// The file's stream, or what is wrong with the file.
pub fn stream(file: &[u8]) -> Result<Stream<'_>, &'static str> {
    stream_chunk(chunks(file, STREAM_CHUNK)?.first().ok_or("it has no streamed counters")?)
}

/// The bytes of the shader engine that traced the most.
pub fn longest_thread_trace(file: &[u8]) -> Result<usize, &'static str> {
    Ok(chunks(file, THREAD_TRACE_CHUNK)?.iter().map(|chunk| chunk.len()).max().unwrap_or(0))
}

fn chunks(file: &[u8], kind: u8) -> Result<Vec<&[u8]>, &'static str> {
    if word(file, 0) != Ok(MAGIC as usize) {
        return Err("it is not in the Radeon GPU Profiler's format");
    }
    let mut found = Vec::new();
    let mut rest = file.get(word(file, 16)?..).ok_or(CUT_SHORT)?;
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at_checked(word(rest, 8)?).ok_or(CUT_SHORT)?;
        if chunk.len() < CHUNK_HEADER_BYTES {
            return Err("a chunk is shorter than its header");
        }
        found.extend((chunk[0] == kind).then_some(chunk));
        rest = after;
    }
    Ok(found)
}

fn stream_chunk(chunk: &[u8]) -> Result<Stream<'_>, &'static str> {
    let version = word(chunk, 4)?;
    let (newer, points, counters, preamble, entry_bytes) = match (version >> 16, version & 0xffff) {
        (1, 3..) => (false, word(chunk, 20)?, word(chunk, 24)?, 32, 16),
        (2, _) => (true, word(chunk, 24)?, word(chunk, 28)?, word(chunk, 20)?, word(chunk, 32)?),
        _ => return Err("its stream is of an unknown version"),
    };
    // The header's comments count offsets from the chunk, but the driver counts them from here.
    let body = chunk.get(preamble..).ok_or(CUT_SHORT)?;
    let timestamps = array(body, 0, points, 8)?;
    let entries = array(body, timestamps.len(), counters, entry_bytes.max(1))?;
    let series = entries.chunks_exact(entry_bytes.max(1)).map(|entry| {
        let (event, offset, width) = if newer {
            (word(entry, 8)?, word(entry, 12)?, word(entry, 16)?)
        } else {
            (word(entry, 12)?, word(entry, 8)?, 2)
        };
        if !matches!(width, 2 | 4) {
            return Err("a value is neither 16 nor 32 bits wide");
        }
        let (block, instance) = (word(entry, 0)? as u32, word(entry, 4)? as u32);
        let counter = Counter { block, instance, event: event as u32 };
        Ok(Series { counter, width, bytes: array(body, offset, points, width)? })
    });
    let timestamps = timestamps.chunks_exact(8).map(little_endian).collect();
    Ok(Stream { timestamps, series: series.collect::<Result<_, _>>()? })
}

const CUT_SHORT: &str = "it is cut short";

fn array(bytes: &[u8], offset: usize, count: usize, width: usize) -> Result<&[u8], &'static str> {
    let length = count.checked_mul(width).ok_or(CUT_SHORT)?;
    bytes.get(offset..).and_then(|rest| rest.get(..length)).ok_or(CUT_SHORT)
}

fn word(bytes: &[u8], offset: usize) -> Result<usize, &'static str> {
    array(bytes, offset, 1, 4).map(|word| little_endian(word) as usize)
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
}
