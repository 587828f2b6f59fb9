//! The running sums of one row, and the rules that make its cells from them.

use std::collections::BTreeMap;

use gputally_spool::{Totals, WorkId};

use gputally_profile::portable::COMPUTE_INVOCATIONS;
use gputally_profile::{
    Api, Cell, Launch, Metric, Mode, Moments, Process, Quality, Resources, Row, Summary, Variant,
    WorkKind, larger_needs,
};

/// A spool file and its id for the work. A record replaces only those of the same origin.
pub(super) type Origin = (usize, WorkId);

/// A metric's values, each of one launch.
#[derive(Clone, Copy, Default)]
struct Counted {
    launches: u64,
    moments: Moments,
}

pub(super) struct Tally {
    /// Its place among the rows, once it has been launched.
    pub place: Option<usize>,
    /// With the process that they are of.
    pub totals: BTreeMap<Origin, (usize, Totals)>,
    /// By metric.
    pub estimates: BTreeMap<(usize, Origin), Cell>,
    pub variants: BTreeMap<(Origin, u32), Variant>,
    row: Row,
    is_collective: bool,
    is_mixed: bool,
    overlapped: u64,
    time: Counted,
    /// By metric.
    counts: Vec<Counted>,
}

impl Tally {
    pub fn new(row: Row) -> Self {
        let (totals, estimates, variants, time, counts) = Default::default();
        let is_collective = row.is_collective();
        Self {
            place: None,
            totals,
            estimates,
            variants,
            row,
            is_collective,
            is_mixed: false,
            overlapped: 0,
            time,
            counts,
        }
    }

    /// Where declarations disagree, a kernel keeps the larger need. A label over several pipelines
    /// has no resources.
    pub fn learn(&mut self, new: Resources) {
        let old = self.row.resources;
        let unknown = Resources::default();
        self.is_mixed |= self.row.shape.is_none() && old != new && old != unknown && new != unknown;
        self.row.resources = if self.is_mixed { unknown } else { larger_needs(old, new) };
    }

    pub fn add(&mut self, launch: &Launch, metrics: &[Metric]) {
        self.row.calls += 1;
        let duration_ns = launch.span.map(|span| span.duration_ns as f64);
        if let Some(duration_ns) = duration_ns {
            self.time.launches += 1;
            self.time.moments.add(duration_ns, 1.0);
            self.overlapped += u64::from(launch.overlapped);
        }
        for &(metric, count) in &launch.counts {
            if self.counts.len() <= metric {
                self.counts.resize(metric + 1, Counted::default());
            }
            let weight = duration_ns.filter(|_| !metrics[metric].additive).unwrap_or(1.0);
            self.counts[metric].launches += 1;
            self.counts[metric].moments.add(count as f64, weight.max(1.0));
        }
    }

    /// The device that its launches keep busy; none for a region, which only holds other work.
    pub fn working_device(&self) -> Option<usize> {
        (self.row.kind != WorkKind::Region).then_some(self.row.device)
    }

    /// Adds calls of this row to their process's totals.
    pub fn charge(&self, process: &mut Process, calls: u64, time_ns: f64) {
        if self.row.kind != WorkKind::Region {
            process.calls = process.calls.saturating_add(calls);
            process.time_ns += time_ns;
            process.collective_ns += if self.is_collective { time_ns } else { 0.0 };
        }
    }

    pub fn charge_totals(&self, processes: &mut [Process]) {
        for (process, totals) in self.totals.values() {
            let (calls, mean_ns) = scaled(totals);
            self.charge(&mut processes[*process], calls, mean_ns * calls as f64);
        }
    }

    /// `gap` gives the cell for a metric of which nothing is known.
    pub fn into_row(mut self, summary: &Summary, gap: impl Fn(&Row, usize) -> Cell) -> Row {
        self.row.time_range_ns = self.time.moments.extremes().filter(|_| self.totals.is_empty());
        self.absorb_totals();
        let cell = |metric| self.cell(summary, metric).unwrap_or_else(|| gap(&self.row, metric));
        let cells = (0..summary.metrics.len()).map(cell).collect();
        // Each file's shares add up to 1.
        let whole = self.variants.values().map(|variant| variant.share).sum::<f64>().max(1.0);
        let variants =
            self.variants.into_values().map(|it| Variant { share: it.share / whole, ..it });
        Row { cells, variants: variants.collect(), ..self.row }
    }

