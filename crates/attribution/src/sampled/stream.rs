//! The recent samples of one device.

use std::ops::Range;

/// Older samples are forgotten: about 25 MB with the default metrics.
const MAX_SAMPLES: usize = 400_000;

/// How a metric's samples make up a launch's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// They add up, as bytes do.
    Count,
    /// Warp instructions, which add up, and to which the tracer adds some of its own.
    Instructions,
    /// A count over elapsed time, such as a percentage of the peak. It is 0 while the GPU idles.
    Rate,
    /// Any other ratio. Its inputs are not known, so samples are averaged by time.
    Ratio,
    /// The sample's length, for which the launch's own stands.
    Duration,
}

impl Nature {
    /// The nature of one of NVIDIA's metrics, which its name tells.
    pub fn of_nvidia(metric: &str) -> Self {
        let (base, suffix) = metric.rsplit_once('.').unwrap_or_default();
        match suffix {
            _ if base == "gpu__time_duration" => Self::Duration,
            "sum" if base.ends_with("sm__inst_executed_realtime") => Self::Instructions,
            "sum" | "avg" | "min" | "max" => Self::Count,
            _ if suffix.ends_with("_elapsed") || suffix == "per_second" => Self::Rate,
            _ => Self::Ratio,
        }
    }

    /// A sample's value as something that adds up. A ratio of nothing to nothing counts for nothing.
    pub(super) fn amount(self, value: f64, duration_ns: u64) -> f64 {
        match self {
            Self::Ratio if value.is_nan() => 0.0,
            Self::Rate | Self::Ratio => value * duration_ns as f64,
            _ => value,
        }
    }

    /// Whether a sum over time must be divided by that time to give a value.
    pub(super) fn is_mean(self) -> bool {
        matches!(self, Self::Rate | Self::Ratio)
    }
}

/// Samples in order of time, each value as an amount that adds up: a mean is multiplied by its time.
pub(super) struct Stream {
    pub natures: Vec<Nature>,
    pub spans: Vec<(u64, u64)>,
    amounts: Vec<f64>,
}

impl Stream {
    pub fn new(natures: Vec<Nature>) -> Self {
        Self { natures, spans: Vec::new(), amounts: Vec::new() }
    }

    pub fn width(&self) -> usize {
        self.natures.len()
    }

    pub fn extend(&mut self, spans: &[(u64, u64)], values: &[f64]) {
        for (&(start, end), values) in spans.iter().zip(values.chunks_exact(self.width())) {
            if start < end && self.spans.last().is_none_or(|(_, last)| *last <= start) {
                self.spans.push((start, end));
                let amount = |(nature, value): (&Nature, &f64)| nature.amount(*value, end - start);
                self.amounts.extend(self.natures.iter().zip(values).map(amount));
            }
        }
        if self.spans.len() > MAX_SAMPLES {
            let old = self.spans.len() - MAX_SAMPLES * 3 / 4;
            self.spans.drain(..old);
            self.amounts.drain(..old * self.natures.len());
        }
    }

    pub fn amounts(&self, sample: usize) -> &[f64] {
        &self.amounts[sample * self.width()..][..self.width()]
    }

    /// The samples that overlap a stretch of time.
    pub fn touching(&self, start: u64, end: u64) -> Range<usize> {
        let first = self.spans.partition_point(|(_, sample_end)| *sample_end <= start);
        first..self.spans.partition_point(|(sample_start, _)| *sample_start < end).max(first)
    }

    /// The warp instructions in the samples that lie wholly within a stretch of time.
    pub fn instructions_within(&self, start: u64, end: u64) -> f64 {
        let Some(metric) = self.natures.iter().position(|nature| *nature == Nature::Instructions)
        else {
            return 0.0;
        };
        let within =
            |sample: &usize| start <= self.spans[*sample].0 && self.spans[*sample].1 <= end;
        self.touching(start, end).filter(within).map(|sample| self.amounts(sample)[metric]).sum()
    }
}
