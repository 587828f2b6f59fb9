//! The one thing that flows from the launcher back to the probes: a small mapped file of numbers.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::mapping::{self, Words};
use crate::{now_ns, platform};

const FILE_NAME: &str = "control";

/// When the gate last changed, doubled, plus 1 if it is open.
const GATE: usize = 0;
const FLUSHES: usize = 1;
const TIMING_UNTIL_NS: usize = 2;
const CAPTURING: usize = 3;
/// Some file systems show every file as flagged.
const CAN_BE_FLAGGED: usize = 4;
/// The probes' words, in a cache line of their own.
const WRITERS: usize = 8;
const UNRECORDED: usize = 9;
const UNRECORDED_PID: usize = 10;
const UNRECORDED_FROM_NS: usize = 11;

/// A run's switches, shared by all of its processes and threads. It holds no descriptor.
///
/// On a full disk that copies on write, they may stay as they are. The probes lose their records
/// there anyway, and say so.
#[derive(Debug)]
pub struct Control {
    path: PathBuf,
    words: Words,
}

/// Processes that used a GPU and could make no file, as on a full disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unrecorded {
    /// How many, counting a process once for each API.
    pub processes: u64,
    /// The first of them.
    pub first_pid: u32,
    /// When that one began.
    pub from_ns: Option<u64>,
}

impl Control {
    /// Makes the file, before the program starts. Without it, the probes' gates are open.
    pub fn create(folder: &Path, is_open: bool) -> io::Result<Self> {
        let path = folder.join(FILE_NAME);
        let file = File::create_new(&path)?;
        let words = Words::of(&file, mapping::allocate(&file, Words::BYTES)?);
        words.set(GATE, now_ns() << 1 | u64::from(is_open))?;
        words.set(CAN_BE_FLAGGED, (!platform::has_flag(&path)).into())?;
        Ok(Self { path, words })
    }

    /// Opens a run's file.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let path = folder.join(FILE_NAME);
        let file = File::options().read(true).write(true).open(&path)?;
        let words = Words::open(&file, true)?.ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { path, words })
    }

    /// Opens or closes every probe's gate.
    pub fn set_open(&self, is_open: bool) {
        let changed = now_ns() << 1 | u64::from(is_open);
        let _ =
            self.words.update(GATE, |gate| if gate & 1 == changed & 1 { gate } else { changed });
    }

    /// Whether probes are to record.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.words.get(GATE) & 1 == 1
    }

    /// Whether probes are to record, and since when that is so.
    pub fn gate(&self) -> (bool, u64) {
        let gate = self.words.get(GATE);
        (gate & 1 == 1, gate >> 1)
    }

    /// Says whether a capture is being taken.
    pub fn set_capturing(&self, is_capturing: bool) {
        let _ = self.words.set(CAPTURING, is_capturing.into());
    }

    /// Whether a capture is being taken.
    #[inline]
    pub fn is_capturing(&self) -> bool {
        self.words.get(CAPTURING) == 1
    }

    /// Asks each probe to report all that has run. It answers with a `Settled`.
    pub fn request_flush(&self) {
        let _ = self.words.update(FLUSHES, |count| count.wrapping_add(1));
    }

    /// How many flushes have been asked for.
    pub fn flushes(&self) -> u64 {
        self.words.get(FLUSHES)
    }

    /// Asks that every launch be timed until then, at least.
    pub fn ask_timing_until(&self, ns: u64) {
        let _ = self.words.update(TIMING_UNTIL_NS, |asked| asked.max(ns));
    }

    /// Until when every launch is to be timed.
    #[inline]
    pub fn timing_until_ns(&self) -> u64 {
        self.words.get(TIMING_UNTIL_NS)
    }

    /// How many writers the probes have made. The folder has no new one of theirs until it changes.
    pub fn writers(&self) -> u64 {
        self.words.get(WRITERS)
    }

    /// Says that a probe has made its writer.
    pub fn add_writer(&self) {
        let _ = self.words.update(WRITERS, |count| count.wrapping_add(1));
    }

    /// Says that this process could make no writer.
    pub fn add_unrecorded(&self) {
        let first = |value| move |seen| if seen == 0 { value } else { seen };
        let _ = self.words.update(UNRECORDED_PID, first(std::process::id().into()));
        let _ = self.words.update(UNRECORDED_FROM_NS, first(now_ns()));
        if self.words.update(UNRECORDED, |count| count.wrapping_add(1)).is_err() {
            platform::set_flag(&self.path, true);
        }
    }

    /// The processes that could make no writer, if any. Those that could not even say so count as one.
    pub fn unrecorded(&self) -> Option<Unrecorded> {
        let is_flagged = self.words.get(CAN_BE_FLAGGED) != 0 && platform::has_flag(&self.path);
        let processes = self.words.get(UNRECORDED).saturating_add(is_flagged.into());
        let from_ns = Some(self.words.get(UNRECORDED_FROM_NS)).filter(|&ns| ns > 0);
        let first_pid = self.words.get(UNRECORDED_PID) as u32;
        (processes > 0).then_some(Unrecorded { processes, first_pid, from_ns })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::Control;

    #[test]
    fn a_process_that_cannot_even_store_a_word_is_known_to_be_unrecorded() {
        let folder = tempfile::tempdir().unwrap();
        let launcher = Control::create(folder.path(), true).unwrap();
        let mut probe = Control::open(folder.path()).unwrap();
        probe.words.simulate_copy_on_write(false);
        probe.add_writer();
        probe.words.simulate_copy_on_write(true);
        probe.add_unrecorded();
        assert_eq!((launcher.writers(), launcher.unrecorded().unwrap().processes), (1, 1));
    }
}
