//! A context's work that is not reported yet, in its order, among the debug groups that hold it.

use std::collections::VecDeque;

use gputally_opengl::raw::{Queries, Reader};
use gputally_spool::{CallId, Ran, ScopeId, Span, WorkId, now_ns};

use super::clock::Clock;
use super::device::{COLUMNS, Device};
use super::gauge::{Count, Taken};
use super::pool::{Pool, TIMESTAMPS};
use crate::guest::Recorder;

/// With so much pending, further calls are counted and not measured.
const MOST_PENDING: usize = 1 << 16;

/// A call that is measured.
pub struct Pending {
    pub work: WorkId,
    pub call: CallId,
    pub issued_ns: u64,
    pub queries: Taken,
}

/// The calls that have been only counted since the last timestamp of ours.
#[derive(Clone, Copy, Default)]
pub struct Unstamped {
    pub calls: u64,
    pub first_ns: u64,
}

/// A timestamp after such calls.
#[derive(Clone, Copy)]
struct Stamp {
    name: u32,
    issued_ns: u64,
    after: Unstamped,
    is_in_frame: bool,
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
    Stamp(Stamp),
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
        self.start_ns = self.start_ns.or(other.start_ns);
        add(&mut self.time_ns, other.time_ns);
        self.counts.iter_mut().zip(other.counts).for_each(|(own, more)| add(own, more));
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
            Item::Stamp(stamp) => Some(stamp.issued_ns),
            _ => None,
        }
    }

    #[inline]
    pub fn add(&mut self, pending: Pending) {
        self.items.push_back(Item::Work(pending));
    }

    /// Finds out when the GPU is done with the calls so far, which bounds their time and ends their frame.
    pub fn add_stamp(&mut self, after: Unstamped, is_in_frame: bool, gl: Queries) {
        let can_stamp = self.device.timestamp_bits.is_some() && self.has_room();
        if let Some(name) = can_stamp.then(|| self.pool.take(TIMESTAMPS, gl)).flatten() {
            self.items.push_back(Item::Stamp(Stamp {
                name,
                issued_ns: now_ns(),
                after,
                is_in_frame,
            }));
            gl.timestamp(name);
        }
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
        let Some(gl) = gl.filter(|_| !self.items.is_empty()) else {
            self.abandon();
            return Ok(());
        };
        gl.reading(|reader| {
            let calls = self.items.iter().filter_map(|item| match item {
                Item::Work(pending) => Some(pending.queries.last),
                Item::Stamp(stamp) => Some(Some(stamp.name)),
                _ => None,
            });
            let ready = calls.take_while(|last| last.is_none_or(|it| reader.is_ready(it))).count();
            let read_ns = now_ns();
            if ready > 0 && self.device.timestamp_bits.is_some() {
                self.clock.calibrate(gl, read_ns);
            }
            (0..ready).try_for_each(|_| self.report_front(Some(reader), read_ns))
        })
    }

    /// Reports all that is pending, without the values that only the driver has.
    pub fn abandon(&mut self) {
        while self.oldest_ns().is_some() {
            _ = self.report_front(None, 0);
        }
    }

    /// The call had run by `read_ns`. It is reported even if its context turns out to be lost.
    fn report_front(&mut self, reader: Option<&Reader>, read_ns: u64) -> Result<(), Lost> {
        let pending = match self.items.front() {
            Some(Item::Work(pending)) => pending,
            Some(&Item::Stamp(stamp)) => return self.report_stamp(stamp, reader, read_ns),
            _ => return Err(Lost),
        };
        let (Pending { work, call, issued_ns, queries }, mut is_lost) = (pending, false);
        let mut result = |shelf, name| {
            self.pool.put_back(shelf, name);
            let result = reader?.result(name);
            is_lost |= result.is_none();
            result
        };
        let mut counts = Vec::with_capacity(self.device.columns.len());
        let mut group = self.groups.last_mut();
        for column in &self.device.columns {
            let count = match queries.counts[column.place] {
                Count::Foreign => continue,
                Count::Missed => None,
                Count::Known(count) => Some(count),
                Count::Query(name) => result(column.place, name),
            };
            counts.extend(count.map(|count| (column.metric, count)));
            group.iter_mut().for_each(|group| add(&mut group.counts[column.place], count));
        }
        let ticks = queries.stamps.map(|stamps| stamps.map(|name| result(TIMESTAMPS, name)));
        let span = ticks.zip(self.device.timestamp_bits).and_then(|([start, end], bits)| {
            self.clock.span([start?, end?], bits, Span::between(*issued_ns, read_ns))
        });
        if let Some(group) = group {
            group.start_ns = group.start_ns.or(span.map(|span| span.start_ns));
            add(&mut group.time_ns, span.map(|span| span.duration_ns));
        }
        self.recorder.ran(Ran { call: Some(*call), span, counts, ..self.blank(*work) });
        self.items.pop_front();
        self.pass_groups();
        if is_lost { Err(Lost) } else { Ok(()) }
    }

    fn report_stamp(
        &mut self,
        stamp: Stamp,
        reader: Option<&Reader>,
        read_ns: u64,
    ) -> Result<(), Lost> {
        let Stamp { name, issued_ns, after, is_in_frame } = stamp;
        self.pool.put_back(TIMESTAMPS, name);
        self.items.pop_front();
        self.pass_groups();
        let Some((reader, bits)) = reader.zip(self.device.timestamp_bits) else { return Ok(()) };
        let from_ns = after.first_ns.max(self.clock.latest_end_ns);
        let (ticks, within) = (reader.result(name).ok_or(Lost)?, Span::between(issued_ns, read_ns));
        if let Some(Span { start_ns: done_ns, .. }) = self.clock.span([ticks; 2], bits, within) {
            self.recorder.took(issued_ns, after.calls, done_ns.saturating_sub(from_ns));
            is_in_frame.then(|| self.recorder.mark_done(issued_ns, Some(done_ns)));
        }
        Ok(())
    }

    /// Leaves work or a stamp at the front, or nothing.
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
                        self.report_group(work, scope, sums);
                    }
                }
                _ => return,
            }
            self.items.pop_front();
        }
    }

    fn report_group(&self, work: WorkId, scope: ScopeId, sums: &Sums) {
        let span = sums.start_ns.zip(sums.time_ns);
        let span = span.map(|(start_ns, duration_ns)| Span { start_ns, duration_ns });
        let columns = self.device.columns.iter();
        let counts = columns.filter_map(|it| Some((it.metric, sums.counts[it.place]?))).collect();
        self.recorder.ran(Ran { scope: Some(scope), span, counts, ..self.blank(work) });
    }

    fn blank(&self, work: WorkId) -> Ran {
        let (queue, overlapped) = (self.queue, !self.is_serial);
        let (call, stack, scope, span, counts) = Default::default();
        Ran { work, queue, call, stack, scope, span, overlapped, counts }
    }
}

fn add(sum: &mut Option<u64>, more: Option<u64>) {
    *sum = sum.zip(more).map(|(sum, more)| sum.saturating_add(more));
}
