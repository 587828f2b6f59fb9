//! Sites: the launches of one row that one stack issued.

mod frames;
mod merge;
mod sums;
mod views;

pub use frames::{Frame, Frames, NoLine, Origin, Stack};
pub use merge::{RowSite, SiteMerger, Sites};
pub use sums::SiteSums;
pub use views::{ByCode, NO_SITE};

use crate::{Cell, Quality, Row};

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
    /// These launches as a row. Where they have no value of their own, they get the whole row's.
    pub fn part_of(&self, whole: &Row) -> Row {
        part_of(whole, self.calls, self.time_range_ns, &self.cells)
    }
}

fn part_of(whole: &Row, calls: u64, range: Option<(f64, f64)>, own: &[(usize, Cell)]) -> Row {
    let cell = |(metric, of_whole): (usize, &Cell)| match own.iter().find(|it| it.0 == metric) {
        _ if calls == whole.calls => of_whole.clone(),
        Some((_, own)) => own.clone(),
        None => borrowed(of_whole, calls),
    };
    Row {
        name: whole.name.clone(),
        symbol: whole.symbol.clone(),
        calls,
        time_range_ns: if calls == whole.calls { whole.time_range_ns } else { range },
        cells: whole.cells.iter().enumerate().map(cell).collect(),
        variants: Vec::new(),
        ..*whole
    }
}

fn borrowed(whole: &Cell, calls: u64) -> Cell {
    match whole.value.number().zip(whole.value.quality()) {
        None => whole.clone(),
        Some(_) if whole.deviation == Some(0.0) && whole.launches > 1 => {
            Cell { launches: whole.launches.min(calls), ..whole.clone() }
        }
        Some((mean, quality)) => Cell {
            uncertainty: whole.uncertainty,
            is_rough: whole.is_rough,
            remark: Some("the mean of all the row's calls, wherever they were made".into()),
            ..Cell::measured(mean, quality.max(Quality::Sampled), 0)
        },
    }
}
