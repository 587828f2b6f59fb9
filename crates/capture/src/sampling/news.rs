//! What the timeline tells those who add to a run's rows, and how they answer.

use std::sync::Arc;

use gputally_spool::{Device, DeviceId, Reason, Record, Span, TraceSource, Work, WorkId};

/// Something that a run has shown. Ids are the run's own, the same for all its processes.
#[derive(Clone, Debug)]
pub enum News {
    /// A process has loaded the probe, and may be about to use a GPU.
    Probed,
    /// The program uses a device.
    Device(Arc<Device>),
    /// A row of a device that is known. It comes again if its resources differ.
    Row(Arc<Work>),
    /// A launch of a row that is known.
    Launch(LaunchNews),
    /// All that ran on the device in this stretch was timed. A device's stretches come in order.
    Complete(DeviceId, Span),
    /// No launch or complete stretch from before this time is still to come.
    Settled(u64),
    /// Exact mode cannot count this row, for this reason.
    LeftToSampler(WorkId, Reason),
    /// Launches are recorded from now on, for a profile of their own.
    WindowOpened,
    /// The window's last launch has been told.
    WindowClosed,
}

/// One launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LaunchNews {
    /// What ran.
    pub row: WorkId,
    /// The run's number for the stack that issued it.
    pub stack: Option<u32>,
    /// When its call began.
    pub issued_ns: Option<u64>,
    /// When it ran.
    pub span: Span,
    /// Whether `span` was measured, and is no estimate.
    pub timed: bool,
    /// How it was timed, if it was.
    pub timed_by: TraceSource,
    /// Whether other work is known to have run beside it.
    pub overlapped: bool,
}

/// Follows a run, and adds to its rows. Only [`Self::finish`] may wait.
///
/// Its records for one window read as one spool file's do, under the run's ids for devices and rows.
pub trait Observer: Send {
    /// Takes in news, which should be no older than 20 ms or so.
    fn hear(&mut self, news: &[News]);

    /// The records made since this was last asked.
    fn results(&mut self) -> Vec<Record>;

    /// Whether the next [`Self::results`] are the last of a window that has closed.
    fn is_settled(&self) -> bool {
        true
    }

    /// The last records, once the program has ended and all news is told.
    fn finish(mut self: Box<Self>) -> Vec<Record> {
        self.results()
    }
}
