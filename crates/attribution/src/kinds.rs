//! Sorts the launches of a row into kinds that do the same work.
//!
//! A name and a shape are not enough: a persistent kernel keeps one grid for every problem, and
//! what the caches hold depends on what ran before. So a kind is a row, the row that precedes it,
//! and about how long it takes.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

/// Past this many, a row's predecessors are not told apart.
const MAX_SITES: usize = 12;
/// Past this many durations at one site, a launch joins the nearest.
pub(crate) const MAX_KINDS_AT_A_SITE: usize = 6;
/// Past this many rows, new ones get no counters.
pub(crate) const MAX_ROWS: usize = 50_000;

/// Names a row, the same in every run.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct RowKey(pub u64);

impl RowKey {
    /// From what sets the row apart.
    pub fn of(identity: impl Hash) -> Self {
        Self(FxBuildHasher.hash_one(identity))
    }
}

/// A place in the program's sequence of launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// What is launched.
    pub row: RowKey,
    /// What was launched before it.
    pub after: RowKey,
}

/// Launches that do the same work, with whatever `T` has been learnt about them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Kind<T> {
    pub after: RowKey,
    pub calls: u64,
    pub time_ns: f64,
    pub known: T,
}

impl<T> Kind<T> {
    pub fn total_ns(&self) -> f64 {
        self.calls as f64 * self.time_ns
    }

    pub fn count(&mut self, duration_ns: f64) {
        self.calls += 1;
        self.time_ns += (duration_ns - self.time_ns) / self.calls as f64;
    }
}

/// One row's kinds. Their indices never change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Kinds<T>(pub Vec<Kind<T>>);

impl<T> Default for Kinds<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// How far apart two durations may be, and still be the same work.
#[derive(Clone, Copy)]
pub(crate) struct Tolerance {
    share: f64,
    slack_ns: f64,
}

impl Tolerance {
    /// For launches that were timed alike.
    pub const TIGHT: Self = Self { share: 0.25, slack_ns: 1000.0 };
    /// For a launch that ran alone and cold, which adds some microseconds.
    pub const LOOSE: Self = Self { share: 0.25, slack_ns: 4000.0 };

    pub fn allows(self, a_ns: f64, b_ns: f64) -> bool {
        (a_ns - b_ns).abs() <= self.share * a_ns.max(b_ns) + self.slack_ns
    }
}

impl<T: Default> Kinds<T> {
    /// The index of a launch's kind, which is made if there is none like it.
    pub fn classify(&mut self, after: RowKey, duration_ns: f64, tolerance: Tolerance) -> usize {
        let after = self.site(after);
        let distance = |kind: &Kind<T>| (kind.time_ns - duration_ns).abs();
        let here = || self.0.iter().enumerate().filter(|(_, kind)| kind.after == after);
        match here().min_by(|a, b| distance(a.1).total_cmp(&distance(b.1))) {
            Some((index, kind))
                if tolerance.allows(kind.time_ns, duration_ns)
                    || here().count() >= MAX_KINDS_AT_A_SITE =>
            {
                index
            }
            _ => {
                self.0.push(Kind { after, calls: 0, time_ns: duration_ns, known: T::default() });
                self.0.len() - 1
            }
        }
    }
}

impl<T> Kinds<T> {
    /// The predecessor that launches after this one are filed under.
    pub fn site(&self, after: RowKey) -> RowKey {
        if self.0.len() < MAX_SITES || self.0.iter().any(|kind| kind.after == after) {
            return after;
        }
        let mut sites: Vec<_> = self.0.iter().map(|kind| kind.after).collect();
        sites.sort_unstable();
        sites.dedup();
        if sites.len() < MAX_SITES { after } else { RowKey::default() }
    }

    pub fn calls(&self) -> u64 {
        self.0.iter().map(|kind| kind.calls).sum()
    }

    pub fn total_ns(&self) -> f64 {
        self.0.iter().map(Kind::total_ns).sum()
    }

    /// Lets each kind that is not `measured` borrow from the measured one nearest in time.
    pub fn blend(&self, measured: impl Fn(&Kind<T>) -> bool) -> Option<Blend> {
        let lenders: Vec<_> =
            self.0.iter().enumerate().filter(|(_, kind)| measured(kind)).collect();
        let mut weights = FxHashMap::<usize, f64>::default();
        let mut unlike_ns = 0.0;
        for (index, kind) in self.0.iter().enumerate().filter(|(_, kind)| kind.calls > 0) {
            let distance = |(other, lender): &&(usize, &Kind<T>)| {
                (*other != index, (lender.time_ns - kind.time_ns).abs() as u64)
            };
            let (lender, lent) = lenders.iter().min_by_key(distance)?;
            let alike = Tolerance::LOOSE.allows(lent.time_ns, kind.time_ns);
            let scale = if alike { 1.0 } else { kind.time_ns / lent.time_ns.max(1.0) };
            *weights.entry(*lender).or_default() += kind.calls as f64 * scale;
            unlike_ns += if alike { 0.0 } else { kind.total_ns() };
        }
        let mut weights: Vec<_> = weights.into_iter().collect();
        weights.sort_by_key(|(index, _)| *index);
        let (calls, unlike) = (self.calls() as f64, unlike_ns / self.total_ns().max(1.0));
        (calls > 0.0).then_some(Blend { weights, calls, unlike })
    }
}

/// A row's kinds in groups that differ greatly in time, if it has several that matter. `extent`
/// gives a kind's calls and their mean time.
pub(crate) fn distinct_groups<K>(kinds: &[K], extent: impl Fn(&K) -> (f64, f64)) -> Vec<Vec<&K>> {
    let mut sorted: Vec<_> = kinds.iter().filter(|kind| extent(kind).0 > 0.0).collect();
    sorted.sort_by(|a, b| extent(a).1.total_cmp(&extent(b).1));
    let alike = |a: &&K, b: &&K| Tolerance::LOOSE.allows(extent(a).1, extent(b).1);
    let sums = |group: &[&K]| {
        let extents = group.iter().map(|kind| extent(kind));
        extents.fold((0.0, 0.0), |sums, (calls, ns)| (sums.0 + calls, sums.1 + calls * ns))
    };
    let all = sums(&sorted);
    let matters = |group: &&[&K]| 20.0 * sums(group).0 >= all.0 || 10.0 * sums(group).1 >= all.1;
    let groups: Vec<_> = sorted.chunk_by(alike).filter(matters).map(<[_]>::to_vec).collect();
    if groups.len() > 1 { groups } else { Vec::new() }
}

/// How measured kinds stand in for all of a row's calls.
pub(crate) struct Blend {
    /// Each measured kind's index, and how many calls like its own it stands for.
    pub weights: Vec<(usize, f64)>,
    pub calls: f64,
    /// The share of the row's time in launches unlike any that was measured.
    pub unlike: f64,
}

impl Blend {
    /// Whether so much was scaled up from other work that the result is only an estimate.
    pub fn is_stretched(&self) -> bool {
        self.unlike > 0.1
    }

    /// The mean for one call of something that adds up.
    pub fn mean(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.weights.iter().map(|(kind, weight)| weight * value(*kind)).sum::<f64>() / self.calls
    }

    pub fn remark(&self) -> Option<String> {
        stretch_remark(self.unlike)
    }
}

/// What to say if this share of a row's time was in launches unlike any that was measured.
pub(crate) fn stretch_remark(unlike: f64) -> Option<String> {
    let percent = 100.0 * unlike;
    (unlike > 0.1).then(|| {
        format!("{percent:.0}% of its time was in launches unlike those measured, scaled by time")
    })
}