    fn absorb_totals(&mut self) {
        for (_, totals) in self.totals.values() {
            let (calls, mean_ns) = scaled(totals);
            self.row.calls = self.row.calls.saturating_add(calls);
            self.row.calls_estimated = true;
            if totals.traced > 0 {
                let variance = totals.time_squared / totals.traced as f64 - mean_ns * mean_ns;
                self.time.moments.add_group(mean_ns, variance.max(0.0).sqrt(), calls as f64);
                self.time.launches = self.time.launches.saturating_add(totals.traced);
            }
        }
    }

    /// The best that is known of a metric. Among equals, the launches' own counts come first.
    fn cell(&self, summary: &Summary, metric: usize) -> Option<Cell> {
        let own = if metric == 0 { self.time_cell() } else { self.count_cell(summary, metric) };
        let candidates = [own, self.estimate_cell(metric), self.thread_cell(summary, metric)];
        let rank = |cell: &Cell| (cell.value.quality().is_none(), cell.value.quality());
        candidates.into_iter().flatten().min_by_key(rank)
    }

    fn time_cell(&self) -> Option<Cell> {
        let (timed, calls) = (self.time.launches, self.row.calls);
        let (quality, remark) = if self.overlapped > 0 {
            let remark = format!("{} of {calls} calls overlapped other work", self.overlapped);
            (Quality::Shared, Some(remark))
        } else if self.row.calls_estimated {
            (Quality::Sampled, Some(format!("{timed} calls were traced; the rest are estimated")))
        } else if timed < calls {
            (Quality::Sampled, Some(format!("{timed} of {calls} calls were timed")))
        } else {
            (Quality::Exact, None)
        };
        self.time.cell(quality, remark)
    }

    /// In exact mode, matching launches take turns by design, so a part of them stands for all.
    fn count_cell(&self, summary: &Summary, metric: usize) -> Option<Cell> {
        let (counted, calls) = (self.counts.get(metric)?, self.row.calls);
        let in_part = counted.launches < calls;
        let remark = in_part.then(|| format!("counted on {} of {calls} calls", counted.launches));
        let is_estimate = in_part && summary.run.mode != Mode::Exact;
        counted.cell(if is_estimate { Quality::Sampled } else { Quality::Exact }, remark)
    }

    /// The best quality wins, and equals are averaged by their launches.
    fn estimate_cell(&self, metric: usize) -> Option<Cell> {
        let first = (0, WorkId(0));
        let range = (metric, first)..(metric + 1, first);
        let estimates = || self.estimates.range(range.clone()).map(|(_, cell)| cell);
        let Some(quality) = estimates().filter_map(|cell| cell.value.quality()).min() else {
            return estimates().next().map(|cell| Cell { remark: None, ..cell.clone() });
        };
        let (mut sum, mut remark) = (Counted::default(), None);
        for cell in estimates().filter(|cell| cell.value.quality() == Some(quality)) {
            sum.moments.add(cell.value.number()?, cell.launches.max(1) as f64);
            sum.launches = sum.launches.saturating_add(cell.launches);
            remark = remark.or_else(|| cell.remark.clone());
        }
        Some(Cell { remark, ..Cell::measured(sum.moments.mean()?, quality, sum.launches) })
    }

    /// A CUDA launch runs every thread of every block. OpenCL's last workgroup may be partial.
    fn thread_cell(&self, summary: &Summary, metric: usize) -> Option<Cell> {
        let shape = self.row.shape.filter(|_| {
            summary.metrics[metric].name == COMPUTE_INVOCATIONS
                && summary.devices[self.row.device].api == Api::Cuda
        })?;
        let threads = shape.grid.into_iter().chain(shape.block).map(f64::from).product();
        Some(Cell {
            deviation: Some(0.0),
            ..Cell::measured(threads, Quality::Exact, self.row.calls)
        })
    }
}

impl Counted {
    fn cell(&self, quality: Quality, remark: Option<String>) -> Option<Cell> {
        Some(Cell {
            deviation: self.moments.deviation(),
            remark: remark.map(Into::into),
            ..Cell::measured(self.moments.mean()?, quality, self.launches)
        })
    }
}

/// The calls that light mode's totals stand for, and their mean time.
fn scaled(totals: &Totals) -> (u64, f64) {
    (totals.estimated_calls.max(totals.traced), totals.time_ns / totals.traced.max(1) as f64)
}
