//! A launch as the search for steps sees it.

use crate::{HostCall, HostCallKind, Launch, WorkKind};

/// A launch's place in the program's order: when it was issued, and within one call when it ran.
pub(crate) type Order = (u64, u64);

/// `None` for a launch of which no time at all is known.
pub(crate) fn order(launch: &Launch) -> Option<Order> {
    let issued_ns = launch.issued_ns.or(launch.place().map(|span| span.start_ns))?;
    Some((issued_ns, launch.span.map_or(0, |span| span.start_ns)))
}

/// What a launch can tell about a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It computes or draws.
    Work,
    /// It brings data from the host, as a step's input does.
    Input,
    /// Any other copy, such as that of a value to log.
    Copy,
}

impl Role {
    /// That of a row's launches.
    pub fn of(kind: WorkKind, name: &str) -> Self {
        const INPUTS: [&str; 2] = ["host to device", "clEnqueueWrite"];
        match kind {
            WorkKind::Copy if INPUTS.iter().any(|it| name.contains(it)) => Self::Input,
            WorkKind::Copy => Self::Copy,
            _ => Self::Work,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Beat {
    pub order: Order,
    /// When it ran, or probably did.
    pub start_ns: u64,
    pub time_ns: u64,
    /// The end of the first wait for the GPU between it and the next launch; 0 if there is none.
    pub waited_until_ns: u64,
    /// How long the GPU had no work before it.
    pub gap_ns: u64,
    pub added_ns: u32,
    pub row: u32,
    /// The same for all launch shapes.
    pub name: u32,
    /// The name before it on its queue.
    pub previous: u32,
    pub queue: u32,
    pub stack: Option<u32>,
    pub is_timed: bool,
    pub role: Role,
    /// Whether it follows a wait or, where none are recorded, an unusual gap.
    pub follows_pause: bool,
}

impl Beat {
    pub fn new(launch: &Launch, name: u32, role: Role) -> Option<Self> {
        let order = order(launch)?;
        Some(Self {
            order,
            start_ns: launch.place().map_or(order.0, |span| span.start_ns),
            time_ns: launch.place().map_or(0, |span| span.duration_ns),
            waited_until_ns: 0,
            gap_ns: 0,
            added_ns: launch.added_ns,
            row: launch.row as u32,
            name,
            previous: u32::MAX,
            queue: launch.queue,
            stack: launch.stack.map(|stack| stack as u32),
            is_timed: launch.span.is_some(),
            role,
            follows_pause: false,
        })
    }

    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.time_ns)
    }

    pub fn is_copy(&self) -> bool {
        self.role != Role::Work
    }

    pub fn is_waited_for(&self) -> bool {
        self.waited_until_ns > 0
    }
}

/// Tells beats, which are in order, of the waits that follow them and of what measuring added.
pub(super) fn note_calls(beats: &mut [Beat], calls: impl Iterator<Item = HostCall>) {
    for call in calls {
        let later = beats.partition_point(|beat| beat.order.0 <= call.span.start_ns);
        let Some(beat) = later.checked_sub(1).map(|at| &mut beats[at]) else { continue };
        beat.added_ns = beat.added_ns.saturating_add(call.added_ns);
        if call.kind == HostCallKind::Wait && !beat.is_waited_for() {
            beat.waited_until_ns = call.span.end_ns();
        }
    }
}

/// Tells beats, which are in order, what came before them. The first keeps what it knows.
pub(super) fn note_neighbours(beats: &mut [Beat]) {
    const PAUSE_IN_USUAL_GAPS: u64 = 4;
    const LEAST_PAUSE_NS: u64 = 5000;
    let mut last_on_queue = rustc_hash::FxHashMap::default();
    for row in beats.chunk_by_mut(|a, b| a.queue == b.queue) {
        let last = last_on_queue.insert(row[0].queue, row[row.len() - 1].name);
        let mut previous = last.unwrap_or(row[0].previous);
        row.iter_mut().for_each(|beat| beat.previous = std::mem::replace(&mut previous, beat.name));
    }
    let mut busy_until_ns = None;
    for beat in beats.iter_mut() {
        beat.gap_ns = busy_until_ns.map_or(beat.gap_ns, |ns| beat.start_ns.saturating_sub(ns));
        busy_until_ns = busy_until_ns.max(Some(beat.end_ns()));
    }
    let has_waits = beats.iter().any(Beat::is_waited_for);
    let gaps = beats.iter().take(4096).map(|beat| beat.gap_ns);
    let usual_ns = super::quantile(gaps.collect(), 0.4).unwrap_or(0);
    let pause_ns = usual_ns.saturating_mul(PAUSE_IN_USUAL_GAPS).saturating_add(LEAST_PAUSE_NS);
    for at in 1..beats.len() {
        beats[at].follows_pause =
            if has_waits { beats[at - 1].is_waited_for() } else { beats[at].gap_ns > pause_ns };
    }
}
