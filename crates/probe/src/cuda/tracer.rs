//! Turns CUPTI's activity records into the spool's launches.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use gputally_attribution::RowKey;
use gputally_nvidia::cuda::Route;
use gputally_nvidia::cupti::activity::{Activity, Trace, What};
use gputally_nvidia::{Error, Result, UnixClock};
use gputally_spool::{CallId, GapCause, Mode, Ran, Span, WorkId, now_ns};
use rustc_hash::{FxHashMap, FxHashSet};

use super::devices::Devices;
use super::{Probe, hook, scopes, works};
use crate::guest::exact::TracedLaunch;

/// Past this many, exact mode's rows are forgotten and learnt again as they come.
const MOST_ROWS: usize = 200_000;
/// After so long with no records, another profiler may have taken them.
const SUSPICIOUS_SILENCE: Duration = Duration::from_millis(250);
/// The kernel that CUPTI runs after each one that it measures.
const CUPTI_OWN_KERNEL: &CStr = c"WaitNs";

pub struct Tracer {
    trace: Trace,
    probe: &'static Probe,
    is_on: bool,
    /// The rows that exact mode's results are given to.
    works: FxHashMap<(u32, RowKey), WorkId>,
    /// Launches that measuring has slowed, by correlation id.
    untimed: FxHashSet<u32>,
    /// The calls whose launches have come since they were last taken.
    reported: Vec<u32>,
    last_heard: Instant,
    last_read_ns: u64,
}

pub fn kernel_row(symbol: &CStr, grid: [u32; 3], block: [u32; 3]) -> RowKey {
    RowKey::of((symbol, grid, block))
}

pub fn copy_row(route: Route) -> RowKey {
    RowKey::of(route.name())
}

impl Tracer {
    pub fn new(trace: Trace, probe: &'static Probe) -> Self {
        let (works, untimed, reported) = Default::default();
        let (last_heard, last_read_ns) = (Instant::now(), now_ns());
        Self { trace, probe, is_on: false, works, untimed, reported, last_heard, last_read_ns }
    }

    pub fn devices(&self) -> &'static Devices {
        &self.probe.works.devices
    }

    pub fn is_on(&self) -> bool {
        self.is_on
    }

    pub fn set_on(&mut self, is_on: bool) -> Result<()> {
        self.is_on = is_on;
        self.trace.set(is_on)
    }

    pub fn set_serial(&self, serial: bool) -> Result<()> {
        self.trace.set_serial(serial)
    }

    /// Keeps a launch's time out of the profile.
    pub fn leave_untimed(&mut self, correlation: u32) {
        self.untimed.insert(correlation);
    }

    pub fn work(&self, gpu: u32, row: RowKey) -> Option<WorkId> {
        self.works.get(&(gpu, row)).copied()
    }

    pub fn take_reported(&mut self) -> Vec<u32> {
        std::mem::take(&mut self.reported)
    }

    /// Writes the launches that have finished, or at the `last` all, and gives them by start time.
    pub fn collect(&mut self, last: bool) -> Result<Vec<TracedLaunch>> {
        self.trace.flush(last).map_err(|_| taken_over())?;
        let (mut launches, mut unplaced, clock) = (Vec::new(), 0, UnixClock::now());
        let has_heard = self.trace.read(|activity| match self.devices().declare(activity.gpu) {
            Some(_) => launches.extend(self.report(activity, clock)),
            None => unplaced += 1,
        })?;
        if has_heard {
            self.last_heard = Instant::now();
        }
        let since_ns = std::mem::replace(&mut self.last_read_ns, now_ns());
        if let dropped @ 1.. = self.trace.take_dropped() + unplaced {
            let (recorder, until_ns) = (self.probe.recorder, Some(self.last_read_ns));
            recorder.gap(GapCause::Overflow, since_ns, until_ns, Some(dropped));
        }
        launches.sort_by_key(|launch| launch.span.map(|span| span.start_ns));
        Ok(launches)
    }

    pub fn check_still_ours_if_silent(&mut self) -> Result<()> {
        if !self.is_on || self.last_heard.elapsed() < SUSPICIOUS_SILENCE {
            Ok(())
        } else {
            self.check_still_ours()
        }
    }

    /// Fails if the program has started a profiler that no hook saw, which then has the records.
    pub fn check_still_ours(&mut self) -> Result<()> {
        self.last_heard = Instant::now();
        // In exact mode the answer would wait in the one buffer behind running kernels.
        let can_ask = self.devices().driver_has_started() && !self.is_exact();
        if can_ask && self.trace.is_taken() { Err(taken_over()) } else { Ok(()) }
    }

    fn is_exact(&self) -> bool {
        self.probe.run.settings.mode == Mode::Exact
    }

    fn report(&mut self, activity: Activity<'_>, clock: UnixClock) -> Option<TracedLaunch> {
        let Activity { what, gpu, stream, correlation, node, span } = activity;
        let Probe { works, origins, recorder, run, .. } = self.probe;
        let (work, row, symbol, batch) = match what {
            What::Kernel(kernel) if kernel.symbol == CUPTI_OWN_KERNEL => return None,
            What::Kernel(it) => (
                works.traced(gpu, &it),
                kernel_row(it.symbol, it.grid, it.block),
                Some(it.symbol),
                None,
            ),
            What::Copy(route, bytes, count) => {
                (works.transfer(gpu, route), copy_row(route), None, Some((bytes, count.max(1))))
            }
        };
        let span = span.map(|(start, end)| Span::between(clock.convert(start), clock.convert(end)));
        let scope = run.settings.nvtx.then(|| scopes::of_call(correlation)).flatten();
        let ran = Ran {
            work,
            queue: stream,
            call: hook::is_in_place().then_some(CallId(correlation)),
            stack: node.and_then(|node| origins.of_instance(node)),
            scope,
            span: span.filter(|_| !self.untimed.remove(&correlation)),
            overlapped: false,
            counts: Vec::new(),
        };
        match batch {
            None => recorder.ran(ran),
            Some((bytes, count)) => {
                equal_shares(ran, bytes, count).for_each(|ran| recorder.ran(ran))
            }
        }
        if self.reported.last() != Some(&correlation) {
            self.reported.push(correlation);
        }

        if self.works.len() >= MOST_ROWS {
            self.works.clear();
        }
        let is_new = self.is_exact() && self.works.insert((gpu, row), work).is_none();
        let new_symbol = symbol.filter(|_| is_new).map(|symbol| symbol.to_string_lossy().into());
        let (in_graph, is_copy) = (node.is_some(), batch.is_some());
        Some(TracedLaunch {
            row,
            gpu,
            stream,
            correlation,
            span,
            scope,
            in_graph,
            is_copy,
            new_symbol,
        })
    }
}

/// The copies that the driver did as one, whose sums alone are known.
fn equal_shares(ran: Ran, bytes: u64, count: u64) -> impl Iterator<Item = Ran> {
    let until = move |whole: u64, index: u64| {
        (u128::from(whole) * u128::from(index) / u128::from(count)) as u64
    };
    (0..count).map(move |index| {
        let share = |span: Span| {
            let [start_ns, end_ns] =
                [index, index + 1].map(|it| span.start_ns + until(span.duration_ns, it));
            Span::between(start_ns, end_ns)
        };
        let counts = works::copied(until(bytes, index + 1) - until(bytes, index));
        Ran { span: ran.span.map(share), counts, ..ran }
    })
}

pub fn taken_over() -> Error {
    Error::from("the program started a profiler of its own, and CUPTI serves only one")
        .with_fix("turn off torch.profiler, jax.profiler or the like for this run")
}
