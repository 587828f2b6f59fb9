//! A writer's bytes: one frame for each record. A frame is three bytes of length and two of
//! checksum, both little-endian, and then the record in postcard's encoding or in [`counted`]'s.

use std::hash::Hasher;
use std::io::{self, Read};

use rustc_hash::FxHasher;

use crate::{Call, ReadError, Record, counted};

const HEADER_BYTES: usize = 5;
/// The largest record: room for a kernel name of several megabytes.
const MAX_RECORD_BYTES: usize = (1 << 24) - 1;
const CHUNK_BYTES: u64 = 256 << 10;

/// Puts a record's frame at the start of `room`, and gives its length; `None` if it does not fit.
pub(crate) fn encode_in(room: &mut [u8], record: &Record) -> Option<usize> {
    let (header, rest) = room.split_first_chunk_mut()?;
    let payload = postcard::to_slice(record, rest).ok()?;
    *header = header_of(payload)?;
    Some(HEADER_BYTES + payload.len())
}

/// A record's frame; `None` if the record is too large for one.
pub(crate) fn encode(record: &Record) -> Option<Vec<u8>> {
    let payload = postcard::to_stdvec(record).ok()?;
    Some([&header_of(&payload)?[..], &payload].concat())
}

/// The frame of a call that [`counted`] can hold.
#[inline(always)]
pub(crate) fn of_counted(call: &Call) -> Option<[u8; HEADER_BYTES + counted::BYTES]> {
    let (payload, mut frame) = (counted::encode(call)?, [0; HEADER_BYTES + counted::BYTES]);
    frame[..HEADER_BYTES].copy_from_slice(&header_of(&payload)?);
    frame[HEADER_BYTES..].copy_from_slice(&payload);
    Some(frame)
}

#[inline(always)]
fn header_of(payload: &[u8]) -> Option<[u8; HEADER_BYTES]> {
    let mut hasher = FxHasher::default();
    hasher.write(payload);
    let [a, b, c, ..] = payload.len().to_le_bytes();
    let [d, e, ..] = hasher.finish().to_le_bytes();
    (payload.len() <= MAX_RECORD_BYTES).then_some([a, b, c, d, e])
}

/// Where a [`Decoder`] gets its bytes.
pub trait FrameSource: Read {
    /// How many bytes can be read now.
    fn ready(&self) -> u64;
}

impl FrameSource for &[u8] {
    fn ready(&self) -> u64 {
        self.len() as u64
    }
}

/// Decodes frames as their bytes come.
#[derive(Debug, Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    /// Where the next frame starts in `bytes`.
    cursor: usize,
    /// Where it starts among all of the writer's bytes.
    position: u64,
}

impl Decoder {
    /// Goes on from the frame that starts at `position`.
    pub(crate) fn at(position: u64) -> Self {
        Self { position, ..Self::default() }
    }

    /// The next record, or `None` if `source` holds no whole frame yet.
    pub fn next_record(
        &mut self,
        source: &mut impl FrameSource,
    ) -> Result<Option<Record>, ReadError> {
        loop {
            if let Some(record) = self.decode()? {
                return Ok(Some(record));
            }
            if !self.fill(source)? {
                return Ok(None);
            }
        }
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// Whether it holds the first part of a frame.
    pub(crate) fn is_within_frame(&self) -> bool {
        self.cursor < self.bytes.len()
    }

    fn decode(&mut self) -> Result<Option<Record>, ReadError> {
        let Some((header, rest)) = self.bytes[self.cursor..].split_first_chunk() else {
            return Ok(None);
        };
        let [a, b, c, _, _] = *header;
        let Some(payload) = rest.get(..u32::from_le_bytes([a, b, c, 0]) as usize) else {
            return Ok(None);
        };
        let is_whole = header_of(payload) == Some(*header);
        let decode = || {
            counted::decode(payload)
                .map(Record::Call)
                .or_else(|| postcard::from_bytes(payload).ok())
        };
        let record = is_whole.then(decode).flatten();
        let record = record.ok_or(ReadError::Damaged(self.position))?;
        self.cursor += HEADER_BYTES + payload.len();
        self.position += (HEADER_BYTES + payload.len()) as u64;
        Ok(Some(record))
    }

    fn fill(&mut self, source: &mut impl FrameSource) -> io::Result<bool> {
        self.bytes.drain(..std::mem::take(&mut self.cursor));
        let (before, wanted) = (self.bytes.len(), source.ready().min(CHUNK_BYTES) as usize);
        if wanted == 0 {
            // A job may have thousands of idle writers.
            self.bytes.shrink_to_fit();
            return Ok(false);
        }
        self.bytes.resize(before + wanted, 0);
        let read = source.read(&mut self.bytes[before..]);
        self.bytes.truncate(before + read.as_ref().map_or(0, |&bytes| bytes));
        Ok(read? > 0)
    }
}
