//! A device's rows and scopes: declares each once, and reports the executions.

use std::time::{Duration, Instant};

use gputally_core::Raw;
use gputally_spool::Value;
use gputally_spool::{
    DeviceId, Estimate, Mode, Notice, Ran, Record, Resources, Scope, ScopeId, Span, Totals,
    Unavailable, Work, WorkId, WorkKind,
};
use rustc_hash::FxHashMap;

use super::Output;
use super::counters::{Counters, Means};
use super::results::{self, COLUMNS, Counts, TIME};
use crate::vulkan::exact::Joiner;
use crate::vulkan::record::Missing;

/// Labels that hold a frame's number would otherwise fill memory.
const MAX_SCOPES: usize = 16_384;
const MAX_ROWS: usize = 3 * MAX_SCOPES;
/// The row of whatever comes after that.
const OVERFLOW: &str = "other work";
const SUMMARY_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowId(usize);

/// One execution of a row.
pub struct Measured {
    pub queue: u32,
    pub scope: Option<ScopeId>,
    pub span: Result<Span, Missing>,
    pub overlapped: bool,
    pub counts: Counts,
    /// A render pass's area.
    pub pixels: Option<u64>,
}

/// A row is named by its labels and then its leaf.
type Key = (Option<ScopeId>, Option<String>, WorkKind);

/// Each scope's parent and text.
type Paths = FxHashMap<ScopeId, (Option<ScopeId>, Box<str>)>;

pub struct Rows {
    output: &'static Output,
    device: DeviceId,
    counters: Counters,
    pub joiner: Option<Joiner>,
    scopes: FxHashMap<(Option<ScopeId>, Box<str>), ScopeId>,
    paths: Paths,
    ids: FxHashMap<Key, RowId>,
    rows: Vec<Row>,
    /// The rows that have run since the last summary.
    changed: Vec<RowId>,
    began: Instant,
    summarised: Instant,
    overflowed: bool,
    time_explained: bool,
}

struct Row {
    work: WorkId,
    /// What its shaders use; `None` once two of them have differed.
    resources: Option<Resources>,
    calls: u64,
    means: Means,
    time_squared: f64,
    explained: [bool; COLUMNS],
    changed: bool,
}

impl Rows {
    pub fn new(
        output: &'static Output,
        device: DeviceId,
        counters: Counters,
        joiner: Option<Joiner>,
    ) -> Self {
        let (scopes, paths, ids, rows, changed) = Default::default();
        let (summarised, overflowed, time_explained) = (Instant::now(), false, false);
        Self {
            output,
            device,
            counters,
            joiner,
            scopes,
            paths,
            ids,
            rows,
            changed,
            began: summarised,
            summarised,
            overflowed,
            time_explained,
        }
    }

    /// `None` if there is no room for another.
    pub fn scope(&mut self, parent: Option<ScopeId>, text: &str) -> Option<ScopeId> {
        let key = (parent, Box::from(text));
        if let Some(&id) = self.scopes.get(&key) {
            return Some(id);
        }
        if self.scopes.len() == MAX_SCOPES {
            self.overflow();
            return None;
        }
        let id = self.output.new_scope();
        self.send(Record::Scope(Scope { id, parent, name: text.into() }));
        self.paths.insert(id, key.clone());
        self.scopes.insert(key, id);
        Some(id)
    }

    pub fn row(
        &mut self,
        scope: Option<ScopeId>,
        leaf: Option<String>,
        kind: WorkKind,
        resources: Resources,
    ) -> RowId {
        let mut key = (scope, leaf, kind);
        if self.rows.len() >= MAX_ROWS && !self.ids.contains_key(&key) {
            self.overflow();
            key = (None, Some(OVERFLOW.into()), kind);
        }
        let Some(&id) = self.ids.get(&key) else { return self.add_row(key, resources) };
        // A second declaration tells the profile that the row has no one set of resources.
        if self.rows[id.0].resources.take_if(|first| *first != resources).is_some() {
            self.declare(&key, resources);
        }
        id
    }

    /// Takes a call's hardware counters, or why it has none.
    pub fn join(&mut self, id: RowId, counts: &Counts, gauged: Result<(usize, &[Raw]), Missing>) {
        if let Some(joiner) = &mut self.joiner {
            joiner.add(self.rows[id.0].work, results::size(counts), gauged);
        }
    }

