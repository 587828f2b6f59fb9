//! A GPU's counters as they are now, with no program in mind.

use std::sync::Arc;

use gputally_attribution::sampled::{Nature, Tracks};
use gputally_core::{CounterRequest, Plan, ZeroDivision};

use super::pace::{Pace, Paced};
use super::stream::{Clock, CounterSource, Fault, GpuFacts, GpuUuid, Samples};

/// One GPU's stream, which gives way to any profile that wants it.
pub struct LiveCounters {
    ordinal: u32,
    uuid: GpuUuid,
    gpu: GpuFacts,
    paced: Paced,
    natures: Vec<Nature>,
    plan: Plan,
    columns: Vec<(String, usize)>,
    samples: Samples,
}

/// What the whole GPU did in the time that was sampled. What is not known is `None`.
#[derive(Debug, serde::Serialize)]
#[expect(missing_docs, reason = "they are the portable metrics' names")]
pub struct Reading {
    pub device: u32,
    pub name: String,
    pub uuid: String,
    pub sampled_ns: u64,
    pub sm_active_percent: Option<f64>,
    pub tensor_active_percent: Option<f64>,
    pub dram_read_bytes: Option<f64>,
    pub dram_write_bytes: Option<f64>,
    pub dram_percent_of_peak: Option<f64>,
    pub memory_bytes: Option<u64>,
}

impl LiveCounters {
    /// The counters that a source must be asked for.
    pub fn request() -> CounterRequest {
        let names =
            ["dram_read_bytes", "dram_write_bytes", "sm_active_percent", "tensor_active_percent"];
        CounterRequest::new(names, Vec::new())
    }

    /// For one of `gpus` that are watched.
    pub fn new(
        (ordinal, uuid): (u32, GpuUuid),
        source: CounterSource,
        clock: Arc<dyn Clock>,
        gpus: usize,
    ) -> Self {
        let CounterSource { gpu, stream, metrics, plan, columns, .. } = source;
        let natures = metrics.into_iter().map(|(_, nature)| nature).collect();
        let (paced, samples) = (Paced::new(stream, clock, gpus), Samples::default());
        Self { ordinal, uuid, gpu, paced, natures, plan, columns, samples }
    }

    /// Gathers samples. Call it several times a second.
    pub fn poll(&mut self) -> Result<(), Fault> {
        if self.paced.stream.is_turn_wanted() {
            self.paced.close(&mut self.samples)?;
            self.paced.stream.leave_turn();
        } else if self.paced.stream.take_spare_turn() {
            self.paced.steady(Pace::Watch, &mut self.samples)?;
            self.paced.drain(&mut self.samples)?;
        }
        Ok(())
    }

    /// Sums up the samples since the last reading.
    pub fn take_reading(&mut self) -> Reading {
        let Samples { spans, values } = std::mem::take(&mut self.samples);
        let (sampled_ns, raw) = Tracks::whole(&self.natures, &spans, &values);
        let numbers = self.plan.evaluate(&raw, ZeroDivision::Unavailable);
        let number = |wanted: &str| {
            let (_, place) = self.columns.iter().find(|(name, _)| name == wanted)?;
            Some(numbers[*place]).filter(|number| number.is_finite() && sampled_ns > 0)
        };
        let (read, written) = (number("dram_read_bytes"), number("dram_write_bytes"));
        let share = |((read, written), peak): ((f64, f64), f64)| {
            100.0 * (read + written) / (peak * sampled_ns as f64 / 1e9)
        };
        Reading {
            device: self.ordinal,
            name: self.gpu.name.clone(),
            uuid: format!("{:032x}", u128::from_be_bytes(self.uuid)),
            sampled_ns,
            sm_active_percent: number("sm_active_percent"),
            tensor_active_percent: number("tensor_active_percent"),
            dram_read_bytes: read,
            dram_write_bytes: written,
            dram_percent_of_peak: read.zip(written).zip(self.gpu.peak_dram_bytes_per_s).map(share),
            memory_bytes: self.paced.stream.memory_in_use(),
        }
    }
}
