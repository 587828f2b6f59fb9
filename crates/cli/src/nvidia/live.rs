//! A GPU's counters as they are now, with no program in mind.

use std::sync::Arc;

use gputally_attribution::sampled::{Nature, Tracks};
use gputally_core::ZeroDivision;
use gputally_nvidia::cupti::{Chip, Cupti, Samples, candidates};
use gputally_nvidia::{Driver, Gpu, Result, Selection, Turn};

use super::pace::{Pace, Paced};

pub struct Live {
    gpu: Gpu,
    paced: Paced,
    turn: Turn,
    selection: Selection,
    samples: Samples,
}

/// What the whole GPU did in the time that was sampled. What is not known is `None`.
#[derive(serde::Serialize)]
pub struct Reading {
    pub device: u32,
    pub name: String,
    pub sampled_ns: u64,
    pub sm_active_percent: Option<f64>,
    pub tensor_active_percent: Option<f64>,
    pub dram_read_bytes: Option<f64>,
    pub dram_write_bytes: Option<f64>,
    pub dram_percent_of_peak: Option<f64>,
}

impl Live {
    /// The GPU with this ordinal, or else all.
    pub fn open(ordinal: Option<u32>) -> Result<Vec<Self>> {
        let mut gpus = Driver::start()?.gpus()?;
        gpus.retain(|gpu| ordinal.is_none_or(|ordinal| ordinal == gpu.index));
        let (cupti, count) = (Cupti::find(&candidates(&[], None))?, gpus.len());
        let open = |gpu: Gpu| {
            let chip = Arc::new(Chip::for_samples(cupti, gpu.index)?);
            let catalog = gputally_nvidia::catalog(&chip, gpu.peak_dram_bytes_per_s);
            let selection = Selection::new(&catalog, &["sm_active_percent".into()])?;
            let paced = Paced::new(chip.configure(&selection.metrics)?, gpu.index, count);
            Ok(Self {
                turn: Turn::new(gpu.uuid),
                gpu,
                paced,
                selection,
                samples: Samples::default(),
            })
        };
        gpus.into_iter().map(open).collect()
    }

    /// Gathers samples, but gives way to any profile that wants the counters.
    pub fn poll(&mut self) -> Result<()> {
        if self.turn.is_wanted() {
            self.paced.close(&mut self.samples)?;
            self.turn.leave();
        } else if self.turn.take_if_unwanted() {
            self.paced.steady(Pace::Watch, &mut self.samples)?;
            self.paced.drain(&mut self.samples)?;
        }
        Ok(())
    }

    /// Sums up the samples since the last reading.
    pub fn take_reading(&mut self) -> Reading {
        let Samples { spans, values } = std::mem::take(&mut self.samples);
        let Selection { plan, columns, metrics, .. } = &self.selection;
        let natures: Vec<_> = metrics.iter().map(|metric| Nature::of_nvidia(metric)).collect();
        let (sampled_ns, raw) = Tracks::whole(&natures, &spans, &values);
        let numbers = plan.evaluate(&raw, ZeroDivision::Unavailable);
        let number = |wanted: &str| {
            let (_, place) = columns.iter().find(|(name, _)| name == wanted)?;
            Some(numbers[*place]).filter(|number| number.is_finite() && sampled_ns > 0)
        };
        let (read, written) = (number("dram_read_bytes"), number("dram_write_bytes"));
        let share = |((read, written), peak): ((f64, f64), f64)| {
            100.0 * (read + written) / (peak * sampled_ns as f64 / 1e9)
        };
        Reading {
            device: self.gpu.index,
            name: self.gpu.name.clone(),
            sampled_ns,
            sm_active_percent: number("sm_active_percent"),
            tensor_active_percent: number("tensor_active_percent"),
            dram_read_bytes: read,
            dram_write_bytes: written,
            dram_percent_of_peak: read.zip(written).zip(self.gpu.peak_dram_bytes_per_s).map(share),
        }
    }
}
