//! How far a number can be trusted, and so what may be shown of it. Every output asks here.

use gputally_core::vendor::NVIDIA;

use crate::portable::{DRAM_READ, DRAM_WRITE, INSTRUCTIONS};
use crate::{Cell, Metric, Quality, Row, Summary};

/// A value that may be off by more than this is rough.
const ROUGH: f64 = 0.1;
/// From this on, it is only a bound.
const HOPELESS: f64 = 0.5;
/// Rounding, and clocks that run a little above their nominal rate.
const PEAK_TOLERANCE: f64 = 1.005;
/// Doubts that matter to nobody: of a percentage, of DRAM traffic, and as a share of a row's traffic.
const FEW_POINTS: f64 = 3.0;
const FEW_BYTES: f64 = 5e5;
const LITTLE_OF_THE_TRAFFIC: f64 = 0.25;
/// An SM has four schedulers, and each issues at most one instruction in a cycle.
const ISSUE_SLOTS: f64 = 4.0;

/// A measured number, with all that limits the trust in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    /// The best estimate. Show it only as `standing` allows.
    pub number: f64,
    /// How it is known.
    pub quality: Quality,
    /// Half the width of its 90% interval, if it has one.
    pub margin: Option<f64>,
    /// Whether it is known to be rough, though it has no interval.
    pub is_rough: bool,
    /// The most that the hardware allows.
    peak: f64,
    /// A margin up to this is of no account, however small the number.
    negligible: f64,
    /// Whether it is shown however wide its interval is.
    is_indispensable: bool,
}

/// What may be shown of a figure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// The number.
    Firm,
    /// The number, with a warning.
    Rough,
    /// Only this bound, as the number may be off by half or more.
    AtMost(f64),
    /// Nothing, as the number is impossible.
    PastPeak,
}

impl Figure {
    /// A number that has no interval and no peak.
    pub fn new(number: f64, quality: Quality) -> Self {
        let (peak, negligible) = (f64::INFINITY, 0.0);
        Self {
            number,
            quality,
            margin: None,
            is_rough: false,
            peak,
            negligible,
            is_indispensable: false,
        }
    }

    /// The same, as a percentage that cannot pass 100.
    pub fn as_percentage(self) -> Self {
        Self { peak: 100.0, negligible: FEW_POINTS, ..self }
    }

    /// What may be shown of it.
    pub fn standing(&self) -> Standing {
        let uncertainty = self.uncertainty().unwrap_or(0.0);
        if uncertainty >= HOPELESS && !self.is_indispensable && self.range().0 <= self.peak {
            Standing::AtMost(self.range().1.min(self.peak))
        } else if self.number > PEAK_TOLERANCE * self.peak {
            Standing::PastPeak
        } else if uncertainty > ROUGH || self.is_rough {
            Standing::Rough
        } else {
            Standing::Firm
        }
    }

    /// The number, unless it is withheld. One that is only a bound is given if it is next to nothing.
    pub fn given(&self) -> Option<f64> {
        match self.standing() {
            Standing::Firm | Standing::Rough => Some(self.number),
            Standing::AtMost(_) => (self.margin? <= self.negligible).then_some(self.number),
            Standing::PastPeak => None,
        }
    }

    /// Its margin over its number.
    pub fn uncertainty(&self) -> Option<f64> {
        self.margin.map(|margin| if margin == 0.0 { 0.0 } else { margin / self.number.abs() })
    }

    /// The ends of its interval. A rough number without one may be almost anything.
    pub fn range(&self) -> (f64, f64) {
        match self.margin {
            None if self.is_rough => (0.0, 10.0 * self.number),
            margin => (self.number - margin.unwrap_or(0.0), self.number + margin.unwrap_or(0.0)),
        }
    }

    /// The same in another unit, or for so many calls.
    pub fn times(self, factor: f64) -> Self {
        Self {
            number: self.number * factor,
            margin: self.margin.map(|margin| margin * factor),
            peak: if self.peak.is_finite() { self.peak * factor } else { self.peak },
            negligible: self.negligible * factor,
            ..self
        }
    }

    /// A number made from two figures. `margin` gives its margin from theirs.
    fn joined(number: f64, [a, b]: [Self; 2], margin: impl Fn(f64, f64) -> f64) -> Self {
        let is_rough = a.is_rough || b.is_rough;
        let has_margin = (a.margin.is_some() || b.margin.is_some()) && !is_rough;
        let margin = has_margin.then(|| margin(a.margin.unwrap_or(0.0), b.margin.unwrap_or(0.0)));
        Self { margin, is_rough, ..Self::new(number, a.quality.max(b.quality)) }
    }

    fn of(cell: &Cell) -> Option<Self> {
        let figure = Self::new(cell.value.number()?, cell.value.quality()?);
        let uncertainty = cell.uncertainty.filter(|it| it.is_finite() && *it >= 0.0);
        let margin = uncertainty.map(|share| share * figure.number.abs());
        Some(Self { margin, is_rough: cell.is_rough, ..figure })
    }
}

