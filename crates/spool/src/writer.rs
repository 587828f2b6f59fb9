//! Appends records to mapped segments, where they outlast the process however it ends.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use memmap2::MmapMut;

use crate::errand::{Errand, apart};
use crate::head::Head;
use crate::segment::{self, LARGEST_BYTES, SMALLEST_BYTES};
use crate::{Call, Gap, GapCause, Record, frame, now_ns, platform};

/// A guest loses records rather than be further ahead of its reader than so many segments.
const MOST_UNREAD: usize = 1024;
/// The longest that a record waits for a segment that is still being made.
const PATIENCE: Duration = Duration::from_secs(2);
/// How often to look for room while there is none.
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// Past so many bytes that wait for room, the loss lasts for good.
const MOST_HELD_BYTES: usize = 32 << 20;
/// Room for any event but one with many counts.
const STAGED_BYTES: usize = 256;

/// One writer's files in a spool. It holds no descriptor.
#[derive(Debug)]
pub struct Writer {
    path: PathBuf,
    head: Head,
    is_guest: bool,
    segment: MmapMut,
    /// The bytes in `segment`, and in all segments.
    used: usize,
    written: u64,
    next: Option<Errand<MmapMut>>,
    /// The segment before, to be unmapped where that costs the program nothing.
    retired: Option<MmapMut>,
    /// Where each full segment ends that the reader has yet to pass.
    unread: VecDeque<u64>,
    /// Bytes that wait for room.
    held: VecDeque<u8>,
    loss: Option<Loss>,
}

/// A stretch in which events are dropped. Declarations are held, so that ids keep their sense.
#[derive(Debug)]
struct Loss {
    cause: GapCause,
    from_ns: u64,
    error: io::Error,
    /// `None` if it lasts for good.
    retry_at: Option<Instant>,
}

impl Writer {
    /// Makes new files in `folder`, named after `stem`.
    pub fn create(folder: &Path, stem: &str) -> io::Result<Self> {
        let (path, head) = Head::create(folder, stem)?;
        let segment = segment::create(&segment::path_of(&path, 0), SMALLEST_BYTES);
        let segment = segment.inspect_err(|_| drop(std::fs::remove_file(&path)))?;
        let (next, retired, unread, held, loss) = Default::default();
        let (is_guest, used, written) = (false, 0, 0);
        Ok(Self { path, head, is_guest, segment, used, written, next, retired, unread, held, loss })
    }

    /// The same inside a profiled program: it never uses the program's descriptors, readies each
    /// segment ahead of need, and stays within a bound of its reader. A forked child must not use
    /// or drop it.
    pub fn create_as_guest(folder: &Path, stem: &str) -> io::Result<Self> {
        let (folder, stem) = (folder.to_owned(), stem.to_owned());
        Ok(Self { is_guest: true, ..apart(move || Self::create(&folder, &stem))? })
    }

    /// The path of its head.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Appends records, and fails if any found no room.
    pub fn write(&mut self, records: impl IntoIterator<Item = Record>) -> io::Result<()> {
        records.into_iter().for_each(|record| self.append(&record));
        let lost = |loss: &Loss| io::Error::new(loss.error.kind(), loss.error.to_string());
        self.loss.as_ref().map(lost).map_or(Ok(()), Err)
    }

    /// Appends a record. If it finds no room, the reader gets a [`Gap`].
    #[inline(never)]
    pub fn append(&mut self, record: &Record) {
        if matches!(record, Record::End) {
            return self.end();
        }
        if self.loss.is_some() || self.place(record).is_none() {
            self.append_across_segments(record);
        }
    }

    /// The same for a call, by a short way if its launch is only counted.
    #[inline(always)]
    pub fn append_call(&mut self, call: &Call) {
        if self.loss.is_none()
            && let Some(frame) = frame::of_counted(call)
            && let Some(room) = self.segment[self.used..].get_mut(..frame.len())
            && self.head.set_written(room, &frame, self.written + frame.len() as u64).is_ok()
        {
            platform::prefetch(room.as_ptr().wrapping_add(3 * frame.len()));
            return self.advance(frame.len());
        }
        self.append(&Record::Call(*call));
    }

