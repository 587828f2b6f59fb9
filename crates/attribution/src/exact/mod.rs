//! Gives successive repetitions of a launch successive passes, and joins them.
//!
//! One pass is open at a time. A launch is measured if one of the kinds at its site lacks that
//! pass; which kind it was is known only afterwards, from its time in the trace.

mod join;
mod row;

use std::sync::Arc;

use gputally_spool::Reason;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

pub use join::Metric;

use crate::kinds::MAX_ROWS;
use crate::{Outcome, RowKey, Site};
use row::ExactRow;

/// The most memory for the raw counts of kinds.
const MAX_COUNTS_BYTES: usize = 192 << 20;
/// The open pass waits for its missing launches about as long as a change of pass takes,
const PATIENCE_NS: u64 = 40_000_000;
/// or until another site has come and gone so many times.
const PATIENCE_VISITS: u32 = 12;

/// The hardware that counts. Ranges are the launches measured in a pass, numbered from 0.
pub trait Meter {
    /// Raw counts from any passes.
    type Counts;
    /// Why it failed.
    type Error: From<&'static str>;

    /// How many ranges a pass holds.
    fn capacity(&self) -> usize;
    /// The memory that one [`Self::Counts`] takes.
    fn counts_bytes(&self) -> usize;
    /// Opens a pass.
    fn begin_pass(&mut self, pass: usize) -> Result<(), Self::Error>;
    /// Closes it, and says how many ranges it holds.
    fn end_pass(&mut self) -> Result<usize, Self::Error>;
    /// The metrics of a range of the pass just closed: NaN where that pass is not enough.
    fn values_of_range(&self, range: usize) -> Result<Vec<f64>, Self::Error>;
    /// Adds such a range to `counts`.
    fn join(&self, range: usize, counts: &mut Option<Self::Counts>) -> Result<(), Self::Error>;
    /// The metrics of some counts: NaN where a pass is missing.
    fn values(&self, counts: &Self::Counts) -> Result<Vec<f64>, Self::Error>;
    /// The metrics of the sum of several counts, each taken so many times.
    fn values_of_sum(&self, parts: &[(&Self::Counts, f64)]) -> Result<Vec<f64>, Self::Error>;
}

/// A kernel as the trace shows it.
#[derive(Clone, Copy, Debug)]
pub struct Traced {
    /// Where it was launched.
    pub site: Site,
    /// The id of the call that launched it.
    pub correlation: u32,
    /// How long it took.
    pub duration_ns: u64,
    /// Whether it ran inside a graph.
    pub in_graph: bool,
}

/// The state of one device's rotation. It can be stored, and taken up by the program's next run.
#[derive(Serialize, Deserialize)]
pub struct Rotation<C> {
    passes: usize,
    metrics: Vec<Metric>,
    rows: FxHashMap<RowKey, ExactRow<C>>,
    /// How many kinds hold raw counts, or will when the pass closes.
    counts_held: usize,
    /// Whether this is a later run, which knows the program and has no launch to spare.
    rerun: bool,
    #[serde(skip)]
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    open: Option<OpenPass>,
    /// The most kinds that may hold raw counts; unknown until a pass has been opened.
    max_counts: Option<usize>,
    /// When the pass before the open one was opened. Sites seen since then are expected again.
    expected_since_ns: u64,
    changed: FxHashSet<RowKey>,
    joined_any: bool,
    check_pass: Option<usize>,
}

struct OpenPass {
    pass: usize,
    opened_ns: u64,
    measured_ns: u64,
    /// Each range's correlation id, and what the trace has shown of it.
    ranges: Vec<(u32, Option<Found>)>,
}

/// A measured launch's row, kind and time.
type Found = (RowKey, usize, f64);

impl<C> Rotation<C> {
    /// For these metrics, which take so many passes.
    pub fn new(passes: usize, metrics: Vec<Metric>) -> Self {
        let (rows, progress) = Default::default();
        Self { passes, metrics, rows, counts_held: 0, rerun: false, progress }
    }

    /// Takes up a stored rotation in the program's next run.
    pub fn resume(mut self) -> Self {
        self.rerun = true;
        self.rows.values_mut().for_each(ExactRow::forget_visits);
        self
    }

