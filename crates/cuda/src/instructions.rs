//! Instruction-level samples: program counters are sampled while a span is open.

use std::sync::Arc;

use gputally_core::backend::{Collector, Readings, Recorder};
use gputally_core::{InstructionHit, Instructions, Interval, ListKind, Quality, Result, Settings};
use gputally_nvidia::Gpu;
use gputally_nvidia::cupti::{Cupti, Hits, LineTables, PcSampler};
use parking_lot::Mutex;

use crate::backend::Target;

/// Stands for the function and the state of samples that CUPTI cannot place.
const UNKNOWN: &str = "(unknown)";

pub fn start(
    target: Target,
    cupti: &'static Cupti,
    gpu: &Gpu,
    settings: &Settings,
    lines: Arc<Mutex<LineTables>>,
) -> Result<Box<dyn Collector>> {
    let clocks = match settings.interval {
        Some(Interval::Clocks(clocks)) => f64::from(clocks),
        Some(Interval::Time(time)) => time.as_secs_f64() * gpu.clock_hz.unwrap_or(1 << 30) as f64,
        _ => f64::from(1 << PcSampler::DEFAULT_PERIOD),
    };
    let bytes =
        settings.trace_memory.map_or(PcSampler::DEFAULT_BUFFER_BYTES, |bytes| bytes as usize);
    let sampler =
        PcSampler::open(cupti, target.context, clocks.log2().round() as u32, bytes, true)?;
    Ok(Box::new(Session { target, sampler: Arc::new(Mutex::new(sampler)), lines }))
}

#[derive(Clone)]
struct Session {
    target: Target,
    sampler: Arc<Mutex<PcSampler>>,
    lines: Arc<Mutex<LineTables>>,
}

struct List {
    session: Session,
    spans: Vec<Instructions>,
}

impl Collector for Session {
    fn begin_list(
        &self,
        _pass: usize,
        _commands: u64,
        _kind: ListKind,
    ) -> Result<Box<dyn Recorder>> {
        Ok(Box::new(List { session: self.clone(), spans: Vec::new() }))
    }
}

impl Recorder for List {
    fn begin_span(&mut self) -> Result<()> {
        self.session.target.synchronize()?;
        Ok(self.session.sampler.lock().start()?)
    }

    fn end_span(&mut self) -> Result<()> {
        self.session.target.synchronize()?;
        let (mut sampler, mut hits) = (self.session.sampler.lock(), Hits::default());
        sampler.stop()?;
        sampler.read(&mut hits)?;
        self.spans.push(instructions(hits, &mut self.session.lines.lock()));
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        let instructions = std::mem::take(&mut self.spans);
        Ok(Some(Readings { instructions, quality: Quality::Sampled, ..Readings::default() }))
    }
}

fn instructions(hits: Hits, lines: &mut LineTables) -> Instructions {
    let mut instructions = Instructions::default();
    instructions.overflowed = hits.overflowed;
    for (place, stalls) in hits.places {
        let source = lines.source(&place).map(|(file, line)| (file.into(), line));
        for (state, samples) in stalls {
            let mut hit = InstructionHit::default();
            (hit.function, hit.offset) = (Arc::clone(&place.symbol), place.offset);
            (hit.source, hit.stall_reason, hit.samples) = (source.clone(), state, samples);
            instructions.hits.push(hit);
        }
    }
    if hits.elsewhere > 0 {
        let mut hit = InstructionHit::default();
        (hit.function, hit.stall_reason) = (UNKNOWN.into(), UNKNOWN.into());
        hit.samples = hits.elsewhere;
        instructions.hits.push(hit);
    }
    instructions.hits.sort_by_key(|hit| std::cmp::Reverse(hit.samples));
    instructions
}
