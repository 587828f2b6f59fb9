//! What happened when. These grow with the run, so a profile streams them.
//!
//! Times are nanoseconds since the Unix epoch. Each `usize` is a place in a list of the profile's
//! own [`Summary`](crate::Summary), or in [`Profile::scopes`](crate::Profile::scopes).

use serde::{Deserialize, Serialize};

use crate::{MarkKind, Span};

/// One execution. Launches come roughly, not strictly, in the order of their start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// What ran.
    pub row: usize,
    /// The process that issued it.
    pub process: usize,
    /// The stream or queue that it ran on.
    pub queue: u32,
    /// The innermost range or label that it was issued in.
    pub scope: Option<usize>,
    /// When it ran; `None` if it was not timed.
    pub span: Option<Span>,
    /// For one that was not timed, a guess: after its call and its queue's last launch, for as
    /// long as its like took when they were timed.
    pub estimated: Option<Span>,
    /// Whether other work may have run within `span`.
    pub overlapped: bool,
    /// Metrics counted exactly for this execution alone.
    pub counts: Vec<(usize, u64)>,
    /// When the call that issued it began.
    pub issued_ns: Option<u64>,
    /// The thread that issued it.
    pub thread: Option<u32>,
    /// Where in the program it was issued, or captured.
    pub stack: Option<usize>,
    /// How long that call took, if it issued nothing else. Otherwise it is a [`HostCall`].
    pub call_ns: Option<u64>,
    /// The part of `call_ns` that measuring added.
    pub added_ns: u32,
}

impl Launch {
    /// When it ran, or else when it probably did.
    pub fn place(&self) -> Option<Span> {
        self.span.or(self.estimated)
    }
}

/// A call of a host thread into a GPU's API, unless it only issued one [`Launch`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostCall {
    /// What it did.
    pub kind: HostCallKind,
    /// The process.
    pub process: usize,
    /// The thread.
    pub thread: u32,
    /// From entering the API to leaving it. Its launches have this start as their `issued_ns`.
    pub span: Span,
    /// Where in the program it was made.
    pub stack: Option<usize>,
    /// The innermost range or label that it was made in.
    pub scope: Option<usize>,
    /// The part of `span` that measuring added.
    pub added_ns: u32,
}

/// What a [`HostCall`] did.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
pub enum HostCallKind {
    /// It issued several launches, as a graph or a command buffer does.
    Launch,
    /// It waited for the GPU.
    Wait,
    /// It copied from or to pageable memory, which holds the thread.
    PageableCopy,
    /// It compiled or loaded code, or built a graph or a pipeline.
    Load,
    /// It allocated or freed the GPU's memory.
    Allocate,
    /// It presented a frame, or waited for the display.
    Display,
    /// No call, and of no length: where the thread was at a moment between two.
    Sample,
}

impl HostCallKind {
    /// A few words for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Wait => "wait for the GPU",
            Self::PageableCopy => "pageable copy",
            Self::Load => "compile or load",
            Self::Allocate => "allocate or free",
            Self::Display => "present, or wait for the display",
            Self::Sample => "the program's own work",
        }
    }
}

/// The end of a frame or of a submission, where the API says so.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    /// What ended.
    pub kind: MarkKind,
    /// The process.
    pub process: usize,
    /// When, on the host.
    pub at_ns: u64,
    /// When the GPU was done with it, for a submission whose launches were not timed.
    pub done_ns: Option<u64>,
}

/// How much of a device's memory a process holds, from now on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemoryInUse {
    /// The device.
    pub device: usize,
    /// The process.
    pub process: usize,
    /// When it changed.
    pub at_ns: u64,
    /// The bytes.
    pub bytes: u64,
}

/// A nest of NVTX ranges or debug labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Scope {
    /// The scope that holds it, which comes earlier in the list.
    pub parent: Option<usize>,
    /// The program's own text.
    pub name: String,
}

/// One visit of a host thread to a scope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    /// The scope visited.
    pub scope: usize,
    /// The process.
    pub process: usize,
    /// The thread.
    pub thread: u32,
    /// When.
    pub span: Span,
}

/// A point on a device's counter tracks.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// The device.
    pub device: usize,
    /// The time that it covers.
    pub span: Span,
    /// For each metric, the sum over `span` if it is additive, else the mean.
    pub values: Vec<(usize, f64)>,
}

/// Some consecutive launches of one process on one device. Regions are left out.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Activity {
    /// The device.
    pub device: usize,
    /// From the first one's start to the last one's end.
    pub span: Span,
    /// How many they are: one at first, later a thousandth of those before.
    pub launches: u64,
    /// The sum of their times, which exceeds `span` where they overlap.
    pub busy_ns: u64,
    /// The part of `busy_ns` that is estimated, for launches that were not timed.
    pub estimated_ns: u64,
    /// The idle time within `span`, or just before it, that measuring caused.
    pub ours_ns: u64,
}
