//! The running sums of each row's launches, by their stack.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Site;
use crate::{Cell, Launch, Mode, Moments, Quality, Summary};

/// The launches of further sites have no site.
const MAX_SITES: usize = 1 << 18;

/// Launches being added up by row and stack.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SiteSums {
    sums: FxHashMap<(usize, usize), SiteSum>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct SiteSum {
    calls: u64,
    overlapped: u64,
    /// The values that its launches have of their own, by metric.
    values: Vec<(usize, Moments)>,
    estimates: Vec<(usize, Cell)>,
}

impl SiteSums {
    /// Adds a launch, timed or not.
    pub fn add(&mut self, launch: &Launch) {
        let Some(sum) = launch.stack.and_then(|stack| self.sum(launch.row, stack)) else { return };
        sum.calls += 1;
        sum.overlapped += u64::from(launch.overlapped && launch.span.is_some());
        let time = launch.span.map(|span| (0, span.duration_ns));
        for (metric, value) in time.into_iter().chain(launch.counts.iter().copied()) {
            let place = sum.values.iter().position(|it| it.0 == metric).unwrap_or_else(|| {
                sum.values.push((metric, Moments::default()));
                sum.values.len() - 1
            });
            sum.values[place].1.add(value as f64, 1.0);
        }
    }

    /// Gives a site a sampled mean, in place of its earlier one.
    pub fn estimate(&mut self, row: usize, stack: usize, metric: usize, cell: Cell) {
        if let Some(sum) = self.sum(row, stack) {
            sum.estimates.retain(|it| it.0 != metric);
            sum.estimates.extend(cell.value.number().is_some().then_some((metric, cell)));
        }
    }

    fn sum(&mut self, row: usize, stack: usize) -> Option<&mut SiteSum> {
        if self.sums.len() >= MAX_SITES {
            return self.sums.get_mut(&(row, stack));
        }
        Some(self.sums.entry((row, stack)).or_default())
    }

    /// The sites of the summary that these launches made, in order of row and stack.
    pub fn sites(&self, summary: &Summary) -> Vec<Site> {
        let site = |(&(row, stack), sum): (&(usize, usize), &SiteSum)| {
            let whole = summary.rows.get(row).filter(|_| sum.calls > 0)?;
            let cells = whole.cells.iter().enumerate().filter(|_| sum.calls < whole.calls);
            let cells = cells.filter_map(|(metric, of_whole)| {
                let quality = of_whole.value.quality()?;
                Some((metric, sum.cell(metric, quality, summary.run.mode)?))
            });
            let time_range_ns = sum.moments(0).and_then(Moments::extremes);
            Some(Site { row, stack, calls: sum.calls, time_range_ns, cells: cells.collect() })
        };
        let mut sites: Vec<_> = self.sums.iter().filter_map(site).collect();
        sites.sort_by_key(|site| (site.row, site.stack));
        sites
    }
}

impl SiteSum {
    fn moments(&self, metric: usize) -> Option<&Moments> {
        self.values.iter().find(|it| it.0 == metric).map(|it| &it.1)
    }

    /// `of_row` is how the whole row's value is known.
    fn cell(&self, metric: usize, of_row: Quality, mode: Mode) -> Option<Cell> {
        let Some(values) = self.moments(metric) else {
            return self.estimates.iter().find(|it| it.0 == metric).map(|it| it.1.clone());
        };
        let (launches, calls) = (values.weight as u64, self.calls);
        let (quality, remark) = if of_row == Quality::Shared && metric == 0 && self.overlapped > 0 {
            let remark = format!("{} of {calls} calls overlapped other work", self.overlapped);
            (Quality::Shared, Some(remark))
        } else if launches < calls {
            // In exact mode, matching launches take turns by design.
            let least = if mode == Mode::Exact && metric > 0 { of_row } else { Quality::Sampled };
            (of_row.max(least), Some(format!("measured on {launches} of {calls} calls")))
        } else {
            (of_row, None)
        };
        Some(Cell {
            deviation: values.deviation(),
            remark: remark.map(Into::into),
            ..Cell::measured(values.mean()?, quality, launches)
        })
    }
}
