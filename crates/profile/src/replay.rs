//! Bundles that ran without being timed. A replay is one record, however many launches it stands for.

use serde::{Deserialize, Serialize};

use crate::{Launch, Span};

/// One launch of a bundle: of a CUDA graph, or of a command buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member {
    /// What runs.
    pub row: usize,
    /// Where it was captured; if `None`, the replay's stack stands for it.
    pub stack: Option<usize>,
    /// The range or label that it was captured in; if `None`, the replay's stands for it.
    pub scope: Option<usize>,
    /// Counts that are the same each time.
    pub counts: Vec<(usize, u64)>,
}

/// One run of all the members of a bundle, none of which was timed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// The bundle.
    pub bundle: usize,
    /// The process that issued it.
    pub process: usize,
    /// The thread that issued it.
    pub thread: u32,
    /// The stream or queue that it went to.
    pub queue: u32,
    /// The innermost range or label that it was issued in.
    pub scope: Option<usize>,
    /// Where in the program it was issued.
    pub stack: Option<usize>,
    /// When its call began.
    pub issued_ns: u64,
    /// From its first member's start to its last one's end.
    pub span: Span,
    /// Whether `span` was measured. Otherwise it is an estimate.
    pub is_measured: bool,
}

impl Replay {
    /// One of its members as a launch, which probably ran at `estimated`.
    pub fn launch(&self, member: &Member, estimated: Option<Span>) -> Launch {
        Launch {
            row: member.row,
            process: self.process,
            queue: self.queue,
            scope: member.scope.or(self.scope),
            estimated,
            counts: member.counts.clone(),
            issued_ns: Some(self.issued_ns),
            thread: Some(self.thread),
            stack: member.stack.or(self.stack),
            ..Launch::default()
        }
    }
}

/// Where a bundle's members probably lie within a replay, from their mean times.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// For each member that has a time: the time and the number of those before it, and its own.
    members: Vec<Option<(f64, f64, f64)>>,
    total_ns: f64,
    timed: f64,
}

impl Layout {
    /// From each member's mean time. A region has none here, since it holds other members.
    pub fn new(times_ns: impl IntoIterator<Item = Option<f64>>) -> Self {
        let (mut total_ns, mut timed) = (0.0, 0.0);
        let mut place = |time_ns: f64| {
            let before = (total_ns, timed, time_ns);
            (total_ns, timed) = (total_ns + time_ns, timed + 1.0);
            before
        };
        let members = times_ns.into_iter().map(|time_ns| time_ns.map(&mut place)).collect();
        Self { members, total_ns, timed }
    }

    /// The sum of the members' times.
    pub fn total_ns(&self) -> f64 {
        self.total_ns
    }

    /// Spare time is shared out between the members. Where there is too little, they overlap.
    pub fn place(&self, member: usize, whole: Span) -> Option<Span> {
        let (before_ns, earlier, time_ns) = self.members[member]?;
        let whole_ns = whole.duration_ns as f64;
        let offset_ns = match whole_ns - self.total_ns {
            spare_ns @ 0.0.. => before_ns + spare_ns * earlier / (self.timed - 1.0).max(1.0),
            _ => (before_ns * whole_ns / self.total_ns).min(whole_ns - time_ns),
        };
        let start_ns = whole.start_ns.saturating_add(offset_ns as u64);
        Some(Span { start_ns, duration_ns: time_ns.min(whole_ns).round() as u64 })
    }
}
