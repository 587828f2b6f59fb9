//! Work that changed its name: what went from one run, held against what came in the other.

use super::{Amount, Change, Comparison, Pair};

impl Comparison {
    pub(super) fn renamed(&self, metric: usize) -> Option<Change> {
        match (self.of_binaries, self.metrics[metric].additive) {
            (true, _) => None,
            (false, true) => self.renamed_total(metric),
            (false, false) => Some(Change {
                before: self.mean_of_moved(metric, 0)?,
                after: self.mean_of_moved(metric, 1)?,
            }),
        }
    }

    /// The sum of the vanished names against that of the new ones. A side that has no such name
    /// counts as 0, but not one whose names all went unmeasured.
    fn renamed_total(&self, metric: usize) -> Option<Change> {
        let pairs = || self.pairs.iter().filter(|it| !it.is_matched());
        let sum =
            |side: usize| pairs().filter_map(|it| it.amounts(metric)[side]).reduce(Amount::plus);
        let nothing = |is_new: bool| {
            let mut names = pairs().filter(|it| it.before.is_none() == is_new);
            names.all(|it| it.why_unmeasured(metric).is_none()).then(|| Amount::exact(0.0))
        };
        let [before, after] = [sum(0), sum(1)];
        before.or(after)?;
        Some(Change { before: before.or(nothing(false))?, after: after.or(nothing(true))? })
    }

    /// The mean by time over the calls that only this side has. A matrix product that leaves the
    /// tensor cores may take a name that both runs have, or leave only some of its calls behind.
    fn mean_of_moved(&self, metric: usize, side: usize) -> Option<Amount> {
        let moved_share = |pair: &Pair| match pair.change(self.metrics.len() - 1) {
            None => 1.0,
            Some(calls) if calls.is_real() => {
                let calls = [calls.before.value, calls.after.value];
                (1.0 - calls[1 - side] / calls[side]).max(0.0)
            }
            Some(_) => 0.0,
        };
        let weighed = |pair: &Pair| {
            let time_ns = pair.amounts(0)[side]?.value * moved_share(pair);
            Some((pair.amounts(metric)[side]?.times(time_ns), time_ns)).filter(|_| time_ns > 0.0)
        };
        let moved = self.pairs.iter().filter_map(weighed);
        let (sum, time_ns) = moved.reduce(|a, b| (a.0.plus(b.0), a.1 + b.1))?;
        Some(sum.times(1.0 / time_ns))
    }
}
