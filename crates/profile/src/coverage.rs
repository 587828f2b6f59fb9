//! What a profile lacks: of which process, in which stretch, and why.

use serde::{Deserialize, Serialize};

/// All that a profile lacks. Totals, findings and gates ask it before they trust the rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// Each thing that is missing.
    pub lacks: Vec<Lack>,
}

impl Coverage {
    /// The lacks through which calls and totals may be too low, though no one asked for that.
    pub fn losses(&self) -> impl Iterator<Item = &Lack> {
        self.lacks.iter().filter(|lack| lack.cause.loses_launches())
    }

    /// Whether the rows hold every launch that they were meant to.
    pub fn is_whole(&self) -> bool {
        self.losses().next().is_none()
    }

    /// Whether anything is missing for this cause.
    pub fn has(&self, cause: LackCause) -> bool {
        self.lacks.iter().any(|lack| lack.cause == cause)
    }

    /// Adds another profile's lacks, whose processes come after so many of this one's.
    pub fn absorb(&mut self, other: &Self, processes: usize) {
        let moved = |lack: &Lack| Lack { process: lack.process.map(|it| it + processes), ..*lack };
        self.lacks.extend(other.lacks.iter().map(moved));
    }
}

/// One thing that is missing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lack {
    /// Why.
    pub cause: LackCause,
    /// Its place in [`Summary::processes`](crate::Summary::processes); `None` if it is of the whole
    /// run, or of a process that left nothing.
    pub process: Option<usize>,
    /// When it began, since the epoch, if that is known.
    pub from_ns: Option<u64>,
    /// When it ended; `None` if it may last to the end.
    pub to_ns: Option<u64>,
    /// How many launches, ranges or processes are missing, if that is known.
    pub missing: Option<u64>,
}

impl Lack {
    /// Of no known process, stretch or amount.
    pub fn of(cause: LackCause) -> Self {
        Self { cause, process: None, from_ns: None, to_ns: None, missing: None }
    }

    /// Whether it may touch the stretch between these times.
    pub fn touches(&self, from_ns: u64, to_ns: u64) -> bool {
        self.from_ns.is_none_or(|ns| ns < to_ns) && self.to_ns.is_none_or(|ns| ns > from_ns)
    }
}

/// Why something is missing. Each word is stored in profiles, and never changes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
pub enum LackCause {
    /// Nothing was recorded, as the user asked.
    GateClosed,
    /// Records came faster than they could be kept.
    Overflow,
    /// The spool could not grow.
    NoRoom,
    /// The probe turned itself off.
    TurnedOff,
    /// The program used a way to issue work that is not traced.
    UntracedWork,
    /// Ranges or labels went past their limits. No launch is missing.
    TooManyScopes,
    /// Launches were issued, and their process ended before they were reported.
    Unfinished,
    /// A process's records stop without an end, and cannot tell whether more should follow.
    CutOff,
    /// A part of the spool could not be read.
    Damaged,
    /// The spool was removed while the program ran.
    SpoolRemoved,
    /// Processes could not write to the spool at all.
    Unrecorded,
    /// The process was still running when the profile was made.
    StillRunning,
    /// Older launches were dropped to bound the file. The totals still count them.
    Trimmed,
    /// A process started a GPU driver without the probe, as with a cleared environment.
    Unprobed,
}

impl LackCause {
    /// Whether calls and totals may be too low through it, though no one asked for that.
    pub fn loses_launches(self) -> bool {
        !matches!(self, Self::GateClosed | Self::TooManyScopes | Self::Trimmed)
    }
}
