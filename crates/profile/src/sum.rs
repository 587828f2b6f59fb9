//! Adds rows up into one.

use crate::moments::Moments;
use crate::row::larger_needs;
use crate::{Cell, Metric, Quality, Reason, Resources, Row, Summary, portable};

/// Rows being added up.
#[derive(Debug)]
pub(crate) struct RowSum {
    row: Row,
    parts: usize,
    time_ns: f64,
    cells: Vec<CellSum>,
}

impl RowSum {
    /// An empty sum, named as `row` is.
    pub fn like(row: &Row, device: usize) -> Self {
        let (name, symbol) = (row.name.clone(), row.symbol.clone());
        let row = Row { device, name, symbol, calls: 0, cells: vec![], variants: vec![], ..*row };
        Self { row, parts: 0, time_ns: 0.0, cells: Vec::new() }
    }

    pub fn named(mut self, name: std::sync::Arc<str>) -> Self {
        self.row.name = name;
        self
    }

    /// `places` gives the place in the sum of each of the summary's metrics.
    pub fn add(&mut self, new: &Row, summary: &Summary, places: &[usize]) {
        self.parts += 1;
        self.time_ns += new.total_time_ns().unwrap_or(0.0);
        let row = &mut self.row;
        row.calls = row.calls.saturating_add(new.calls);
        row.calls_estimated |= new.calls_estimated;
        row.shape = row.shape.filter(|_| row.shape == new.shape);
        let needs = |it: Resources| Resources { pipeline: None, ..it };
        row.resources = match row.shape.is_some() || needs(row.resources) == needs(new.resources) {
            true => larger_needs(row.resources, new.resources),
            false => Resources::default(),
        };
        let ranges = row.time_range_ns.zip(new.time_range_ns);
        row.time_range_ns = ranges.map(|(old, new)| (old.0.min(new.0), old.1.max(new.1)));
        // Until the end, a share is held as a number of calls.
        row.variants.extend(new.variants.iter().cloned().map(|mut variant| {
            variant.share *= new.calls as f64;
            variant.cells.iter_mut().for_each(|(metric, _)| *metric = places[*metric]);
            variant
        }));
        for ((cell, metric), &place) in new.cells.iter().zip(&summary.metrics).zip(places) {
            if self.cells.len() <= place {
                self.cells.resize_with(place + 1, CellSum::default);
            }
            self.cells[place].add(cell, new, metric);
        }
    }

    pub fn into_row(mut self, metrics: usize) -> Row {
        let calls = self.row.calls;
        self.cells.resize_with(metrics, CellSum::default);
        self.row.variants.iter_mut().for_each(|variant| variant.share /= calls.max(1) as f64);
        let whole = Extent { calls, time_ns: self.time_ns };
        let cell = |sum: CellSum| sum.into_cell(whole, self.parts);
        Row { cells: self.cells.into_iter().map(cell).collect(), ..self.row }
    }
}

/// How much work some rows are.
#[derive(Clone, Copy, Debug, Default)]
struct Extent {
    calls: u64,
    time_ns: f64,
}

#[derive(Debug, Default)]
struct CellSum {
    /// The first of the least trustworthy numbers; failing that, the first reason that tells most.
    worst: Option<Cell>,
    /// Whether that is of only some calls, which its remark must still say of the sum.
    is_worst_partial: bool,
    moments: Moments,
    /// The rows whose value is known.
    known: Extent,
    /// The time of those among them that cannot have the metric.
    inapplicable_ns: f64,
    launches: u64,
    /// The parts' margins, weighed as their means are. They may all err one way, so they add up.
    margin: f64,
    /// The amount in parts that are not exact and have no interval, and in the rough ones of those.
    without_interval: f64,
    rough: f64,
    has_interval: bool,
    lacks_deviation: bool,
    grows_with_time: bool,
}

