//! Adds up sites as their rows are added up, and joins those whose stacks have equal frames.

use rustc_hash::FxHashMap;

use super::{Stack, part_of};
use crate::formulas::Formulas;
use crate::merge::Places;
use crate::sum::RowSum;
use crate::{Cell, Profile, Row, Summary};

/// Some launches of a merged row, and the stack that issued them.
#[derive(Clone, Debug, PartialEq)]
pub struct RowSite {
    /// Empty for the launches whose stack is not known.
    pub stack: Stack,
    /// Their calls and their means.
    pub part: Row,
}

/// The sites of a merged summary's rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sites {
    /// By the row's place, and then by falling time. A row that has no stack has none here.
    pub(super) by_row: Vec<Vec<RowSite>>,
}

impl Sites {
    /// Whether no launch has a stack.
    pub fn is_empty(&self) -> bool {
        self.by_row.iter().all(Vec::is_empty)
    }

    /// The sites of one of the summary's own rows, by falling time. They add up to its calls.
    pub fn of<'a>(
        &'a self,
        summary: &Summary,
        row: &'a Row,
    ) -> impl Iterator<Item = (&'a Stack, &'a Row)> + Clone + use<'a> {
        static UNKNOWN: Stack = Stack { frames: Vec::new() };
        let offset = std::ptr::from_ref(row).addr().wrapping_sub(summary.rows.as_ptr().addr());
        let sites = self.by_row.get(offset / size_of::<Row>()).map_or(&[][..], Vec::as_slice);
        let whole = sites.is_empty().then_some((&UNKNOWN, row));
        sites.iter().map(|site| (&site.stack, &site.part)).chain(whole)
    }

    pub(super) fn new(mut by_row: Vec<Vec<RowSite>>) -> Self {
        let time = |site: &RowSite| site.part.total_time_ns().unwrap_or(-1.0);
        for sites in &mut by_row {
            sites.sort_by(|a, b| time(b).total_cmp(&time(a)).then(b.part.calls.cmp(&a.part.calls)));
        }
        Self { by_row }
    }
}

/// Merges sites one profile at a time, beside a [`Merger`](crate::Merger).
#[derive(Debug, Default)]
pub struct SiteMerger {
    sums: Vec<(usize, Stack, RowSum)>,
    /// By the merged row and the stack's key.
    places: FxHashMap<(usize, u64), usize>,
}

impl SiteMerger {
    /// Adds a profile's sites, whose summary the merger put in these places.
    pub fn add(&mut self, profile: &Profile, places: &Places) {
        let (summary, frames) = (profile.summary(), profile.frames());
        for site in profile.sites() {
            let (row, part) = (places.rows[site.row], site.part(summary));
            let place = *self.places.entry((row, frames.key(site.stack))).or_insert_with(|| {
                self.sums.push((row, frames.stack(site.stack), RowSum::like(&part, 0)));
                self.sums.len() - 1
            });
            self.sums[place].2.add(&part, summary, &places.metrics);
        }
    }

    /// The sites of the merger's summary.
    pub fn finish(self, merged: &Summary) -> Sites {
        let mut by_row = vec![Vec::new(); merged.rows.len()];
        let formulas = Formulas::among(&merged.metrics);
        for (row, stack, sum) in self.sums {
            let part =
                Row { device: merged.rows[row].device, ..sum.into_row(merged.metrics.len()) };
            by_row[row].push(RowSite { stack, part: formulas.applied_to(part) });
        }
        for (sites, whole) in by_row.iter_mut().zip(&merged.rows).filter(|it| !it.0.is_empty()) {
            let rest =
                sites.iter().fold(whole.calls, |rest, it| rest.saturating_sub(it.part.calls));
            if rest > 0 {
                let part = part_of(
                    merged,
                    whole,
                    rest,
                    None,
                    &Vec::from_iter(time_left(whole, sites, rest)),
                );
                sites.push(RowSite { stack: Stack::default(), part });
            }
        }
        Sites::new(by_row)
    }
}

/// The time of the calls that have no site, where all were timed.
fn time_left(whole: &Row, sites: &[RowSite], calls: u64) -> Option<(usize, Cell)> {
    let time = whole.cells.first().filter(|time| time.launches == whole.calls)?;
    let others: Option<f64> = sites.iter().map(|site| site.part.total_time_ns()).sum();
    let mean = (whole.total_time_ns()? - others?).max(0.0) / calls as f64;
    Some((0, Cell::measured(mean, time.value.quality()?, calls)))
}
