//! A row as the rules see it: its counters, and how near it comes to the device's peaks.

use std::cell::Cell;

use gputally_profile::portable::{INSTRUCTIONS, TENSOR_ACTIVE};
use gputally_profile::{Api, Device, Figure, Quality, Row, Summary};

pub(super) const CACHE_THROUGHPUT: &str =
    "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed";

/// A part of the GPU that computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Tensor,
    Fp32,
    Fp64,
    Issue,
}

impl Unit {
    pub fn label(self) -> &'static str {
        match self {
            Self::Tensor => "the tensor cores",
            Self::Fp32 => "the FP32 pipes",
            Self::Fp64 => "the FP64 pipes",
            Self::Issue => "the issue slots",
        }
    }
}

const TENSOR_METRICS: [&str; 2] =
    [TENSOR_ACTIVE, "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"];

const PIPES: [(Unit, &[&str]); 3] = [
    (Unit::Tensor, &TENSOR_METRICS),
    (Unit::Fp32, &["fma_active_percent"]),
    (Unit::Fp64, &["fp64_active_percent"]),
];

/// Where in their intervals a row's figures are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lean {
    Low,
    Middle,
    High,
}

/// A timed row. It remembers how well the figures that were read from it are known.
pub(crate) struct Subject<'a> {
    pub summary: &'a Summary,
    pub row: &'a Row,
    pub device: &'a Device,
    /// The mean time of a call.
    pub time_ns: f64,
    lean: Lean,
    quality: Cell<Quality>,
}

impl<'a> Subject<'a> {
    pub fn new(summary: &'a Summary, row: &'a Row) -> Option<Self> {
        let time_ns = row.time_ns().filter(|&ns| ns > 0.0)?;
        let quality = Cell::new(row.cells[0].value.quality()?);
        Some(Self {
            summary,
            row,
            device: &summary.devices[row.device],
            time_ns,
            lean: Lean::Middle,
            quality,
        })
    }

    /// The same row, with each figure at one end of its interval.
    pub fn leaning(&self, lean: Lean) -> Self {
        Self { lean, quality: self.quality.clone(), ..*self }
    }

    /// The worst quality among the time and all that has been read.
    pub fn quality(&self) -> Quality {
        self.quality.get()
    }

    /// A metric's mean for one call.
    pub fn number(&self, metric: &str) -> Option<f64> {
        self.read(self.summary.named_figure(self.row, metric)?)
    }

    /// Its DRAM bandwidth, as a percentage of the peak.
    pub fn dram_percent(&self) -> Option<f64> {
        self.read(self.summary.dram_percent_of_peak(self.row)?)
    }

    /// The use of the tensor cores, as a percentage.
    pub fn tensor_percent(&self) -> Option<f64> {
        TENSOR_METRICS.iter().find_map(|metric| self.number(metric))
    }

    /// Whether it mainly feeds the tensor cores. Such kernels trade warps for registers on purpose.
    pub fn is_tensor_kernel(&self) -> bool {
        self.tensor_percent().is_some_and(|used| used >= 20.0)
    }

    /// The busiest of the compute units that were measured, and its use as a percentage.
    pub fn busiest_unit(&self) -> Option<(Unit, f64)> {
        let pipes = PIPES.iter().filter_map(|&(unit, metrics)| {
            Some((unit, metrics.iter().find_map(|metric| self.number(metric))?))
        });
        let issue = self.number(INSTRUCTIONS).zip(self.summary.issue_slots(self.row));
        let issue = issue.map(|(issued, slots)| (Unit::Issue, 100.0 * issued / slots));
        // An idle pipe alone does not show that the others are idle too.
        pipes
            .chain(issue)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|it| issue.is_some() || it.1 >= 50.0)
    }

    /// The use of whatever is busiest, as a percentage. It needs both memory and compute.
    pub fn nearest_peak_percent(&self) -> Option<f64> {
        let known = self.dram_percent()?.max(self.busiest_unit()?.1);
        Some(self.number(CACHE_THROUGHPUT).map_or(known, |caches| caches.max(known)))
    }

    /// The cycles of all of an NVIDIA GPU's SMs during one call, at the highest clock.
    pub fn sm_cycles(&self) -> Option<f64> {
        self.summary.sm_cycles(self.row)
    }

    /// These flags of `run`, if they work on this device and would give `metric`, which is missing.
    pub fn to_collect(&self, metric: &str, flags: &'static str) -> Option<&'static str> {
        (self.device.api == Api::Cuda && self.summary.metric(metric).is_none()).then_some(flags)
    }

    /// The flags that sample its instructions, if that can be done and has not been.
    pub fn to_sample_instructions(&self) -> Option<&'static str> {
        let wanted = self.device.api == Api::Cuda && self.summary.instructions.is_empty();
        wanted.then_some("--instructions")
    }

    fn read(&self, figure: Figure) -> Option<f64> {
        let number = figure.given()?;
        self.quality.set(self.quality.get().max(figure.quality));
        Some(match self.lean {
            Lean::Low => figure.range().0.max(0.0),
            Lean::Middle => number,
            Lean::High => figure.range().1,
        })
    }
}
