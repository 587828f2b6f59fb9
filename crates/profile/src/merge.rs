//! Adds up rows: of like devices, of a kernel's launch shapes, and of several profiles.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::sum::RowSum;
use crate::{Device, Instruction, Keyword, Notice, Row, Shape, Summary, WorkKind};

/// Which rows become one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// Those of one name and launch shape, on devices of one model.
    #[default]
    Shape,
    /// Those of one name, on devices of one model.
    Name,
    /// Those of one name and launch shape, on one device.
    Device,
    /// Those of one pipeline or program, whatever their labels; others as by shape.
    Pipeline,
}

/// What the rows that become one have in common, beside their device.
pub type RowKey = (WorkKind, Arc<str>, Option<Arc<str>>, Option<Shape>, Option<u64>);

impl Grouping {
    /// Its second part is the name of the row that they become.
    pub fn key(self, row: &Row, summary: &Summary) -> RowKey {
        if let Some(pipeline) = summary.pipelines.of(row).filter(|_| self == Self::Pipeline) {
            return (row.kind, pipeline.name.as_str().into(), None, None, Some(pipeline.key));
        }
        let shape = row.shape.filter(|_| self != Self::Name);
        let code = row.resources.code.filter(|_| self != Self::Name);
        (row.kind, row.name.clone(), row.symbol.clone(), shape, code)
    }
}

/// Where a summary's parts went in the merged one.
#[derive(Debug)]
pub struct Places {
    /// For each of its rows.
    pub rows: Vec<usize>,
    /// For each of its metrics.
    pub metrics: Vec<usize>,
}

/// Merges summaries one at a time. Its memory follows the distinct rows, not the profiles.
#[derive(Debug, Default)]
pub struct Merger {
    grouping: Grouping,
    profiles: usize,
    merged: Summary,
    /// The merged device that each real one, known by its host and UUID, is part of.
    seen_devices: FxHashMap<(String, &'static str, String, Option<String>), usize>,
    sums: Vec<RowSum>,
    places: FxHashMap<(usize, RowKey), usize>,
    instructions: BTreeMap<(Arc<str>, u64), Instruction>,
    notices: FxHashSet<Notice>,
}

impl Merger {
    /// A merger that holds nothing yet.
    pub fn new(grouping: Grouping) -> Self {
        Self { grouping, ..Self::default() }
    }

    /// The summaries as one.
    pub fn merge<'a>(summaries: impl IntoIterator<Item = &'a Summary>, by: Grouping) -> Summary {
        let mut merger = Self::new(by);
        summaries.into_iter().for_each(|summary| _ = merger.add(summary));
        merger.finish()
    }

    /// Adds a profile's summary.
    pub fn add(&mut self, summary: &Summary) -> Places {
        self.add_run(summary);
        self.merged.pipelines.absorb(&summary.pipelines);
        let metrics = self.add_metrics(summary);
        let devices: Vec<_> =
            summary.devices.iter().map(|it| self.add_device(&summary.run.host, it)).collect();
        let mut rows = Vec::with_capacity(summary.rows.len());
        for row in &summary.rows {
            let place = self.place(row, summary, devices[row.device]);
            self.sums[place].add(row, summary, &metrics);
            rows.push(place);
        }
        for new in &summary.instructions {
            (self.instructions.entry((new.symbol.clone(), new.offset)))
                .and_modify(|old| old.add_stalls(new.stalls.iter().cloned()))
                .or_insert_with(|| new.clone());
        }
        summary.notices.iter().for_each(|notice| self.add_notice(notice.clone()));
        Places { rows, metrics }
    }

    /// The merged summary. Its rows' places are not those that any profile's launches refer to.
    pub fn finish(self) -> Summary {
        let metrics = self.merged.metrics.len();
        let mut merged = Summary {
            rows: self.sums.into_iter().map(|sum| sum.into_row(metrics)).collect(),
            instructions: self.instructions.into_values().collect(),
            ..self.merged
        };
        merged.compute_formulas();
        merged
    }

    fn add_run(&mut self, summary: &Summary) {
        self.profiles += 1;
        self.merged.coverage.absorb(&summary.coverage, self.merged.processes.len());
        self.merged.processes.extend_from_slice(&summary.processes);
        let (run, new) = (&mut self.merged.run, &summary.run);
        if self.profiles == 1 {
            return run.clone_from(new);
        }
        run.rank = run.rank.filter(|_| run.rank == new.rank);
        run.start_ns = run.start_ns.into_iter().chain(new.start_ns).min();
        run.end_ns = run.end_ns.max(new.end_ns);
        run.dropped = run.dropped.saturating_add(new.dropped);
        if run.exit_status == Some(0) {
            run.exit_status = new.exit_status;
        }
        if run.mode != new.mode {
            let (first, other) = (run.mode.keyword(), new.mode.keyword());
            let cause = format!("profiles of different modes are merged: {first} and {other}");
            self.add_notice(Notice::without_fix(cause));
        }
    }

    /// Each metric's place in the merged summary.
    fn add_metrics(&mut self, summary: &Summary) -> Vec<usize> {
        let mut places = Vec::new();
        for metric in &summary.metrics {
            let place = self.merged.metric(&metric.name).unwrap_or(self.merged.metrics.len());
            let merged = &mut self.merged.metrics;
            match merged.get_mut(place) {
                None => merged.push(metric.clone()),
                Some(undeclared) if undeclared.unit.is_empty() => undeclared.clone_from(metric),
                // Two formulas of one name: each profile's values stand.
                Some(known) if known.formula != metric.formula && !metric.unit.is_empty() => {
                    known.formula = None
                }
                Some(_) => {}
            }
            places.push(place);
        }
        places
    }

    fn add_device(&mut self, host: &str, new: &Device) -> usize {
        let key = (host.to_owned(), new.api.keyword(), new.name.clone(), new.uuid.clone());
        let devices = &mut self.merged.devices;
        *self.seen_devices.entry(key).or_insert_with(|| {
            let alike = |old: &Device| old.api == new.api && old.name == new.name;
            match devices.iter().position(alike).filter(|_| self.grouping != Grouping::Device) {
                Some(place) => {
                    devices[place].count += new.count;
                    devices[place].uuid = None;
                    place
                }
                None => {
                    devices.push(new.clone());
                    devices.len() - 1
                }
            }
        })
    }

    fn add_notice(&mut self, notice: Notice) {
        if self.notices.insert(notice.clone()) {
            self.merged.notices.push(notice);
        }
    }

    fn place(&mut self, row: &Row, summary: &Summary, device: usize) -> usize {
        let key = (device, self.grouping.key(row, summary));
        *self.places.entry(key).or_insert_with_key(|(_, key)| {
            self.sums.push(RowSum::like(row, device).named(key.1.clone()));
            self.sums.len() - 1
        })
    }
}
