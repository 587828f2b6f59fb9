//! A context's work that is not reported yet, in its order, among the debug groups that hold it.

use std::collections::VecDeque;

use gputally_opengl::raw::{Queries, Reader};
use gputally_spool::{CallId, Ran, ScopeId, Span, WorkId, now_ns};

use super::clock::Clock;
use super::device::{COLUMNS, Device};
use super::pool::{Pool, TIMESTAMPS};
use crate::guest::Recorder;

/// With so much pending, further calls are counted and not measured.
const MOST_PENDING: usize = 1 << 16;

/// Where a call's value for a column comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Count {
    /// Work of its kind has none.
    Foreign,
    Missed,
    Known(u64),
    Query(u32),
}

/// A call that is measured.
pub struct Pending {
    pub work: WorkId,
    pub call: CallId,
    pub issued_ns: u64,
    pub stamps: Option<[u32; 2]>,
    pub counts: [Count; COLUMNS.len()],
}

/// A debug group that has ended.
#[derive(Clone, Copy)]
pub struct Ended {
    pub work: WorkId,
    pub scope: ScopeId,
    /// Whether all of its calls were measured.
    pub is_whole: bool,
}

enum Item {
    Work(Pending),
    Begin,
    /// `None` for a group that is not reported.
    End(Option<Ended>),
}

/// What the calls in a group add up to. A value that one of them lacks is `None`.
#[derive(Clone, Copy)]
struct Sums {
    start_ns: Option<u64>,
    time_ns: Option<u64>,
    counts: [Option<u64>; COLUMNS.len()],
}

impl Sums {
    const ZERO: Self = Self { start_ns: None, time_ns: Some(0), counts: [Some(0); COLUMNS.len()] };
    const UNKNOWN: Self = Self { start_ns: None, time_ns: None, counts: [None; COLUMNS.len()] };

    fn add(&mut self, other: &Self) {
        let sum = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        self.start_ns = self.start_ns.or(other.start_ns);
        self.time_ns = sum(self.time_ns, other.time_ns);
        self.counts.iter_mut().zip(other.counts).for_each(|(own, more)| *own = sum(*own, more));
    }
}

/// A context has lost its queries, with all else.
pub struct Lost;

pub struct Backlog {
    recorder: &'static Recorder,
    device: &'static Device,
    queue: u32,
    /// Whether each call runs alone.
    is_serial: bool,
    pub pool: Pool,
    clock: Clock,
    items: VecDeque<Item>,
    /// The groups that are open at the front of `items`, outermost first.
    groups: Vec<Sums>,
}

impl Backlog {
    pub fn new(
        to: &'static Recorder,
        device: &'static Device,
        queue: u32,
        is_serial: bool,
    ) -> Self {
        let (pool, clock, items, groups) = Default::default();
        Self { recorder: to, device, queue, is_serial, pool, clock, items, groups }
    }

    pub fn has_room(&self) -> bool {
        self.items.len() < MOST_PENDING
    }

    /// When the oldest pending call began.
    #[inline]
    pub fn oldest_ns(&self) -> Option<u64> {
        match self.items.front()? {
            Item::Work(pending) => Some(pending.issued_ns),
            _ => None,
        }
    }

    #[inline]
    pub fn add(&mut self, pending: Pending) {
        self.items.push_back(Item::Work(pending));
    }

    pub fn begin_group(&mut self) {
        self.items.push_back(Item::Begin);
        self.pass_groups();
    }

    /// Ends the group that was last begun.
    pub fn end_group(&mut self, ended: Option<Ended>) {
        self.items.push_back(Item::End(ended));
        self.pass_groups();
    }

    /// Reports the work that has run, without waiting.
    pub fn collect(&mut self, gl: Option<Queries>) -> Result<(), Lost> {
        let Some(gl) = gl.filter(|_| !self.items.is_empty()) else { return Ok(self.abandon()) };
        gl.reading(|reader| {
            while let Some(Item::Work(pending)) = self.items.front() {
                // Results come in order, and the counting queries end last.
                let last = pending.queries().next_back().map(|(_, name)| name);
                if !last.is_none_or(|name| reader.is_ready(name)) {
                    break;
                }
                let sums = self.read(gl, reader)?;
                self.report_front(sums);
            }
            Ok(())
        })
    }

