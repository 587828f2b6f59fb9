//! Sites: the launches of one row that one stack issued.

mod frames;
mod merge;
mod sums;
mod views;

pub use frames::{Frame, Frames, NoLine, Origin, Stack};
pub use merge::{RowSite, SiteMerger, Sites};
pub use sums::SiteSums;
pub use views::{ByCode, NO_SITE};

use crate::{Cell, Metric, Quality, Row, Summary};

/// The launches of one row that one stack issued.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    /// The row.
    pub row: usize,
    /// Its place in [`Frames`].
    pub stack: usize,
    /// How many they are, timed or not.
    pub calls: u64,
    /// The times of the shortest and the longest.
    pub time_range_ns: Option<(f64, f64)>,
    /// The means that they have of their own, each with its metric.
    pub cells: Vec<(usize, Cell)>,
}

impl Site {
    /// These launches as a row of the summary that they are of.
    pub fn part(&self, summary: &Summary) -> Row {
        part_of(summary, &summary.rows[self.row], self.calls, self.time_range_ns, &self.cells)
    }
}

/// Some calls of a row. Where they have no value of their own, they borrow the whole row's.
fn part_of(
    summary: &Summary,
    whole: &Row,
    calls: u64,
    time_range_ns: Option<(f64, f64)>,
    own: &[(usize, Cell)],
) -> Row {
    let (name, symbol, variants) = (whole.name.clone(), whole.symbol.clone(), Vec::new());
    if calls == whole.calls {
        return Row { name, symbol, cells: whole.cells.clone(), variants, ..*whole };
    }
    let own = |metric| own.iter().find(|it| it.0 == metric).map(|it| &it.1);
    let times = own(0).and_then(|time| time.value.number()).zip(whole.time_ns());
    let longer = times.filter(|it| it.1 > 0.0).map(|(own_ns, whole_ns)| own_ns / whole_ns);
    let cell = |(place, (of_whole, metric)): (usize, (&Cell, &Metric))| {
        let borrowed = || borrowed(of_whole, calls, longer.filter(|_| metric.additive));
        own(place).cloned().unwrap_or_else(borrowed)
    };
    let cells = whole.cells.iter().zip(&summary.metrics).enumerate().map(cell).collect();
    Row { name, symbol, calls, time_range_ns, cells, variants, ..*whole }
}

/// A sum goes by the time, so that no part gets a rate that the row never had.
fn borrowed(whole: &Cell, calls: u64, scale: Option<f64>) -> Cell {
    let Some((mean, quality)) = whole.value.number().zip(whole.value.quality()) else {
        return whole.clone();
    };
    if whole.deviation == Some(0.0) && whole.launches > 1 {
        return Cell { launches: whole.launches.min(calls), ..whole.clone() };
    }
    let remark = match scale {
        Some(_) => "the mean of all the row's calls, in proportion to time",
        None => "the mean of all the row's calls",
    };
    let cell = Cell::measured(mean * scale.unwrap_or(1.0), quality.max(Quality::Sampled), 0);
    Cell { remark: Some(remark.into()), ..cell }
}