    pub fn report(&mut self, id: RowId, measured: Measured) {
        let Measured { queue, scope, span, overlapped, counts, pixels } = measured;
        let row = &mut self.rows[id.0];
        row.calls += 1;
        row.means.add(&counts, overlapped);
        row.time_squared += counts[TIME].map_or(0.0, |ns| (ns as f64).powi(2));
        if !std::mem::replace(&mut row.changed, true) {
            self.changed.push(id);
        }
        let work = row.work;
        self.explain(id, &counts);
        let settings = self.output.settings;
        if settings.mode != Mode::Light && settings.attempt == 0 {
            let counts = self.counters.of_launch(&counts, pixels);
            self.send(Record::Ran(Ran {
                work,
                queue,
                call: None,
                stack: None,
                scope,
                span: span.ok(),
                overlapped,
                counts,
            }));
        }
    }

    /// Sends what is computed over a row's calls, now and then or at the end.
    pub fn summarise(&mut self, last: bool) {
        // In light mode ever more seldom, so that a long run's spool stays small.
        let is_light = self.output.settings.mode == Mode::Light;
        let pause = if is_light { self.began.elapsed() / 100 } else { Duration::ZERO };
        if !last && self.summarised.elapsed() < pause.max(SUMMARY_INTERVAL) {
            return;
        }
        self.summarised = Instant::now();
        for id in std::mem::take(&mut self.changed) {
            self.rows[id.0].changed = false;
            let Row { work, calls, ref means, time_squared, .. } = self.rows[id.0];
            if is_light {
                let (time_ns, traced) = means.total(TIME);
                let totals = Totals { work, traced, time_ns, time_squared, estimated_calls: calls };
                self.send(Record::Totals(totals));
            }
            let joined = self.joiner.iter().flat_map(|joiner| joiner.estimates(work));
            self.counters
                .estimates(work, means)
                .chain(joined)
                .for_each(|it| self.send(Record::Estimate(it)));
        }
    }

    fn add_row(&mut self, key: Key, resources: Resources) -> RowId {
        let id = RowId(self.rows.len());
        let work = self.declare(&key, resources);
        if let Some(joiner) = self.joiner.as_mut().filter(|_| key.2 != WorkKind::Region) {
            joiner.add_row(work, &name_parts(&self.paths, &key));
        }
        self.rows.push(Row {
            work,
            resources: Some(resources),
            calls: 0,
            means: Means::default(),
            time_squared: 0.0,
            explained: [false; COLUMNS],
            changed: false,
        });
        self.ids.insert(key, id);
        id
    }

    fn declare(&self, key: &Key, resources: Resources) -> WorkId {
        let name = name_parts(&self.paths, key).join("/");
        let (id, device, kind) = (self.output.new_work(), self.device, key.2);
        let work = Work { id, device, kind, name, symbol: None, shape: None, resources };
        self.send(Record::Work(Box::new(work)));
        id
    }

    /// Says why a row lacks a value, the first time that it does.
    fn explain(&mut self, id: RowId, counts: &Counts) {
        for (column, count) in counts.iter().enumerate() {
            let Some(reason) = count.err().and_then(Missing::reason) else { continue };
            let row = &mut self.rows[id.0];
            let explained =
                if column == TIME { &mut self.time_explained } else { &mut row.explained[column] };
            if std::mem::replace(explained, true) {
                continue;
            }
            let (device, work) = (self.device, row.work);
            if column == TIME {
                let (metric, reason) = ("time_ns".into(), reason.into());
                self.send(Record::Unavailable(Unavailable { device, metric, reason }));
            } else if let Some(metric) = self.counters.metric(column) {
                let value = Value::unavailable(reason);
                self.send(Record::Estimate(Estimate {
                    work,
                    metric,
                    value,
                    launches: 0,
                    uncertainty: None,
                    remark: None,
                }));
            }
        }
    }

    fn overflow(&mut self) {
        if !std::mem::replace(&mut self.overflowed, true) {
            self.output.spool.notice(Notice::new(
                format!("the program has over {MAX_SCOPES} different Vulkan labels, so later ones were ignored"),
                "leave frame numbers and the like out of labels",
            ));
        }
    }

    fn send(&self, record: Record) {
        self.output.spool.send(record);
    }
}

fn name_parts<'a>(paths: &'a Paths, (scope, leaf, _): &'a Key) -> Vec<&'a str> {
    let path = |scope: Option<ScopeId>| paths.get(&scope?);
    let labels = std::iter::successors(path(*scope), |(parent, _)| path(*parent));
    let mut parts: Vec<_> = leaf.as_deref().into_iter().chain(labels.map(|it| &*it.1)).collect();
    parts.reverse();
    parts
}
