//! The one thing that flows from the launcher back to the probes: a small mapped file of numbers.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::mapping::{self, Words};
use crate::now_ns;

const FILE_NAME: &str = "control";

/// When the gate last changed, doubled, plus 1 if it is open.
const GATE: usize = 0;
const FLUSHES: usize = 1;
const TIMING_UNTIL_NS: usize = 2;
const CAPTURING: usize = 3;
/// The probes' words, in a cache line of their own.
const WRITERS: usize = 8;
const UNRECORDED: usize = 9;
const UNRECORDED_PID: usize = 10;
const UNRECORDED_FROM_NS: usize = 11;

/// A run's switches, shared by all of its processes and threads. It holds no descriptor.
#[derive(Debug)]
pub struct Control(Words);

/// Processes that used a GPU and could make no file, as on a full disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unrecorded {
    /// How many, counting a process once for each API.
    pub processes: u64,
    /// The first of them.
    pub first_pid: u32,
    /// When that one began.
    pub from_ns: u64,
}

impl Control {
    /// Makes the file, before the program starts. Without it, the probes' gates are open.
    pub fn create(folder: &Path, is_open: bool) -> io::Result<Self> {
        let file = File::create_new(folder.join(FILE_NAME))?;
        let control = Self(Words::of(mapping::allocate(&file, Words::BYTES)?));
        control.0.set(GATE, now_ns() << 1 | u64::from(is_open));
        Ok(control)
    }

    /// Opens a run's file.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(folder.join(FILE_NAME))?;
        Words::open(&file, true)?.map(Self).ok_or(io::ErrorKind::InvalidData.into())
    }

    /// Opens or closes every probe's gate.
    pub fn set_open(&self, is_open: bool) {
        let changed = now_ns() << 1 | u64::from(is_open);
        self.0.update(GATE, |gate| if gate & 1 == changed & 1 { gate } else { changed });
    }

    /// Whether probes are to record.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.0.get(GATE) & 1 == 1
    }

    /// Whether probes are to record, and since when that is so.
    pub fn gate(&self) -> (bool, u64) {
        let gate = self.0.get(GATE);
        (gate & 1 == 1, gate >> 1)
    }

    /// Says whether a capture is being taken.
    pub fn set_capturing(&self, is_capturing: bool) {
        self.0.set(CAPTURING, is_capturing.into());
    }

    /// Whether a capture is being taken.
    #[inline]
    pub fn is_capturing(&self) -> bool {
        self.0.get(CAPTURING) == 1
    }

    /// Asks each probe to report all that has run. It answers with a `Settled`.
    pub fn request_flush(&self) {
        self.0.update(FLUSHES, |count| count.wrapping_add(1));
    }

    /// How many flushes have been asked for.
    pub fn flushes(&self) -> u64 {
        self.0.get(FLUSHES)
    }

    /// Asks that every launch be timed until then, at least.
    pub fn ask_timing_until(&self, ns: u64) {
        self.0.update(TIMING_UNTIL_NS, |asked| asked.max(ns));
    }

    /// Until when every launch is to be timed.
    #[inline]
    pub fn timing_until_ns(&self) -> u64 {
        self.0.get(TIMING_UNTIL_NS)
    }

    /// How many writers the probes have made. The folder has no new one of theirs until it changes.
    pub fn writers(&self) -> u64 {
        self.0.get(WRITERS)
    }

    /// Says that a probe has made its writer.
    pub fn add_writer(&self) {
        self.0.update(WRITERS, |count| count.wrapping_add(1));
    }

    /// Says that this process could make no writer.
    pub fn add_unrecorded(&self) {
        let first = |value| move |seen| if seen == 0 { value } else { seen };
        self.0.update(UNRECORDED_PID, first(std::process::id().into()));
        self.0.update(UNRECORDED_FROM_NS, first(now_ns()));
        self.0.update(UNRECORDED, |count| count.wrapping_add(1));
    }

    /// The processes that could make no writer, if any.
    pub fn unrecorded(&self) -> Option<Unrecorded> {
        let processes = Some(self.0.get(UNRECORDED)).filter(|&count| count > 0)?;
        let (first_pid, from_ns) =
            (self.0.get(UNRECORDED_PID) as u32, self.0.get(UNRECORDED_FROM_NS));
        Some(Unrecorded { processes, first_pid, from_ns })
    }
}
