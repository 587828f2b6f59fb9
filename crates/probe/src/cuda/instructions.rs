//! Instruction mode: every context's program counters are sampled while it runs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gputally_nvidia::cupti::callbacks::Event;
use gputally_nvidia::cupti::{Cupti, Hits, LineTables, PcSampler};
use gputally_nvidia::{Context, Result};
use gputally_spool::{Instruction, Notice, Record};
use parking_lot::Mutex;

use super::notice;
use crate::guest::Recorder;

const READ_EVERY: Duration = Duration::from_millis(100);
const WRITE_EVERY: Duration = Duration::from_millis(800);
/// The driver may hold locks of its own in a callback, which the holder of ours may be waiting for.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

pub struct Instructions {
    cupti: &'static Cupti,
    recorder: &'static Recorder,
    /// Whether only a marked region is sampled, and whether the program is inside it.
    on_demand: bool,
    marked: AtomicBool,
    sampling: Mutex<Sampling>,
    /// Apart from the rest, since starting to sample loads modules.
    lines: Mutex<LineTables>,
}

struct Sampling {
    samplers: Vec<(Context, PcSampler)>,
    hits: Hits,
    read: Instant,
    written: Instant,
}

impl Instructions {
    pub fn new(cupti: &'static Cupti, recorder: &'static Recorder, on_demand: bool) -> Self {
        let (read, written) = (Instant::now(), Instant::now());
        let sampling = Sampling { samplers: Vec::new(), hits: Hits::default(), read, written };
        let (sampling, lines) = (Mutex::new(sampling), Mutex::new(LineTables::new(cupti)));
        Self { cupti, recorder, on_demand, marked: AtomicBool::new(false), sampling, lines }
    }

    pub fn note(&self, event: Event<'_>) {
        match event {
            Event::ModuleLoaded(cubin) => self.lines.lock().add(cubin),
            Event::ContextCreated(context) => self.with(|sampling| {
                let (period, bytes) = (PcSampler::DEFAULT_PERIOD, PcSampler::DEFAULT_BUFFER_BYTES);
                let sampler = PcSampler::open(self.cupti, context, period, bytes, self.on_demand)?;
                let started = if self.marked.load(Relaxed) { sampler.start() } else { Ok(()) };
                sampling.samplers.push((context, sampler));
                self.recorder.exit_before_drivers();
                started
            }),
            Event::ContextEnding(context) => {
                self.with(|sampling| sampling.close(|it| it == context))
            }
            // Its addresses may be used again, so its samples are resolved now.
            Event::ModuleUnloading(_) => self.with(Sampling::read),
            Event::Mark(on) if self.on_demand && self.marked.swap(on, Relaxed) != on => {
                self.with(|sampling| {
                    let mut samplers = sampling.samplers.iter().map(|(_, sampler)| sampler);
                    samplers.try_for_each(if on { PcSampler::start } else { PcSampler::stop })
                });
            }
            _ => {}
        }
    }

    pub fn tick(&self) {
        self.with(|sampling| {
            if sampling.written.elapsed() >= WRITE_EVERY {
                self.write(sampling);
            }
            if sampling.read.elapsed() >= READ_EVERY { sampling.read() } else { Ok(()) }
        });
    }

    pub fn finish(&self) {
        self.with(|sampling| {
            let closed = sampling.close(|_| true);
            self.write(sampling);
            closed
        });
    }

    /// On an error, sampling stops and the trace goes on.
    fn with(&self, work: impl FnOnce(&mut Sampling) -> Result<()>) {
        let Some(mut sampling) = self.sampling.try_lock_for(LOCK_PATIENCE) else { return };
        if let Err(error) = work(&mut sampling) {
            sampling.samplers.clear();
            self.recorder.notice(notice("instructions are not sampled", &error));
        }
    }

    fn write(&self, sampling: &mut Sampling) {
        sampling.written = Instant::now();
        let Hits { places, overflowed, .. } = std::mem::take(&mut sampling.hits);
        let mut lines = self.lines.lock();
        for (place, stalls) in places.into_iter().filter(|(_, stalls)| !stalls.is_empty()) {
            self.recorder.send(Record::Instruction(Box::new(Instruction {
                source: lines.source(&place),
                symbol: place.symbol.to_string(),
                offset: place.offset,
                stalls: stalls
                    .into_iter()
                    .map(|(state, count)| (state.to_string(), count))
                    .collect(),
            })));
        }
        if overflowed {
            let cause = "some instruction samples were lost, as the hardware's buffer was full";
            self.recorder.notice(Notice::without_fix(cause));
        }
    }
}

impl Sampling {
    fn read(&mut self) -> Result<()> {
        self.read = Instant::now();
        self.samplers.iter_mut().try_for_each(|(_, sampler)| sampler.read(&mut self.hits))
    }

    fn close(&mut self, which: impl Fn(Context) -> bool) -> Result<()> {
        let mut ending = self.samplers.extract_if(.., |(context, _)| which(*context));
        ending.try_for_each(|(_, sampler)| sampler.close(&mut self.hits))
    }
}
