//! The work that has not been seen to end, and its way into the spool.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;

use gputally_spool::{CallId, MetricId, Ran, Span, WorkId};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::clock::Clock;
use super::timers::{Timer, Timers};
use super::works::FIRST_COPY_QUEUE;
use crate::guest::Recorder;
use crate::guest::exact::TracedLaunch;

/// Past this many, work is counted but not timed, which bounds our signals and memory.
const MOST_PENDING: usize = 1 << 18;
/// Copies of one route may end in any order, so a look goes past this many that have not.
const COPIES_PASSED: usize = 64;

pub struct Pending {
    pub call: CallId,
    pub work: WorkId,
    pub queue: u32,
    pub count: Option<(MetricId, u64)>,
    pub timer: Timer,
    /// When the program's call began.
    pub start_ns: u64,
    /// Whether it waits for all before it in its queue.
    pub is_ordered: bool,
    /// What exact mode is to hear of it, but for its span.
    pub traced: Option<Box<TracedLaunch>>,
}

pub struct Backlog {
    incoming: Mutex<Vec<Pending>>,
    count: AtomicUsize,
    /// The calls whose signals will hold another packet's times.
    disowned: Mutex<FxHashSet<CallId>>,
    /// `None` once the runtime may be gone.
    collector: Mutex<Option<Collector>>,
}

struct Collector {
    /// By queue, each oldest first.
    lanes: BTreeMap<u32, Lane>,
    clock: Clock,
    traced: Vec<TracedLaunch>,
}

#[derive(Default)]
struct Lane {
    pending: VecDeque<Pending>,
    busy_until_ns: u64,
}

impl Backlog {
    pub fn new(clock: Clock) -> Self {
        let collector =
            Some(Collector { lanes: BTreeMap::new(), clock, traced: Vec::new() }).into();
        Self { incoming: Mutex::default(), count: 0.into(), disowned: Mutex::default(), collector }
    }

    pub fn has_room(&self) -> bool {
        self.count.load(Relaxed) < MOST_PENDING
    }

    pub fn push(&self, pending: Pending) {
        self.count.fetch_add(1, Relaxed);
        self.incoming.lock().push(pending);
    }

    pub fn disown(&self, call: CallId) {
        self.disowned.lock().insert(call);
    }

    /// Records what has ended. It never waits for the GPU.
    pub fn collect(&self, recorder: &Recorder, timers: &Timers) {
        if self.count.load(Relaxed) > 0 {
            self.collector.lock().iter_mut().for_each(|it| self.sweep(it, recorder, timers, false));
        }
    }

    /// The launches that have been recorded since this was last asked, in exact mode.
    pub fn take_traced(&self) -> Vec<TracedLaunch> {
        self.collector.lock().as_mut().map(|it| std::mem::take(&mut it.traced)).unwrap_or_default()
    }

    /// When the oldest call began whose work is still held.
    pub fn oldest_ns(&self) -> Option<u64> {
        let collector = self.collector.lock();
        let incoming_ns = self.incoming.lock().iter().map(|it| it.start_ns).min();
        let lanes = collector.iter().flat_map(|it| it.lanes.values());
        lanes.flat_map(|lane| &lane.pending).map(|it| it.start_ns).chain(incoming_ns).min()
    }

    /// Records all that has ended, and gives up the rest of one queue's work.
    pub fn end_queue(&self, queue: u32, recorder: &Recorder, timers: &Timers) {
        let Some(collector) = &mut *self.collector.lock() else { return };
        self.sweep(collector, recorder, timers, true);
        for pending in collector.lanes.remove(&queue).unwrap_or_default().pending {
            self.count.fetch_sub(1, Relaxed);
            timers.cancel(pending.timer);
        }
    }

    /// Records all that has ended, and calls the runtime no more. Returns how much had not.
    pub fn close(&self, recorder: &Recorder, timers: &Timers) -> usize {
        let Some(mut collector) = self.collector.lock().take() else { return 0 };
        self.sweep(&mut collector, recorder, timers, true);
        self.count.load(Relaxed)
    }

    fn sweep(&self, collector: &mut Collector, recorder: &Recorder, timers: &Timers, all: bool) {
        let Collector { lanes, clock, traced } = collector;
        for pending in std::mem::take(&mut *self.incoming.lock()) {
            lanes.entry(pending.queue).or_default().pending.push_back(pending);
        }
        clock.follow();
        for (&queue, lane) in lanes {
            let most_passed = match queue {
                _ if all => usize::MAX,
                FIRST_COPY_QUEUE.. => COPIES_PASSED,
                _ => 1,
            };
            let mut passed = 0;
            while let Some(next) = lane.pending.get(passed).filter(|_| passed < most_passed) {
                let Poll::Ready(ticks) = timers.poll(next.timer) else {
                    passed += 1;
                    continue;
                };
                let is_its_own = !self.disowned.lock().remove(&next.call);
                let span = ticks.filter(|_| is_its_own).and_then(|ticks| clock.span(ticks));
                traced.extend(
                    lane.pending.remove(passed).and_then(|it| lane.record(it, span, recorder)),
                );
                self.count.fetch_sub(1, Relaxed);
            }
        }
    }
}

impl Lane {
    fn record(
        &mut self,
        ended: Pending,
        span: Option<Span>,
        to: &Recorder,
    ) -> Option<TracedLaunch> {
        let Pending { call, work, queue, count, is_ordered, traced, .. } = ended;
        let overlapped = !is_ordered && span.is_some_and(|it| it.start_ns < self.busy_until_ns);
        self.busy_until_ns = self.busy_until_ns.max(span.map_or(0, Span::end_ns));
        let (call, counts) = (Some(call), count.into_iter().collect());
        to.ran(Ran { work, queue, call, stack: None, scope: None, span, overlapped, counts });
        traced.map(|traced| TracedLaunch { span, ..*traced })
    }
}
