//! Reads one writer's records, finished or still coming. It holds no descriptor between calls.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::head::Head;
use crate::{Decoder, FrameSource, Gap, Record, segment};

/// Why a writer's records cannot be read further. The records before the fault are good.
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
    /// A frame fails its checks, or a segment is short or missing.
    #[error("it is damaged from byte {0} on")]
    Damaged(u64),
}

/// Whether a writer has more to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriterState {
    /// More may come.
    Live,
    /// It finished, and all has been read.
    Ended,
    /// It left without finishing, by `_exit`, `exec` or a signal. All that it wrote has been read.
    Gone,
    /// The same, and its last records found no room, not even for a [`Gap`].
    Starved,
}

/// Yields a writer's records.
#[derive(Debug)]
pub struct Reader {
    segments: Segments,
    decoder: Decoder,
    /// The start of the latest loss that has been given as a gap.
    told_loss_ns: Option<u64>,
    has_told_end: bool,
}

/// A writer's bytes, in order.
#[derive(Debug)]
struct Segments {
    path: PathBuf,
    head: Head,
    position: u64,
    /// Where each segment starts that has been opened and not removed. The last is being read.
    starts: VecDeque<u64>,
}

impl Reader {
    /// Opens a writer by its head, and changes nothing in the spool.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::new(path, false)
    }

    /// The same for the one reader that keeps up with a run. A probe that is far ahead of its
    /// reader drops records, so this one tells it how far it has read.
    pub fn follow(path: &Path) -> io::Result<Self> {
        Self::new(path, true)
    }

    fn new(path: &Path, follows: bool) -> io::Result<Self> {
        let head = Head::open(path, follows).map_err(|error| match error {
            ReadError::Io(error) => error,
            other => io::Error::new(io::ErrorKind::InvalidData, other),
        })?;
        let segments = Segments { path: path.to_owned(), head, position: 0, starts: [0].into() };
        Ok(Self { segments, decoder: Decoder::default(), told_loss_ns: None, has_told_end: false })
    }

    /// The next record, or `None` if there is none yet.
    pub fn next_record(&mut self) -> Result<Option<Record>, ReadError> {
        // Asked first, so that all that was written before the end is read before it is told.
        let has_ended = self.segments.head.has_ended();
        let record = match self.decoder.next_record(&mut self.segments) {
            Err(ReadError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
                return Err(ReadError::Damaged(self.position()));
            }
            other => other?,
        };
        let loss = self.segments.head.loss().filter(|&(_, ns)| Some(ns) != self.told_loss_ns);
        match (record, loss) {
            (Some(Record::Gap(gap)), Some(loss)) if loss == (gap.cause, gap.from_ns) => {
                self.told_loss_ns = Some(gap.from_ns);
                Ok(Some(Record::Gap(gap)))
            }
            (Some(record), _) => Ok(Some(record)),
            (None, Some((cause, from_ns))) => {
                self.told_loss_ns = Some(from_ns);
                Ok(Some(Record::Gap(Gap { cause, from_ns, to_ns: None, missing: None })))
            }
            (None, None) if has_ended && !self.has_told_end => {
                if self.decoder.is_within_frame() && self.segments.head.loss().is_none() {
                    return Err(ReadError::Damaged(self.position()));
                }
                self.has_told_end = true;
                Ok(Some(Record::End))
            }
            (None, None) => Ok(None),
        }
    }

    /// Whether more may come. Ask when [`next_record`](Self::next_record) has given `None`; it
    /// costs a few system calls.
    pub fn state(&self) -> WriterState {
        let Segments { path, head, position, .. } = &self.segments;
        if self.has_told_end {
            return WriterState::Ended;
        }
        let is_gone = head.is_abandoned(path)
            && head.written() <= *position
            && !head.has_ended()
            && head.loss().is_none_or(|(_, ns)| Some(ns) == self.told_loss_ns);
        match is_gone {
            true if head.has_untold_loss(path) => WriterState::Starved,
            true => WriterState::Gone,
            false => WriterState::Live,
        }
    }

    /// Whether its writer is still there, however much has been read.
    pub fn has_writer(&self) -> bool {
        let Segments { path, head, .. } = &self.segments;
        !head.has_ended() && !head.is_abandoned(path)
    }

    /// Where the next record starts among the writer's bytes.
    pub fn position(&self) -> u64 {
        self.decoder.position()
    }

    /// Goes on from an earlier reader's [`position`](Self::position).
    pub fn skip_to(&mut self, position: u64) -> io::Result<()> {
        let mut starts = segment::starts(&self.segments.path)?;
        starts.retain(|&start| start <= position);
        starts.extend(starts.is_empty().then_some(position));
        (self.segments.position, self.segments.starts) = (position, starts.into());
        self.decoder = Decoder::at(position);
        Ok(())
    }

    /// Deletes the segments that hold nothing from a [`position`](Self::position) on.
    pub fn remove_before(&mut self, position: u64) -> io::Result<()> {
        let Segments { path, starts, .. } = &mut self.segments;
        while starts.get(1).is_some_and(|&end| end <= position) {
            remove_if_there(&segment::path_of(path, starts[0]))?;
            starts.pop_front();
        }
        Ok(())
    }

    /// Deletes the files of a writer that is no longer live. A new writer may then take its name.
    pub fn remove(self) -> io::Result<()> {
        let Segments { path, head, mut starts, .. } = self.segments;
        drop(head);
        // The writer may have readied one more.
        let end = |&start| Some(start + fs::metadata(segment::path_of(&path, start)).ok()?.len());
        starts.extend(starts.back().and_then(end));
        starts.iter().try_for_each(|&start| remove_if_there(&segment::path_of(&path, start)))?;
        remove_if_there(&path)
    }
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

impl FrameSource for Segments {
    fn ready(&self) -> u64 {
        self.head.written().saturating_sub(self.position)
    }
}

impl Read for Segments {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let wanted = self.ready().min(room.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        loop {
            let start = self.starts.back().copied().unwrap_or_default();
            let mut file = File::open(segment::path_of(&self.path, start))?;
            file.seek(SeekFrom::Start(self.position - start))?;
            match file.read(&mut room[..wanted])? {
                0 if start == self.position => return Err(io::ErrorKind::NotFound.into()),
                0 => self.starts.push_back(self.position),
                bytes => {
                    self.position += bytes as u64;
                    self.head.set_read(self.position);
                    return Ok(bytes);
                }
            }
        }
    }
}