    /// Keeps a row from being measured, for this reason.
    pub fn exclude(&mut self, row: RowKey, reason: impl Into<Reason>) {
        if let Some(state) = self.row(row).filter(|state| state.excluded.is_none()) {
            state.excluded = Some(reason.into());
            self.progress.changed.insert(row);
        }
    }

    /// Whether a measured launch's time says nothing of the kernel's own.
    pub fn slows_kernels(&self) -> bool {
        self.metrics.iter().any(|metric| metric.slows_kernels)
    }

    /// Whether a row has been excluded because it may wait for other work.
    pub fn has_peers(&self, row: RowKey) -> bool {
        self.rows.get(&row).is_some_and(|row| row.excluded == Some(Reason::HasPeers))
    }

    /// The longest that a launch of this row is known to take.
    pub fn longest_ns(&self, row: RowKey) -> u64 {
        let kinds = self.rows.get(&row).into_iter().flat_map(|row| &row.kinds.0);
        kinds.map(|kind| kind.time_ns as u64).max().unwrap_or(0)
    }

    /// Learns from a traced kernel.
    pub fn observe(&mut self, traced: Traced) {
        let (passes, rerun, key) = (self.passes, self.rerun, traced.site.row);
        let slows = self.slows_kernels();
        let mut open = self.progress.open.take();
        let range = open.as_mut().and_then(|open| {
            let is_it = |range: &&mut (u32, Option<_>)| range.0 == traced.correlation;
            Some((open.pass, open.ranges.iter_mut().rev().find(is_it)?))
        });
        if let Some(row) = self.row(key) {
            let traced = if slows && range.is_some() { row.as_usual(traced) } else { traced };
            let kind = row.observe(traced, range.is_some(), rerun);
            if let Some((pass, range)) = range {
                range.1 = Some((key, kind, traced.duration_ns as f64));
                self.counts_held += usize::from(row.claim(kind, pass, passes));
            } else if row.graph_calls == 2 && traced.in_graph {
                self.progress.changed.insert(key);
            }
        }
        self.progress.open = open;
    }

    /// Notes that a launch is about to be made, and says whether it may be worth measuring.
    pub fn arrive(&mut self, site: Site, now_ns: u64) -> bool {
        let Some(row) = self.rows.get_mut(&site.row) else { return false };
        row.visit(site.after, now_ns);
        self.wants(site, now_ns)
    }

    /// Whether a launch at this site is worth measuring, by what has been observed so far.
    pub fn wants(&self, site: Site, now_ns: u64) -> bool {
        self.pass_for(site, now_ns).is_some()
    }

    /// Readies the meter for a launch that has arrived, if it is to be measured. All earlier
    /// launches must have been observed, and this one must then be announced by [`Self::measuring`].
    pub fn prepare<M>(&mut self, site: Site, now_ns: u64, meter: &mut M) -> Result<bool, M::Error>
    where
        M: Meter<Counts = C>,
    {
        self.progress.max_counts = Some((MAX_COUNTS_BYTES / meter.counts_bytes().max(1)).max(1));
        let Some(pass) = self.pass_for(site, now_ns) else { return Ok(false) };
        let fits = |open: &OpenPass| open.pass == pass && open.ranges.len() < meter.capacity();
        if !self.progress.open.as_ref().is_some_and(fits) {
            self.close_pass(meter)?;
            meter.begin_pass(pass)?;
            self.progress.open =
                Some(OpenPass { pass, opened_ns: now_ns, measured_ns: now_ns, ranges: Vec::new() });
        }
        Ok(true)
    }

    /// Notes that the launch with this correlation id was measured, and returned at this time.
    pub fn measuring(&mut self, site: Site, correlation: u32, now_ns: u64) {
        if let (Some(open), Some(row)) = (&mut self.progress.open, self.rows.get_mut(&site.row)) {
            open.ranges.push((correlation, None));
            // A site that lacks a rare kind must not hold the pass for all the others.
            if row.note_measuring(site.after) {
                open.measured_ns = now_ns;
            }
        }
    }

