//! Streaming samples for the library's sessions, under any API.

use std::sync::Arc;
use std::time::Duration;

use gputally_core::backend::{RawStream, RunningStream, StreamSource};
use gputally_core::{self as core, Catalog, Interval, Plan, Raw, Settings};
use parking_lot::Mutex;

use crate::catalog::{catalog, event_names};
use crate::cupti::{Chip, Cupti, Period, Sampler, Samples, candidates};
use crate::{Driver, Error, Gpu, Result, Turn};

const DEFAULT_INTERVAL: Duration = Duration::from_micros(100);
const DEFAULT_MEMORY: u64 = 128 << 20;
/// How long to wait for another gputally process to hand the sampler over.
const PATIENCE: Duration = Duration::from_secs(2);

/// The sampler of the NVIDIA GPU with this UUID. Nothing is loaded until its catalog is asked for.
pub fn stream_source(uuid: [u8; 16]) -> impl StreamSource {
    Source { uuid, found: Mutex::new(None) }
}

struct Source {
    uuid: [u8; 16],
    found: Mutex<Option<(Gpu, Arc<Chip>)>>,
}

impl Source {
    fn find(&self) -> Result<(Gpu, Arc<Chip>)> {
        let mut found = self.found.lock();
        if let Some(found) = &*found {
            return Ok(found.clone());
        }
        let gpu = Driver::start()?.gpus()?.into_iter().find(|gpu| gpu.uuid == self.uuid);
        let gpu = gpu.ok_or_else(|| {
            Error::new("CUDA does not see this GPU").with_fix("check CUDA_VISIBLE_DEVICES")
        })?;
        let chip = Chip::for_samples(Cupti::find(&candidates(&[], None))?, gpu.index)?;
        Ok(found.insert((gpu, Arc::new(chip))).clone())
    }
}

impl StreamSource for Source {
    fn catalog(&self) -> core::Result<Catalog> {
        let (gpu, chip) =
            self.find().map_err(|error| core::Error::Unsupported(error.to_string()))?;
        Ok(catalog(&chip, gpu.peak_dram_bytes_per_s))
    }

    fn start(&self, plan: &Plan, settings: &Settings) -> core::Result<Box<dyn RunningStream>> {
        let (gpu, chip) = self.find()?;
        let metrics = event_names(plan.pass(0)?.events());
        let period = match settings.interval {
            Some(Interval::Clocks(clocks)) => Period::Clocks(clocks),
            Some(Interval::Time(time)) => Period::Time(time),
            _ => Period::Time(DEFAULT_INTERVAL),
        };
        let memory = settings.stream_memory.unwrap_or(DEFAULT_MEMORY).min(1 << 30) as usize;
        let capacity = (memory / (Sampler::buffer_bytes(1024) / 1024)).max(2);
        let mut turn = Turn::new(gpu.uuid);
        turn.wait(PATIENCE);
        let mut sampler = Sampler::open(&chip.configure(&metrics)?, gpu.index, period, capacity)?;
        sampler.start()?;
        // The first sample is of no use, so work must not begin within it.
        let settle = match period {
            Period::Time(time) => time,
            Period::Clocks(clocks) => Duration::from_nanos(4 * u64::from(clocks)),
        }
        .max(8 * Period::shortest(chip.name()));
        std::thread::sleep(2 * settle);
        let (samples, width) = (Samples::default(), metrics.len());
        Ok(Box::new(Stream { sampler: Some((sampler, turn)), settle, samples, width, whole: true }))
    }
}

struct Stream {
    sampler: Option<(Sampler, Turn)>,
    settle: Duration,
    samples: Samples,
    width: usize,
    /// Whether every sample was kept.
    whole: bool,
}

impl Stream {
    fn finish(&mut self) -> Result<()> {
        if let Some((mut sampler, _turn)) = self.sampler.take() {
            // The sample that holds the end of the work must end too.
            std::thread::sleep(2 * self.settle);
            sampler.stop()?;
            self.whole = match sampler.drain(&mut self.samples) {
                Err(error) if error.is_overflow() => false,
                other => other?,
            };
        }
        Ok(())
    }
}

impl RunningStream for Stream {
    fn between(&mut self, start_ns: u64, end_ns: u64) -> core::Result<Option<RawStream>> {
        self.finish()?;
        let spans = &self.samples.spans;
        let first = spans.partition_point(|(_, end)| *end <= start_ns);
        let last = spans.partition_point(|(start, _)| *start < end_ns).max(first);
        let values = self.samples.values[first * self.width..last * self.width].iter();
        Ok(Some(RawStream {
            timestamps: spans[first..last].iter().map(|(_, end)| *end).collect(),
            values: values.map(|value| crate::raw(*value)).collect::<Vec<Raw>>(),
            overflowed: !self.whole && spans.last().is_none_or(|(_, end)| *end < end_ns),
            ..RawStream::default()
        }))
    }
}
