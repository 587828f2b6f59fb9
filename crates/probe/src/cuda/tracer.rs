//! Turns CUPTI's activity records into the spool's rows and launches.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use gputally_attribution::RowKey;
use gputally_nvidia::cupti::activity::{Activity, Kernel, Trace, What};
use gputally_nvidia::{Driver, Error, Result};
use gputally_spool::{
    DeviceId, Metric, MetricId, Mode, Ran, Record, Resources, ScopeId, Settings, Shape, Span, Work,
    WorkId, WorkKind,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::devices::Devices;
use super::overlap::{Beside, Overlaps};
use super::scopes;
use crate::guest::Recorder;

/// The only metric of the trace itself. Others count up from [`FIRST_FREE_METRIC`].
const COPY_BYTES: MetricId = MetricId(0);
pub const FIRST_FREE_METRIC: u32 = 1;
/// Past this many, rows are forgotten and declared again as they come.
const MAX_ROWS: usize = 200_000;
/// After so long with no records, another profiler may have taken them.
const SUSPICIOUS_SILENCE: Duration = Duration::from_millis(250);
/// The kernel that CUPTI runs after each one that it measures.
const CUPTI_OWN_KERNEL: &CStr = c"WaitNs";

/// A traced launch, for the parts of the probe that learn from them.
#[derive(Clone, Debug)]
pub struct Seen {
    pub work: WorkId,
    pub row: RowKey,
    pub gpu: u32,
    pub stream: u32,
    pub correlation: u32,
    pub span: Option<Span>,
    pub scope: Option<ScopeId>,
    pub in_graph: bool,
    /// `None` for a kernel.
    pub copy_bytes: Option<u64>,
    /// A kernel's symbol, the first time that its row is seen.
    pub new_symbol: Option<String>,
    pub beside: Beside,
}

pub struct Tracer {
    pub devices: Devices,
    /// The kernels of earlier collections that the last one found to have had company.
    pub late_overlaps: Vec<Seen>,
    trace: Trace,
    spool: &'static Recorder,
    settings: &'static Settings,
    works: FxHashMap<(u32, RowKey), WorkId>,
    /// Each row's dynamic shared memory, until a launch has had another amount.
    dynamic_shared: FxHashMap<WorkId, u32>,
    next_work: u32,
    /// Launches that measuring has slowed, by correlation id.
    untimed: FxHashSet<u32>,
    overlaps: Overlaps,
    last_heard: Instant,
    /// Tracing is on inside the marked region, if one was asked for, and inside a window.
    marked: bool,
    in_window: bool,
}

pub fn kernel_row(symbol: &CStr, grid: [u32; 3], block: [u32; 3]) -> RowKey {
    RowKey::of((symbol, grid, block))
}

pub fn copy_row(name: &str) -> RowKey {
    RowKey::of(name)
}

impl Tracer {
    pub fn new(
        trace: Trace,
        spool: &'static Recorder,
        settings: &'static Settings,
    ) -> Result<Self> {
        let no_counters = match settings.mode {
            Mode::Light => Some("--light keeps only times"),
            Mode::Instructions => Some("--instructions has the counters to itself"),
            Mode::Sampled | Mode::Exact => None,
        };
        Ok(Self {
            devices: Devices::new(Driver::load()?, spool, no_counters),
            late_overlaps: Vec::new(),
            trace,
            spool,
            settings,
            works: FxHashMap::default(),
            dynamic_shared: FxHashMap::default(),
            next_work: 0,
            untimed: FxHashSet::default(),
            overlaps: Overlaps::default(),
            last_heard: Instant::now(),
            marked: false,
            in_window: true,
        })
    }

    pub fn is_on(&self) -> bool {
        self.marked && self.in_window
    }

    pub fn set_marked(&mut self, marked: bool) -> Result<()> {
        self.marked = marked;
        self.trace.set(self.is_on())
    }

    pub fn set_in_window(&mut self, in_window: bool) -> Result<()> {
        // Turning tracing off would turn it off for another profiler too.
        self.check_still_ours()?;
        self.in_window = in_window;
        self.trace.set(self.is_on())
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

    /// Writes the launches that have finished, or at the `last` all, and gives them by start time.
    pub fn collect(&mut self, last: bool) -> Result<Vec<Seen>> {
        if !last {
            self.devices.poll();
        }
        self.trace.flush(last).map_err(|_| taken_over())?;
        let mut seen = Vec::new();
        if self.trace.read(|activity| seen.extend(self.see(activity)))? {
            self.last_heard = Instant::now();
        }
        seen.sort_by_key(|seen| seen.span.map(|span| span.start_ns));
        self.late_overlaps = self.overlaps.mark(&mut seen);
        if self.settings.nvtx {
            self.spool.send_all(scopes::tie(&mut seen));
        }
        if self.settings.mode != Mode::Light && self.settings.attempt == 0 {
            let record = |seen: &Seen| launch(seen, !self.untimed.remove(&seen.correlation));
            self.spool.send_all(seen.iter().map(record));
        }
        match self.trace.take_dropped() {
            0 => {}
            dropped => self.spool.send(Record::Dropped(dropped)),
        }
        Ok(seen)
    }

    pub fn check_still_ours_if_silent(&mut self) -> Result<()> {
        if !self.is_on() || self.last_heard.elapsed() < SUSPICIOUS_SILENCE {
            Ok(())
        } else {
            self.check_still_ours()
        }
    }

    /// Fails if the program has started a profiler of its own, which then has the records.
    pub fn check_still_ours(&mut self) -> Result<()> {
        self.last_heard = Instant::now();
        // In exact mode the answer would wait in the one buffer behind running kernels.
        let can_ask = self.devices.driver_has_started() && self.settings.mode != Mode::Exact;
        if can_ask && self.trace.is_taken() { Err(taken_over()) } else { Ok(()) }
    }

    fn see(&mut self, activity: Activity<'_>) -> Option<Seen> {
        let Activity { what, gpu, stream, correlation, span } = activity;
        let (row, in_graph, copy_bytes) = match what {
            What::Kernel(kernel) if kernel.symbol == CUPTI_OWN_KERNEL => return None,
            What::Kernel(it) => (kernel_row(it.symbol, it.grid, it.block), it.in_graph, None),
            What::Copy(name, bytes) => (copy_row(name), false, Some(bytes)),
        };
        let (work, new_symbol) = match self.work(gpu, row) {
            Some(work) => (work, None),
            None => self.declare(gpu, row, what)?,
        };
        if let What::Kernel(kernel) = what {
            self.declare_other_resources(work, gpu, &kernel);
        }
        let span = span.map(|(start, end)| Span::between(start, end));
        let (scope, beside) = Default::default();
        Some(Seen {
            work,
            row,
            gpu,
            stream,
            correlation,
            span,
            scope,
            in_graph,
            copy_bytes,
            new_symbol,
            beside,
        })
    }

    /// Declares a row once more when a launch first has other dynamic shared memory.
    fn declare_other_resources(&mut self, work: WorkId, gpu: u32, kernel: &Kernel<'_>) {
        if self.dynamic_shared.get(&work).is_some_and(|it| *it != kernel.dynamic_shared_bytes) {
            self.dynamic_shared.remove(&work);
            let work = kernel_work(self.new_id(), DeviceId(gpu), kernel);
            self.spool.send(Record::Work(Box::new(work)));
        }
    }

    fn new_id(&mut self) -> WorkId {
        self.next_work += 1;
        WorkId(self.next_work - 1)
    }

    fn declare(
        &mut self,
        gpu: u32,
        row: RowKey,
        what: What<'_>,
    ) -> Option<(WorkId, Option<String>)> {
        if self.devices.declare(gpu).is_none() {
            self.spool.send(Record::Dropped(1));
            return None;
        }
        if self.works.len() >= MAX_ROWS {
            self.works.clear();
            self.dynamic_shared.clear();
        }
        let (id, device) = (self.new_id(), DeviceId(gpu));
        self.works.insert((gpu, row), id);
        let work = match what {
            What::Kernel(kernel) => {
                self.dynamic_shared.insert(id, kernel.dynamic_shared_bytes);
                kernel_work(id, device, &kernel)
            }
            What::Copy(name, _) => {
                self.spool.send(copy_bytes_metric());
                let (kind, resources) = (WorkKind::Copy, Resources::default());
                Work { id, device, kind, name: name.into(), symbol: None, shape: None, resources }
            }
        };
        let symbol = work.symbol.clone();
        self.spool.send(Record::Work(Box::new(work)));
        Some((id, symbol))
    }
}

fn kernel_work(id: WorkId, device: DeviceId, kernel: &Kernel<'_>) -> Work {
    Work {
        id,
        device,
        kind: WorkKind::Kernel,
        name: String::new(),
        symbol: Some(kernel.symbol.to_string_lossy().into()),
        shape: Some(Shape { grid: kernel.grid, block: kernel.block }),
        resources: Resources {
            registers: Some(kernel.registers),
            shared_bytes: Some(kernel.static_shared_bytes),
            dynamic_shared_bytes: Some(kernel.dynamic_shared_bytes),
            shared_pool_bytes: Some(kernel.shared_pool_bytes).filter(|bytes| *bytes > 0),
            scratch_bytes: Some(kernel.local_bytes),
            wave_size: Some(32),
            ..Resources::default()
        },
    }
}

fn copy_bytes_metric() -> Record {
    Record::Metric(Box::new(Metric {
        id: COPY_BYTES,
        name: "copy_bytes".into(),
        unit: "bytes".into(),
        description: "The size of a copy or fill.".into(),
        additive: true,
    }))
}

fn launch(seen: &Seen, is_timed: bool) -> Record {
    let slowed = |span: Span| seen.beside.kernel_ns > span.duration_ns / 5 + 1000;
    Record::Ran(Ran {
        work: seen.work,
        queue: seen.stream,
        call: None,
        stack: None,
        scope: seen.scope,
        span: seen.span.filter(|_| is_timed),
        overlapped: seen.span.is_some_and(slowed),
        counts: seen.copy_bytes.map(|bytes| (COPY_BYTES, bytes)).into_iter().collect(),
    })
}

fn taken_over() -> Error {
    Error::from("the program started a profiler of its own, and CUPTI serves only one")
        .with_fix("turn off torch.profiler, jax.profiler or the like for this run")
}
