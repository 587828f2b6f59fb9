//! Divides a profile's rows by what their launches have in common: a process, or a range.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::formulas::Formulas;
use crate::moments::Moments;
use crate::sum::RowSum;
use crate::{Cell, Error, Grouping, Launch, Mode, Profile, Quality, Row, Scope, Summary, WorkKind};

/// The name of the launches that were issued in no range.
pub const NO_RANGE: &str = "(no range)";

/// Paths are cut at this depth, which also bounds their memory in a program that never pops.
const MAX_DEPTH: usize = 32;

/// Some of a row's launches.
#[derive(Default)]
pub(crate) struct LaunchSums {
    calls: u64,
    /// The values that these launches have of their own, by metric.
    values: Vec<Moments>,
    /// Those that were not timed and have an estimate, and the sum of those estimates.
    estimates: (u64, f64),
}

impl Profile {
    /// Each row's launches in each process, with that process's place. Without all its launches a row
    /// cannot be divided, and has no process unless there is just one.
    pub fn rows_by_process(&self) -> Result<Vec<(Option<usize>, Row)>, Error> {
        let summary = self.summary();
        if summary.processes.len() == 1 || summary.run.mode == Mode::Light || self.is_trimmed() {
            let process = (summary.processes.len() == 1).then_some(0);
            return Ok(summary.rows.iter().map(|row| (process, row.clone())).collect());
        }
        let parts = self.split(|launch| launch.process)?;
        Ok(parts.map(|(process, row)| (Some(process), row)).collect())
    }

    /// The same, with the rows of each process and device grouped.
    pub fn groups_by_process(&self, by: Grouping) -> Result<Vec<(Option<usize>, Row)>, Error> {
        let (summary, mut groups) = (self.summary(), Vec::<(_, _, Vec<Row>)>::new());
        let mut places = FxHashMap::default();
        for (process, row) in self.rows_by_process()? {
            let key = (process, row.device, by.key(&row, summary));
            let place: usize = *places.entry(key).or_insert_with_key(|(.., key)| {
                groups.push((process, key.1.clone(), Vec::new()));
                groups.len() - 1
            });
            groups[place].2.push(row);
        }
        let row = |name, rows: Vec<Row>| Row { name, ..sum(summary, &rows[0], &rows) };
        Ok(groups.into_iter().map(|(process, name, rows)| (process, row(name, rows))).collect())
    }

    /// The summary with a row for each device and path of NVTX ranges or debug labels, down to
    /// this depth. A row's calls are the launches in it, and its kind is that of the busiest.
    pub fn by_range(&self, depth: usize) -> Result<Summary, Error> {
        let (summary, paths) = (self.summary(), scope_paths(&self.scopes()?, depth));
        let mut groups: BTreeMap<(Arc<str>, usize), Vec<Row>> = BTreeMap::new();
        for (scope, row) in self.split(|launch| launch.scope.map(|scope| paths[scope].0))? {
            if row.kind != WorkKind::Region {
                let name = scope.map_or_else(|| NO_RANGE.into(), |scope| paths[scope].1.clone());
                groups.entry((name, row.device)).or_default().push(row);
            }
        }
        let rows = groups.into_iter().map(|((name, _), rows)| range_row(summary, name, &rows));
        Ok(Summary { rows: rows.collect(), ..summary.clone() })
    }

    /// For each scope, its path, such as `step / forward`.
    pub fn scope_paths(&self) -> Result<Vec<Arc<str>>, Error> {
        Ok(scope_paths(&self.scopes()?, MAX_DEPTH).into_iter().map(|(_, path)| path).collect())
    }

    fn is_trimmed(&self) -> bool {
        self.summary().coverage.has(crate::LackCause::Trimmed)
    }

    fn split<K: Copy + Ord + std::hash::Hash>(
        &self,
        key: impl Fn(&Launch) -> K,
    ) -> Result<impl Iterator<Item = (K, Row)>, Error> {
        let mut parts: FxHashMap<(K, usize), LaunchSums> = FxHashMap::default();
        for launch in self.launches() {
            let launch = launch?;
            parts.entry((key(&launch), launch.row)).or_default().add(&launch);
        }
        let rows = &self.summary().rows;
        let mut wholes = vec![(0.0, 0.0); rows.len()];
        for ((_, row), part) in &parts {
            wholes[*row].0 += part.timed_ns();
            wholes[*row].1 += part.untimed_ns(&rows[*row]);
        }
        // A row's total knows more than each estimate did, and the parts must add up to it.
        for ((_, row), part) in
            parts.iter_mut().filter(|((_, row), _)| wholes[*row].1 > 0.0 && !self.is_trimmed())
        {
            let (timed_ns, untimed_ns) = wholes[*row];
            let scale = rows[*row].total_time_ns().map_or(1.0, |ns| (ns - timed_ns) / untimed_ns);
            part.estimates =
                (part.calls - part.timed(), part.untimed_ns(&rows[*row]) * scale.max(0.0));
        }
        let parts = BTreeMap::from_iter(parts).into_iter();
        Ok(parts.map(|((key, row), part)| (key, part.of(&self.summary().rows[row]))))
    }
}

