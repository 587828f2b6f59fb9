//! Discrete samples: each span is a range, and the passes of the spans are joined in order.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use gputally_core::backend::{Collector, Readings, Recorder};
use gputally_core::{DriverJob, Error, ListKind, Result};
use gputally_nvidia::cupti::{Chip, Counts, Cupti, PcWatch, RangeProfiler, Ranges};
use gputally_nvidia::{Gpu, Turn, event_names, raw};
use parking_lot::Mutex;

use crate::backend::Target;

const RANGES_AT_A_TIME: usize = 256;
/// The most memory for the raw counts of a session's samples.
const MAX_COUNTS_BYTES: usize = 2 << 30;
/// How long to wait for another gputally process to hand the counters over.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn start(
    target: Target,
    cupti: &'static Cupti,
    chip: &Chip,
    gpu: &Gpu,
    job: &DriverJob,
) -> Result<Box<dyn Collector>> {
    let config = chip.configure(&event_names(&job.events))?;
    let mut turn = Turn::new(gpu.uuid);
    turn.wait(PATIENCE);
    let watch = PcWatch::open(cupti, target.context).ok();
    let profiler = RangeProfiler::new(&config, target.context, Ranges::Spans, RANGES_AT_A_TIME)?;
    let joined = vec![0; job.passes];
    let state = State { target, profiler, watch, turn, counts: Vec::new(), joined, ended: false };
    Ok(Box::new(Session(Arc::new(Mutex::new(state)))))
}

struct Session(Arc<Mutex<State>>);

struct State {
    target: Target,
    profiler: RangeProfiler,
    /// Keeps the session's kernels open to instruction-level sessions later.
    watch: Option<PcWatch>,
    turn: Turn,
    /// For each span of a pass, in order.
    counts: Vec<Counts>,
    /// For each pass, how many of its spans have been joined.
    joined: Vec<usize>,
    ended: bool,
}

struct List {
    state: Arc<Mutex<State>>,
    pass: usize,
    /// Its places among the pass's spans.
    spans: Range<usize>,
}

impl Collector for Session {
    fn begin_list(
        &self,
        pass: usize,
        _commands: u64,
        _kind: ListKind,
    ) -> Result<Box<dyn Recorder>> {
        let first = self.0.lock().joined[pass];
        Ok(Box::new(List { state: Arc::clone(&self.0), pass, spans: first..first }))
    }

    fn end(&self) -> Result<()> {
        let mut state = self.0.lock();
        state.profiler.release();
        state.watch = None;
        state.turn.leave();
        state.ended = true;
        Ok(())
    }
}

impl State {
    /// Closes the open pass, in which the spans before `end` have been recorded.
    fn join(&mut self, pass: usize, end: usize) -> Result<()> {
        let spans = self.joined[pass]..end;
        if spans.is_empty() {
            return Ok(());
        }
        // A pass is decoded as it ends, whether its work has run or not.
        self.target.synchronize()?;
        if self.profiler.end_pass()? != spans.len() {
            return Err(Error::Driver("CUPTI lost a sample".into()));
        }
        self.counts.resize_with(self.counts.len().max(end), || self.profiler.no_counts());
        for (range, counts) in self.counts[spans].iter_mut().enumerate() {
            self.profiler.join(range, counts)?;
        }
        self.joined[pass] = end;
        Ok(())
    }
}

impl Recorder for List {
    fn begin_span(&mut self) -> Result<()> {
        let mut state = self.state.lock();
        let most = MAX_COUNTS_BYTES / state.profiler.counts_bytes();
        if self.spans.end >= most {
            let limit = format!("a session of these counters holds {most} samples: use several");
            return Err(Error::Unsupported(limit));
        }
        state.target.synchronize()?;
        if self.spans.end - state.joined[self.pass] == state.profiler.capacity() {
            state.join(self.pass, self.spans.end)?;
        }
        if self.spans.end == state.joined[self.pass] {
            state.profiler.begin_pass(self.pass)?;
        }
        Ok(state.profiler.enter()?)
    }

    fn end_span(&mut self) -> Result<()> {
        self.state.lock().profiler.leave()?;
        self.spans.end += 1;
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.state.lock().join(self.pass, self.spans.end)
    }

    /// Only the last pass has values, which are those of all.
    fn read(&mut self) -> Result<Option<Readings>> {
        let state = self.state.lock();
        let mut values = Vec::new();
        if self.pass + 1 == state.joined.len() {
            if self.pass > 0 && !state.ended {
                return Ok(None);
            }
            for counts in &state.counts[self.spans.clone()] {
                values.extend(state.profiler.values(counts)?.into_iter().map(raw));
            }
        }
        Ok(Some(Readings::exact(values)))
    }
}
