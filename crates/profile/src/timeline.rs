//! What happened when. These grow with the run, so a profile streams them.
//!
//! Times are nanoseconds since the Unix epoch. Each `usize` is a place in a list of the profile's
//! own [`Summary`](crate::Summary), or in [`Profile::scopes`](crate::Profile::scopes).

use crate::Span;

/// One execution. Launches come roughly, not strictly, in the order of their start.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    /// What ran.
    pub row: usize,
    /// The process that issued it.
    pub process: usize,
    /// The stream or queue that it ran on.
    pub queue: u32,
    /// The innermost range or label that it was issued in.
    pub scope: Option<usize>,
    /// When it ran; `None` if it could not be timed.
    pub span: Option<Span>,
    /// Whether other work may have run within `span`.
    pub overlapped: bool,
    /// Metrics counted exactly for this execution alone.
    pub counts: Vec<(usize, u64)>,
}

/// A nest of NVTX ranges or debug labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

/// Some consecutive timed launches of one process on one device. Regions are left out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activity {
    /// The device.
    pub device: usize,
    /// From the first one's start to the last one's end.
    pub span: Span,
    /// How many they are: one at first, later a thousandth of those before.
    pub launches: u64,
    /// The sum of their times, which exceeds `span` where they overlap.
    pub busy_ns: u64,
}