impl LaunchSums {
    pub fn add(&mut self, launch: &Launch) {
        self.calls += 1;
        if let Some(span) = launch.estimated {
            self.estimates = (self.estimates.0 + 1, self.estimates.1 + span.duration_ns as f64);
        }
        let time = launch.span.map(|span| (0, span.duration_ns));
        for (metric, value) in time.into_iter().chain(launch.counts.iter().copied()) {
            if self.values.len() <= metric {
                self.values.resize(metric + 1, Moments::default());
            }
            self.values[metric].add(value as f64, 1.0);
        }
    }

    pub fn of(&self, whole: &Row) -> Row {
        if self.calls == whole.calls {
            return whole.clone();
        }
        let time = self.time_cell(whole);
        let times = time.value.number().zip(whole.time_ns().filter(|&ns| ns > 0.0));
        let unlikeness = times.map_or(0.0, |(own_ns, whole_ns)| (own_ns / whole_ns - 1.0).abs());
        let cells = whole.cells.iter().enumerate().map(|(metric, cell)| match metric {
            0 => time.clone(),
            _ => self.cell(metric, cell, unlikeness),
        });
        Row {
            name: whole.name.clone(),
            symbol: whole.symbol.clone(),
            calls: self.calls,
            time_range_ns: self.values.first().and_then(Moments::extremes),
            cells: cells.collect(),
            variants: Vec::new(),
            ..*whole
        }
    }

    fn timed(&self) -> u64 {
        self.values.first().map_or(0, |times| times.weight as u64)
    }

    fn timed_ns(&self) -> f64 {
        self.values.first().map_or(0.0, |times| times.sum)
    }

    fn untimed_ns(&self, whole: &Row) -> f64 {
        let (estimated, estimated_ns) = self.estimates;
        let others = (self.calls - self.timed()).saturating_sub(estimated);
        estimated_ns + others as f64 * whole.time_ns().unwrap_or(0.0)
    }

    fn time_cell(&self, whole: &Row) -> Cell {
        let (of_whole, timed, calls) = (&whole.cells[0], self.timed(), self.calls);
        let quality = match of_whole.value.quality() {
            None => return of_whole.clone(),
            Some(Quality::Sampled) if timed == calls => Quality::Exact,
            Some(quality) if timed == calls => quality,
            Some(quality) => quality.max(Quality::Sampled),
        };
        let deviation = self.values.first().and_then(Moments::deviation);
        if let Some(mean) = self.values.first().and_then(Moments::mean).filter(|_| timed == calls) {
            return Cell { deviation, ..Cell::measured(mean, quality, timed) };
        }
        let mean = (self.timed_ns() + self.untimed_ns(whole)) / calls as f64;
        let widening = (whole.calls as f64 / calls as f64).sqrt();
        Cell {
            deviation,
            uncertainty: of_whole.uncertainty.map(|share| share * widening),
            remark: Some(format!("{timed} of {calls} calls were timed").into()),
            ..Cell::measured(mean, quality, timed)
        }
    }

    /// Launches without a value of their own are given the mean of the whole row. Their work may
    /// differ from it as their time does, by the share `unlikeness`.
    fn cell(&self, metric: usize, whole: &Cell, unlikeness: f64) -> Cell {
        let Some((mean, quality)) = whole.value.number().zip(whole.value.quality()) else {
            return whole.clone();
        };
        let own = self.values.get(metric).and_then(|values| Some((values, values.mean()?)));
        match own {
            Some((values, mean)) => Cell {
                deviation: values.deviation(),
                ..Cell::measured(mean, quality, values.weight as u64)
            },
            None if whole.deviation == Some(0.0) => Cell { launches: self.calls, ..whole.clone() },
            None => Cell {
                uncertainty: whole.uncertainty.map(|share| share.hypot(unlikeness)),
                is_rough: whole.is_rough,
                remark: Some("the mean of all the calls of this launch shape".into()),
                ..Cell::measured(mean, quality.max(Quality::Sampled), 0)
            },
        }
    }
}

/// For each scope, the scope that stands for it at this depth, and that one's path.
fn scope_paths(scopes: &[Scope], depth: usize) -> Vec<(usize, Arc<str>)> {
    let mut depths = Vec::with_capacity(scopes.len());
    let mut paths: Vec<(usize, Arc<str>)> = Vec::with_capacity(scopes.len());
    for (place, scope) in scopes.iter().enumerate() {
        depths.push(scope.parent.map_or(1, |parent| depths[parent] + 1));
        paths.push(match scope.parent {
            None => (place, scope.name.as_str().into()),
            Some(parent) if depths[place] > depth.min(MAX_DEPTH) => paths[parent].clone(),
            Some(parent) => (place, format!("{} / {}", paths[parent].1, scope.name).into()),
        });
    }
    paths
}

fn range_row(summary: &Summary, name: Arc<str>, rows: &[Row]) -> Row {
    let time = |row: &&Row| row.total_time_ns().unwrap_or(0.0);
    let busiest = rows.iter().max_by(|a, b| time(a).total_cmp(&time(b))).unwrap_or(&rows[0]);
    let (resources, variants) = Default::default();
    Row { name, symbol: None, shape: None, resources, variants, ..sum(summary, busiest, rows) }
}

/// Rows of one summary added up, under the name of `like`.
fn sum(summary: &Summary, like: &Row, rows: &[Row]) -> Row {
    let places: Vec<_> = (0..summary.metrics.len()).collect();
    let mut sum = RowSum::like(like, like.device);
    rows.iter().for_each(|row| sum.add(row, summary, &places));
    Formulas::among(&summary.metrics).applied_to(sum.into_row(places.len()))
}