impl CellSum {
    fn add(&mut self, cell: &Cell, row: &Row, metric: &Metric) {
        let rank = |cell: &Cell| (cell.value.quality(), !cell.is_inapplicable());
        let is_partial = cell.value.number().is_some() && cell.launches < row.calls;
        let is_worse = |worst| (rank(cell), is_partial) > (rank(worst), self.is_worst_partial);
        if self.worst.as_ref().is_none_or(is_worse) {
            (self.worst, self.is_worst_partial) = (Some(cell.clone()), is_partial);
        }
        // A dispatch among draws adds no vertices, and leaves nothing unknown.
        let nothing = cell.is_inapplicable().then_some(0.0);
        let Some(mean) = cell.value.number().or(nothing) else { return };
        let time_ns = row.total_time_ns().unwrap_or(0.0);
        self.inapplicable_ns += nothing.map_or(0.0, |_| time_ns);
        let weight = if metric.additive || time_ns == 0.0 { row.calls as f64 } else { time_ns };
        self.moments.add_group(mean, cell.deviation.unwrap_or(0.0), weight);
        let amount = mean.abs() * weight;
        self.has_interval |= cell.uncertainty.is_some();
        match cell.uncertainty {
            Some(share) => self.margin += share * amount,
            None if cell.value.quality() > Some(Quality::Exact) => self.without_interval += amount,
            None => {}
        }
        self.rough += if cell.is_rough { amount } else { 0.0 };
        self.known.calls = self.known.calls.saturating_add(row.calls);
        self.known.time_ns += time_ns;
        self.launches = self.launches.saturating_add(cell.launches);
        self.lacks_deviation |= cell.deviation.is_none();
        self.grows_with_time = metric.additive && metric.name != portable::TIME;
    }

    fn into_cell(self, whole: Extent, parts: usize) -> Cell {
        let Some(worst) = &self.worst else {
            return Cell::unavailable(Reason::NotCollected);
        };
        let measured = self.moments.mean().zip(worst.value.quality());
        let Some((mean, quality)) = measured.filter(|_| parts > 1) else { return worst.clone() };
        if self.known.calls < whole.calls {
            return self.extrapolated(mean, quality, whole);
        }
        let remark =
            worst.remark.as_ref().map(|it| format!("in one of {parts} parts, {it}").into());
        let deviation = self.moments.deviation().filter(|_| !self.lacks_deviation);
        let cell = Cell { deviation, remark, ..Cell::measured(mean, quality, self.launches) };
        self.with_doubt(cell, 0.0)
    }

    /// `guessed` is the share of the sum that was filled in. That, and a small part without an
    /// interval, may be off by as much as they are.
    fn with_doubt(&self, cell: Cell, guessed: f64) -> Cell {
        let share = |amount: f64| if amount == 0.0 { 0.0 } else { amount / self.moments.sum.abs() };
        let has_interval =
            (self.has_interval || guessed > 0.0) && share(self.without_interval) <= 0.1;
        let uncertainty = share(self.margin + self.without_interval) * (1.0 - guessed) + guessed;
        let is_rough = !has_interval && share(self.rough + self.margin) + guessed > 0.1;
        Cell { uncertainty: has_interval.then_some(uncertainty), is_rough, ..cell }
    }

    /// The rows without a value are often the shortest, so they are filled in by time, not calls.
    fn extrapolated(&self, mut mean: f64, quality: Quality, whole: Extent) -> Cell {
        let [known_ns, whole_ns] = [self.known, whole].map(|it| it.time_ns - self.inapplicable_ns);
        if self.grows_with_time && known_ns > 0.0 {
            mean = self.moments.sum * (whole_ns / known_ns) / whole.calls as f64;
        }
        let remark = format!("known for {} of {} calls", self.known.calls, whole.calls);
        let cell = Cell::measured(mean, quality.max(Quality::Sampled), self.launches);
        let known = if known_ns > 0.0 && known_ns < whole_ns {
            known_ns / whole_ns
        } else {
            self.known.calls as f64 / whole.calls as f64
        };
        self.with_doubt(Cell { remark: Some(remark.into()), ..cell }, 1.0 - known)
    }
}
