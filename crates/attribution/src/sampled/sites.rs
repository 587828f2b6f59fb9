//! Sorts launches into kinds that do the same work, and counts them.
//!
//! A name and a shape are not enough: a persistent kernel keeps one grid for every problem, and
//! what the caches hold depends on what ran before. So a site is a row, its stack and the row that
//! precedes it, and a kind is a site's launches that take about the same time.

use rustc_hash::FxHashMap;

use super::aim::Aim;
use super::direct::Readings;
use super::{Claim, StackKey, TimedLaunch, TracerCost};
use crate::RowKey;
use crate::kinds::{MAX_KINDS_AT_A_SITE, MAX_ROWS, Tolerance};

/// Past this many, a stack's predecessors are not told apart.
const MAX_SITES_OF_A_STACK: usize = 12;
/// Past this many, a row's stacks are not.
const MAX_SITES_OF_A_ROW: usize = 64;
/// Past this many, a row gets one more site, and a site one kind.
const MAX_KINDS: usize = 50_000;

/// A place in `Sites::kinds`.
pub(super) type KindId = usize;

pub(super) struct CallSite {
    pub row: RowKey,
    pub stack: StackKey,
    /// Its launches, timed or not.
    pub calls: u64,
    pub kinds: Vec<KindId>,
    pub aim: Aim,
}

pub(super) struct WorkClass {
    pub site: usize,
    pub claim: Claim,
    pub tracer: TracerCost,
    pub timed: u64,
    /// The mean of those that were timed.
    pub time_ns: f64,
    /// Those that ran beside other work.
    pub overlapped: u64,
    /// Its launches in the last fit, and their mean time.
    pub fitted_launches: f64,
    pub fitted_time_ns: f64,
    /// Its launches in the passages that have been kept since.
    pub fresh_launches: f64,
    pub readings: Readings,
}

#[derive(Default)]
pub(super) struct Sites {
    pub sites: Vec<CallSite>,
    pub kinds: Vec<WorkClass>,
    pub rows: FxHashMap<RowKey, Vec<usize>>,
    places: FxHashMap<(RowKey, StackKey, RowKey), usize>,
    previous: RowKey,
}

impl Sites {
    /// Counts a call, and gives its site.
    pub fn count(&mut self, row: RowKey, stack: StackKey, start_ns: u64) -> Option<usize> {
        let after = std::mem::replace(&mut self.previous, row);
        let place = self.places.get(&(row, stack, after)).copied();
        let place = place.or_else(|| self.new_site(row, stack, after))?;
        self.sites[place].calls += 1;
        self.sites[place].aim.rhythm.note(start_ns);
        Some(place)
    }

    /// Counts a timed launch, and gives its kind.
    pub fn classify(&mut self, launch: &TimedLaunch) -> Option<KindId> {
        let (site, duration_ns) =
            (self.count(launch.row, launch.stack, launch.start_ns)?, launch.duration_ns());
        let here = &mut self.sites[site].kinds;
        let distance = |kind: &&KindId| (self.kinds[**kind].time_ns - duration_ns).abs() as u64;
        let is_full = here.len() >= MAX_KINDS_AT_A_SITE || self.kinds.len() >= MAX_KINDS;
        let nearest = here.iter().min_by_key(distance).copied();
        let like = nearest
            .filter(|it| is_full || Tolerance::TIGHT.allows(self.kinds[*it].time_ns, duration_ns));
        let id = like.unwrap_or_else(|| {
            here.push(self.kinds.len());
            self.kinds.push(WorkClass {
                site,
                claim: launch.claim,
                tracer: launch.tracer,
                timed: 0,
                time_ns: 0.0,
                overlapped: 0,
                fitted_launches: 0.0,
                fitted_time_ns: 0.0,
                fresh_launches: 0.0,
                readings: Readings::default(),
            });
            self.kinds.len() - 1
        });
        let kind = &mut self.kinds[id];
        kind.timed += 1;
        kind.time_ns += (duration_ns - kind.time_ns) / kind.timed as f64;
        Some(id)
    }

    /// A site's kinds, each with the calls that it stands for.
    pub fn calls_by_kind(&self, site: usize) -> impl Iterator<Item = (KindId, f64)> {
        let CallSite { calls, kinds, .. } = &self.sites[site];
        let timed: u64 = kinds.iter().map(|kind| self.kinds[*kind].timed).sum();
        kinds
            .iter()
            .map(move |&kind| (kind, *calls as f64 * self.kinds[kind].timed as f64 / timed as f64))
    }

    /// What all of a site's calls have taken.
    pub fn time_ns(&self, site: usize) -> f64 {
        self.calls_by_kind(site).map(|(kind, calls)| calls * self.kinds[kind].time_ns).sum()
    }

    fn new_site(&mut self, row: RowKey, mut stack: StackKey, mut after: RowKey) -> Option<usize> {
        if self.rows.len() >= MAX_ROWS && !self.rows.contains_key(&row) {
            return None;
        }
        let of_row = self.rows.entry(row).or_default();
        let of_stack = of_row.iter().filter(|site| self.sites[**site].stack == stack).count();
        let is_full = of_row.len() >= MAX_SITES_OF_A_ROW || self.sites.len() >= MAX_KINDS;
        if is_full || of_stack >= MAX_SITES_OF_A_STACK {
            after = RowKey::default();
        }
        if is_full && !self.places.contains_key(&(row, stack, after)) && of_stack == 0 {
            stack = StackKey::default();
        }
        Some(*self.places.entry((row, stack, after)).or_insert_with(|| {
            of_row.push(self.sites.len());
            self.sites.push(CallSite {
                row,
                stack,
                calls: 0,
                kinds: Vec::new(),
                aim: Aim::default(),
            });
            self.sites.len() - 1
        }))
    }
}