    /// Reports all that is pending, without the values that only the driver has.
    pub fn abandon(&mut self) {
        while let Some(Item::Work(pending)) = self.items.front() {
            let counts = pending.counts.map(|count| count.value(|_| None));
            self.report_front(Sums { counts, ..Sums::UNKNOWN });
        }
    }

    fn read(&mut self, gl: Queries, reader: &Reader) -> Result<Sums, Lost> {
        let Some(Item::Work(pending)) = self.items.front() else { return Ok(Sums::UNKNOWN) };
        let mut is_lost = false;
        let mut result = |name| reader.result(name).or_else(|| (is_lost = true, None).1);
        let counts = pending.counts.map(|count| count.value(&mut result));
        let ticks = pending.stamps.and_then(|[start, end]| Some([result(start)?, result(end)?]));
        if is_lost {
            return Err(Lost);
        }
        let span = ticks.zip(self.device.timestamp_bits).and_then(|(ticks, bits)| {
            let within = Span::between(pending.issued_ns, now_ns());
            self.clock.calibrate(gl, within.end_ns());
            self.clock.span(ticks, bits, within)
        });
        let (start_ns, time_ns) = span.map(|span| (span.start_ns, span.duration_ns)).unzip();
        Ok(Sums { start_ns, time_ns, counts })
    }

    fn report_front(&mut self, sums: Sums) {
        let Some(Item::Work(pending)) = self.items.pop_front() else { return };
        pending.queries().for_each(|(shelf, name)| self.pool.put_back(shelf, name));
        self.groups.last_mut().into_iter().for_each(|group| group.add(&sums));
        let mut own = sums;
        let foreign = own.counts.iter_mut().zip(pending.counts).filter(|it| it.1 == Count::Foreign);
        foreign.for_each(|(count, _)| *count = None);
        self.report(pending.work, Some(pending.call), None, &own);
        self.pass_groups();
    }

    /// Leaves work at the front, or nothing.
    #[inline]
    fn pass_groups(&mut self) {
        loop {
            match self.items.front() {
                Some(Item::Begin) => self.groups.push(Sums::ZERO),
                Some(&Item::End(ended)) => {
                    let sums = self.groups.pop().unwrap_or(Sums::UNKNOWN);
                    self.groups.last_mut().into_iter().for_each(|outer| outer.add(&sums));
                    if let Some(Ended { work, scope, is_whole }) = ended {
                        let sums = if is_whole { &sums } else { &Sums::UNKNOWN };
                        self.report(work, None, Some(scope), sums);
                    }
                }
                _ => return,
            }
            self.items.pop_front();
        }
    }

    fn report(&self, work: WorkId, call: Option<CallId>, scope: Option<ScopeId>, sums: &Sums) {
        let span = sums.start_ns.zip(sums.time_ns);
        let span = span.map(|(start_ns, duration_ns)| Span { start_ns, duration_ns });
        let mut counts = Vec::with_capacity(COLUMNS.len());
        let columns = self.device.columns.iter().zip(sums.counts);
        counts
            .extend(columns.filter_map(|(column, count)| Some((column.as_ref()?.metric, count?))));
        let (queue, overlapped) = (self.queue, !self.is_serial);
        self.recorder.ran(Ran { work, queue, call, stack: None, scope, span, overlapped, counts });
    }
}

impl Count {
    /// What it adds to its group.
    fn value(self, result: impl FnOnce(u32) -> Option<u64>) -> Option<u64> {
        match self {
            Self::Foreign => Some(0),
            Self::Missed => None,
            Self::Known(count) => Some(count),
            Self::Query(name) => result(name),
        }
    }
}

impl Pending {
    /// Each with its shelf, in the order in which they end.
    #[inline]
    pub fn queries(&self) -> impl DoubleEndedIterator<Item = (usize, u32)> {
        let counting = self.counts.iter().enumerate().filter_map(|(column, count)| match count {
            Count::Query(name) => Some((column, *name)),
            _ => None,
        });
        self.stamps.into_iter().flatten().map(|name| (TIMESTAMPS, name)).chain(counting)
    }
}