    /// Ends a loss if there is room again. Call it now and then, since no record may come.
    pub fn look_for_room(&mut self) {
        let retry_at = self.loss.as_ref().and_then(|loss| loss.retry_at);
        if retry_at.is_some_and(|at| Instant::now() >= at) {
            self.recover(Duration::ZERO);
        }
    }

    fn end(&mut self) {
        self.recover(PATIENCE);
        let is_told = |it: &Loss| self.head.begin_loss(&self.path, it.cause, it.from_ns);
        if self.loss.as_ref().is_none_or(is_told) {
            self.head.end();
        }
    }

    /// Puts a record in the segment, if it fits.
    #[inline]
    fn place(&mut self, record: &Record) -> Option<()> {
        let room = &mut self.segment[self.used..];
        let bytes;
        if self.head.words.takes_plain_stores() {
            bytes = frame::encode_in(room, record)?;
            self.head.set_written(&mut [], &[], self.written + bytes as u64).ok()?;
        } else {
            let staged = &mut [0; STAGED_BYTES][..room.len().min(STAGED_BYTES)];
            bytes = frame::encode_in(staged, record)?;
            self.head.set_written(room, &staged[..bytes], self.written + bytes as u64).ok()?;
        }
        self.advance(bytes);
        Some(())
    }

    #[inline]
    fn advance(&mut self, bytes: usize) {
        self.used += bytes;
        self.written += bytes as u64;
        if self.is_guest && self.next.is_none() && self.used > self.segment.len() / 2 {
            self.order_ahead();
        }
    }

    #[cold]
    fn order_ahead(&mut self) {
        self.next = Some(self.order_next());
    }

    #[cold]
    fn append_across_segments(&mut self, record: &Record) {
        self.look_for_room();
        if self.loss.as_ref().is_some_and(|loss| loss.retry_at.is_none() || record.is_event()) {
            return;
        }
        let from_ns = record.start_ns().unwrap_or(u64::MAX).min(now_ns()).max(1);
        let Some(frame) = frame::encode(record) else {
            return self.append(&gap_until_now(GapCause::Overflow, from_ns));
        };
        self.held.extend(frame);
        if let Some(loss) = &mut self.loss {
            loss.retry_at.take_if(|_| self.held.len() > MOST_HELD_BYTES);
        } else if let Err((cause, error)) = self.place_held(PATIENCE) {
            self.head.begin_loss(&self.path, cause, from_ns);
            let retry_at = Some(Instant::now() + RETRY_AFTER);
            self.loss = Some(Loss { cause, from_ns, error, retry_at });
        }
    }

    fn recover(&mut self, patience: Duration) {
        let Some(mut loss) = self.loss.take_if(|loss| loss.retry_at.is_some()) else { return };
        let placed = self.place_held(patience).and_then(|()| {
            let gap = frame::encode(&gap_until_now(loss.cause, loss.from_ns));
            self.held.extend(gap.into_iter().flatten());
            self.place_held(patience)
        });
        if placed.is_ok() {
            return self.head.end_loss(&self.path);
        }
        loss.retry_at = Some(Instant::now() + RETRY_AFTER);
        self.loss = Some(loss);
    }

    fn place_held(&mut self, patience: Duration) -> Result<(), (GapCause, io::Error)> {
        while !self.held.is_empty() {
            if self.used == self.segment.len() {
                self.take_next(patience)?;
            }
            let (room, held) = (&mut self.segment[self.used..], self.held.as_slices().0);
            let bytes = held.len().min(room.len());
            let placed = self.head.set_written(room, &held[..bytes], self.written + bytes as u64);
            placed.map_err(|error| (GapCause::NoRoom, error))?;
            self.held.drain(..bytes);
            self.advance(bytes);
        }
        self.held.shrink_to_fit();
        Ok(())
    }

