//! A site's two runs, held against each other only where both tell what their calls took.

use super::levels::{Extent, Level, Levels};

/// A step between levels by this factor is a change of phase.
const JUMP: f64 = 1.25;

/// The usual calls of some sites, in both runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub ns: [f64; 2],
    /// The square of each one's standard error.
    pub variances: [f64; 2],
    /// What the calls that only one run timed may hide: how far they stray from those before them.
    pub unmatched_ns: f64,
}

impl Totals {
    pub fn of(site: [Option<&Levels>; 2]) -> Self {
        if let [Some(before), Some(after)] = site
            && let Some(totals) = Self::of_twins([before, after])
        {
            return totals;
        }
        let totals = site.map(|levels| levels.map_or((0.0, 0.0), total_ns));
        Self {
            ns: totals.map(|it| it.0),
            variances: totals.map(|it| it.1.powi(2)),
            unmatched_ns: 0.0,
        }
    }

    /// What is not compared is taken to have changed as the rest did.
    fn of_twins(site: [&Levels; 2]) -> Option<Self> {
        if (site[0].timed_calls == 0.0) != (site[1].timed_calls == 0.0) {
            let timed = site[usize::from(site[0].timed_calls == 0.0)];
            let ns = site.map(|levels| levels.calls * timed.mean_ns(length).0);
            return Some(Self { ns, variances: [0.0; 2], unmatched_ns: ns[1] });
        }
        let [first, second] = site.map(Levels::timed);
        let both = (first.0.max(second.0), first.1.min(second.1));
        let jumps = shared_jumps(site);
        let compared = |extent: Extent| {
            let extent = (extent.0.max(both.0), extent.1.min(both.1));
            let later = jumps[jumps.partition_point(|jump| jump.1 <= extent.0)..].iter();
            let within = later.take_while(|jump| jump.0 < extent.1);
            length(extent) - within.map(|&jump| overlap(jump, extent)).sum::<f64>()
        };
        if compared((0.0, 1.0)) < 0.5 / site[0].calls.max(site[1].calls) {
            return None;
        }
        let means_ns = site.map(|levels| levels.mean_ns(compared));
        let longer = usize::from(length(second) > length(first));
        let whole = site[longer].mean_ns(length).0 / means_ns[longer].0;
        let [before, after] = [0, 1].map(|side| {
            let calls = whole * site[side].calls;
            (calls * means_ns[side].0, calls * means_ns[side].1)
        });
        Some(Self {
            ns: [before.0, after.0],
            variances: [before.1.powi(2), after.1.powi(2)],
            unmatched_ns: site.iter().map(|levels| strays_ns(levels, both.1)).sum(),
        })
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            ns: [0, 1].map(|side| self.ns[side] + other.ns[side]),
            variances: [0, 1].map(|side| self.variances[side] + other.variances[side]),
            unmatched_ns: self.unmatched_ns + other.unmatched_ns,
        }
    }

    /// The standard error of their difference.
    pub fn error_ns(&self) -> f64 {
        (self.variances[0] + self.variances[1]).sqrt()
    }
}

fn total_ns(levels: &Levels) -> (f64, f64) {
    let (mean_ns, error_ns) = levels.mean_ns(length);
    (levels.calls * mean_ns, levels.calls * error_ns)
}

/// The time by which the calls after a place differ from the level there.
fn strays_ns(site: &Levels, from: f64) -> f64 {
    let Some(there) = site.levels.iter().find(|it| it.nearest.1 >= from) else { return 0.0 };
    let excess = |it: &Level| overlap(it.nearest, (from, 1.0)) * (it.mean_ns - there.mean_ns);
    site.calls * site.levels.iter().map(excess).sum::<f64>().abs()
}

/// The untimed calls among which both runs change phase, in order and apart. Neither run knows at
/// which call, and nothing says that they differ in it.
fn shared_jumps(site: [&Levels; 2]) -> Vec<Extent> {
    let [mut before, mut after] = site.map(|it| jumps(&it.levels).peekable());
    let mut shared: Vec<Extent> = Vec::new();
    while let (Some(&(a, a_rises)), Some(&(b, b_rises))) = (before.peek(), after.peek()) {
        if a_rises == b_rises && a.0 <= b.1 && b.0 <= a.1 {
            let either = (a.0.min(b.0), a.1.max(b.1));
            match shared.last_mut().filter(|last| last.1 > either.0) {
                Some(last) => last.1 = last.1.max(either.1),
                None => shared.push(either),
            }
        }
        let _ = if a.1 < b.1 { before.next() } else { after.next() };
    }
    shared
}

/// The calls between two levels that differ much, and whether the time rises there.
fn jumps(levels: &[Level]) -> impl Iterator<Item = (Extent, bool)> {
    levels.windows(2).filter_map(|pair| {
        let step = pair[1].mean_ns / pair[0].mean_ns;
        (step.max(1.0 / step) > JUMP).then_some(((pair[0].timed.1, pair[1].timed.0), step > 1.0))
    })
}

fn length(extent: Extent) -> f64 {
    (extent.1 - extent.0).max(0.0)
}

fn overlap(a: Extent, b: Extent) -> f64 {
    length((a.0.max(b.0), a.1.min(b.1)))
}