    /// Whether every launch that was measured has been observed.
    pub fn can_close_pass(&self) -> bool {
        self.progress.open.iter().flat_map(|open| &open.ranges).all(|range| range.1.is_some())
    }

    /// Closes the open pass, if any, and joins its ranges to their kinds.
    pub fn close_pass<M: Meter<Counts = C>>(&mut self, meter: &mut M) -> Result<(), M::Error> {
        let Some(open) = self.progress.open.take() else { return Ok(()) };
        self.progress.expected_since_ns = open.opened_ns;
        if meter.end_pass()? != open.ranges.len() {
            return Err("a pass counted other kernels than those that were chosen".into());
        }
        // Evaluating is slow, so a pass that does not count the check is looked at only once.
        let mut has_check = true;
        for (range, (_, found)) in open.ranges.into_iter().enumerate() {
            let Some((key, kind, duration_ns)) = found else { continue };
            let Some(row) = self.rows.get_mut(&key) else { continue };
            let joined = &mut row.kinds.0[kind].known.joined;
            has_check = has_check && joined.check(&meter.values_of_range(range)?, &self.metrics);
            if has_check {
                self.progress.check_pass.get_or_insert(open.pass);
            }
            joined.join((open.pass, range), duration_ns, meter)?;
            self.progress.changed.insert(key);
            self.progress.joined_any = true;
        }
        self.make_room(meter)
    }

    /// The rows that have changed since this was last asked, or else every row. `failure` is why
    /// measuring stopped early, if it did.
    pub fn outcomes<M: Meter<Counts = C>>(
        &mut self,
        every_row: bool,
        meter: Option<&M>,
        failure: Option<&Arc<str>>,
    ) -> Vec<Outcome> {
        let changed = std::mem::take(&mut self.progress.changed);
        let rows = self.rows.iter_mut().filter(|(key, _)| every_row || changed.contains(key));
        rows.map(|(key, row)| {
            if let Some(meter) = meter {
                row.evaluate(self.passes, meter);
            }
            row.outcome(*key, self.passes, &self.metrics, failure)
        })
        .collect()
    }

    /// Whether another run of the program would fill in passes.
    pub fn wants_rerun(&self) -> bool {
        let advancing = !self.rerun || self.progress.joined_any;
        advancing && self.rows.values().any(|row| row.lacks_passes(self.passes))
    }

    fn row(&mut self, key: RowKey) -> Option<&mut ExactRow<C>> {
        let has_room = self.rows.len() < MAX_ROWS || self.rows.contains_key(&key);
        has_room.then(|| self.rows.entry(key).or_default())
    }

    /// The pass that a launch at this site should be measured in now, if any.
    fn pass_for(&self, site: Site, now_ns: u64) -> Option<usize> {
        let row = self.rows.get(&site.row)?;
        let needs = row::Needs {
            rerun: self.rerun,
            slowed: self.slows_kernels(),
            check_pass: self.progress.check_pass,
            has_room: self.progress.max_counts.is_none_or(|max| self.counts_held < max),
        };
        let first_needed = (0..self.passes).find(|pass| row.needs(site.after, *pass, needs))?;
        let Some(open) = &self.progress.open else { return Some(first_needed) };
        if row.needs(site.after, open.pass, needs) {
            return Some(open.pass);
        }
        let waited = now_ns.saturating_sub(open.measured_ns) > PATIENCE_NS
            || row.visits_since(site.after, open.measured_ns) > PATIENCE_VISITS;
        let since_ns = self.progress.expected_since_ns;
        let expected = || self.rows.values().any(|row| row.is_expected(open.pass, since_ns, needs));
        (self.rerun || waited || !expected()).then_some(first_needed)
    }

    /// Under pressure, drops the raw counts of finished rows, which are then measured no more.
    fn make_room<M: Meter<Counts = C>>(&mut self, meter: &M) -> Result<(), M::Error> {
        if self.progress.max_counts.is_some_and(|max| self.counts_held >= max * 3 / 4) {
            for row in self.rows.values_mut() {
                self.counts_held -= row.freeze_if_finished(self.passes, meter);
            }
        }
        Ok(())
    }
}