    fn take_next(&mut self, patience: Duration) -> Result<(), (GapCause, io::Error)> {
        let overflow = |why: &str| (GapCause::Overflow, io::Error::other(why));
        self.unread.retain(|&end| end > self.head.read());
        if self.is_guest && self.unread.len() >= MOST_UNREAD {
            return Err(overflow("nothing reads the records"));
        }
        let next = self.next.take().unwrap_or_else(|| self.order_next());
        let Some(segment) = next.wait(patience) else {
            self.next = Some(next);
            return Err(overflow("the disk is too slow"));
        };
        let segment = segment.map_err(|error| (GapCause::NoRoom, error))?;
        self.retired = Some(std::mem::replace(&mut self.segment, segment));
        self.unread.push_back(self.written);
        self.used = 0;
        Ok(())
    }

    #[cold]
    fn order_next(&mut self) -> Errand<MmapMut> {
        let start = self.written + (self.segment.len() - self.used) as u64;
        let (path, retired) = (segment::path_of(&self.path, start), self.retired.take());
        let bytes = (4 * self.segment.len()).min(LARGEST_BYTES);
        let create = move || {
            drop(retired);
            segment::create(&path, bytes).or_else(|_| segment::create(&path, SMALLEST_BYTES))
        };
        if self.is_guest { Errand::start(create) } else { Errand::done(create()) }
    }
}

fn gap_until_now(cause: GapCause, from_ns: u64) -> Record {
    Record::Gap(Gap { cause, from_ns, to_ns: Some(now_ns()), missing: None })
}

impl Record {
    /// Whether no later record needs it.
    fn is_event(&self) -> bool {
        self.start_ns().is_some() || matches!(self, Self::Ran(_) | Self::Settled(_))
    }

    /// When an event began.
    fn start_ns(&self) -> Option<u64> {
        match self {
            Self::Call(call) => Some(call.span.start_ns),
            Self::Ran(ran) => ran.span.map(|span| span.start_ns),
            Self::BundleRan(ran) => Some(ran.span.start_ns),
            Self::Range(range) => Some(range.span.start_ns),
            Self::Sample(sample) => Some(sample.span.start_ns),
            Self::Mark(mark) => Some(mark.at_ns),
            Self::MemoryInUse(memory) => Some(memory.at_ns),
            _ => None,
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::{DeviceId, MemoryInUse, Notice, Reader, WriterState};

    fn event(at_ns: u64) -> Record {
        Record::MemoryInUse(MemoryInUse { device: DeviceId(0), at_ns, bytes: 1 })
    }

    /// Writes events 1 to 9,999 over several segments, and finds the disk full at the next.
    fn starved(folder: &Path) -> (Writer, Reader) {
        let mut writer = Writer::create(folder, "probe").unwrap();
        writer.head.words.simulate_copy_on_write(false);
        writer.write((1..10_000).map(event)).unwrap();
        writer.head.words.simulate_copy_on_write(true);
        let error = writer.write([event(10_000), event(10_001)]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
        let mut reader = Reader::open(writer.path()).unwrap();
        assert_eq!(drain(&mut reader), Vec::from_iter((1..10_000).map(event)));
        (writer, reader)
    }

    fn drain(reader: &mut Reader) -> Vec<Record> {
        std::iter::from_fn(|| reader.next_record().unwrap()).collect()
    }

    #[test]
    fn a_loss_is_known_though_not_even_the_head_could_be_written() {
        let folder = tempfile::tempdir().unwrap();
        let (mut writer, mut reader) = starved(folder.path());
        writer.append(&Record::End);
        drop(writer);
        assert_eq!((drain(&mut reader), reader.state()), (vec![], WriterState::Starved));
    }

    #[test]
    fn records_go_on_once_stores_find_room_again() {
        let folder = tempfile::tempdir().unwrap();
        let (mut writer, mut reader) = starved(folder.path());
        let notice = Record::Notice(Notice::without_fix("x".repeat(2 * STAGED_BYTES)));
        writer.append(&notice);
        writer.head.words.simulate_copy_on_write(false);
        writer.recover(PATIENCE);
        writer.write([event(20_000)]).unwrap();
        drop(writer);
        let [held, declaration, Record::Gap(gap), last] = &drain(&mut reader)[..] else {
            panic!("the loss is not told")
        };
        assert_eq!([held, declaration, last], [&event(10_000), &notice, &event(20_000)]);
        assert_eq!((gap.cause, gap.from_ns), (GapCause::NoRoom, 10_000));
        assert_eq!(reader.state(), WriterState::Gone);
    }
}