impl Summary {
    /// A row's mean for the metric at this place, if it was measured.
    pub fn figure(&self, row: &Row, metric: usize) -> Option<Figure> {
        let figure = self.figure_of(row.cells.get(metric)?, metric)?;
        let name = self.metrics[metric].name.as_str();
        // An exact count stands even if the time beside it is too short; only the speed is withheld.
        if figure.quality == Quality::Exact {
            return Some(figure);
        }
        Some(match name {
            DRAM_READ | DRAM_WRITE => {
                let traffic = self.dram_bytes(row).map_or(figure.number, |it| it.number);
                let peak = self.peak_dram_bytes(row);
                // Of an impossible sum, a small part is not to blame.
                let is_to_blame = traffic > peak && figure.number > 0.1 * traffic;
                let peak = if is_to_blame { peak * figure.number / traffic } else { peak };
                Figure {
                    peak,
                    negligible: FEW_BYTES.max(LITTLE_OF_THE_TRAFFIC * traffic),
                    ..figure
                }
            }
            INSTRUCTIONS => Figure { peak: self.issue_slots(row).unwrap_or(figure.peak), ..figure },
            _ => figure,
        })
    }

    /// The same by the metric's name.
    pub fn named_figure(&self, row: &Row, metric: &str) -> Option<Figure> {
        self.figure(row, self.metric(metric)?)
    }

    /// A cell's number, judged without its row.
    pub fn figure_of(&self, cell: &Cell, metric: usize) -> Option<Figure> {
        // Rows are ranked and added up by their time, so that is never withheld.
        let figure = Figure { is_indispensable: metric == 0, ..Figure::of(cell)? };
        Some(if is_share(&self.metrics[metric]) { figure.as_percentage() } else { figure })
    }

    /// The bytes that a call reads from and writes to device memory, if both were measured.
    pub fn dram_bytes(&self, row: &Row) -> Option<Figure> {
        let [read, written] = [DRAM_READ, DRAM_WRITE].map(|name| Figure::of(self.cell(row, name)?));
        let sum = Figure::joined(read?.number + written?.number, [read?, written?], f64::hypot);
        let peak = if sum.quality == Quality::Exact { sum.peak } else { self.peak_dram_bytes(row) };
        Some(Figure { peak, negligible: FEW_BYTES, ..sum })
    }

    /// Those bytes over the call's time.
    pub fn dram_bytes_per_s(&self, row: &Row) -> Option<Figure> {
        let (bytes, time) =
            (self.dram_bytes(row)?, self.figure(row, 0).filter(|it| it.number > 0.0)?);
        let rate = bytes.number / time.number;
        let margin = |of_bytes: f64, of_time: f64| of_bytes.hypot(rate * of_time) / time.number;
        let rate = Figure::joined(rate, [bytes, time], margin).times(1e9);
        Some(match self.peak_dram_bytes_per_s(row) {
            Some(peak) => Figure { peak, negligible: FEW_POINTS / 100.0 * peak, ..rate },
            None => rate,
        })
    }

    /// That bandwidth as a percentage of the device's peak.
    pub fn dram_percent_of_peak(&self, row: &Row) -> Option<Figure> {
        let rate = self.dram_bytes_per_s(row)?;
        let (number, peak) = (100.0 * rate.number, self.peak_dram_bytes_per_s(row)?);
        Some(Figure { number: number / peak, ..rate.times(100.0 / peak) }.as_percentage())
    }

    /// The cycles of all of an NVIDIA GPU's SMs during one call, at the highest clock.
    pub fn sm_cycles(&self, row: &Row) -> Option<f64> {
        let device = &self.devices[row.device];
        let cycles = f64::from(device.units?) * device.clock_hz? as f64 * row.time_ns()? / 1e9;
        (device.vendor_id == NVIDIA && cycles > 0.0).then_some(cycles)
    }

    /// The most instructions that they could issue then.
    pub fn issue_slots(&self, row: &Row) -> Option<f64> {
        Some(ISSUE_SLOTS * self.sm_cycles(row)?)
    }

    fn peak_dram_bytes_per_s(&self, row: &Row) -> Option<f64> {
        self.devices[row.device].peak_dram_bytes_per_s.filter(|&peak| peak > 0.0)
    }

    fn peak_dram_bytes(&self, row: &Row) -> f64 {
        let time_ns = row.time_ns().filter(|&ns| ns > 0.0);
        self.peak_dram_bytes_per_s(row)
            .zip(time_ns)
            .map_or(f64::INFINITY, |(peak, ns)| peak * ns / 1e9)
    }
}

/// NVIDIA also gives plain ratios in percent, such as the stalled warps for each issued one.
fn is_share(metric: &Metric) -> bool {
    metric.unit == "percent" && !metric.name.contains("_per_")
}
