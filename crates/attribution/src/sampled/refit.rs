//! Fits again the kinds that have new evidence, and judges which sites still want bursts.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Attribution;
use super::aim::{LONG_NS, Need};
use super::evidence::Passage;
use super::fit::{Fitted, Problem, Scale, Unknown};
use super::sites::{KindId, WorkClass};
use super::stream::Nature;

/// Bursts are wanted until chance leaves this much in doubt.
const GOOD_ENOUGH: f64 = 0.03;
/// Less DRAM traffic than this is not worth a burst.
const LITTLE_BYTES: f64 = 1e6;
/// Longer launches do not fit a burst, and do not need one.
const MAX_BURST_LAUNCH_NS: f64 = 8e6;

impl Attribution {
    /// Unless it must be `thorough`, a kind waits until its evidence has grown by a quarter.
    pub(super) fn refit(&mut self, thorough: bool) {
        let is_due = |kind: &WorkClass| {
            kind.fresh_launches > if thorough { 0.0 } else { kind.fitted_launches / 4.0 }
        };
        if self.sites.kinds.iter().any(is_due) {
            self.evidence.thin();
            let holds_one =
                |passage: &&Passage| passage.kinds.iter().any(|it| is_due(&self.sites.kinds[*it]));
            // Coarse samples would only blur what fine ones have shown of short kernels.
            let is_of_use = |passage: &&Passage| {
                let is_long =
                    |kind: KindId| self.sites.kinds[kind].time_ns > 4.0 * passage.interval_ns;
                passage.is_fine()
                    || passage
                        .kinds
                        .iter()
                        .any(|it| self.evidence.fine_launches(*it) < 0.9 || is_long(*it))
            };
            let passages: Vec<_> =
                self.evidence.passages.iter().filter(holds_one).filter(is_of_use).collect();
            let due: FxHashSet<_> =
                (0..self.sites.kinds.len()).filter(|it| is_due(&self.sites.kinds[*it])).collect();
            due.iter().for_each(|kind| self.sites.kinds[*kind].fresh_launches = 0.0);
            let (unknowns, places) = unknowns(&passages, &due, &mut self.sites.kinds);
            let problem = Problem { unknowns: &unknowns, places: &places, passages: &passages };
            for (metric, fitted) in self.fitted.iter_mut().enumerate() {
                let (nature, peak_rate) =
                    (self.stream.natures[metric], self.stream.peak_rates[metric]);
                let floor = match nature {
                    Nature::Ratio | Nature::Duration => continue,
                    Nature::Instructions => 10.0,
                    Nature::DramRead | Nature::DramWritten => 5e3,
                    Nature::Count | Nature::Rate => 0.1 * peak_rate,
                };
                fitted.resize(self.sites.kinds.len(), Fitted::default());
                let (metrics, idle_rate) = (self.stream.width(), self.pauses.rate(metric));
                problem.solve(Scale { metric, metrics, floor, peak_rate, idle_rate }, fitted);
            }
            self.changed.extend(
                unknowns.iter().map(|it| self.sites.sites[self.sites.kinds[it.kind].site].row),
            );
        }
        for row in &self.changed {
            let sites = &self.sites.rows[row];
            let needs: Vec<_> = self.needs(sites).collect();
            sites
                .iter()
                .zip(needs)
                .for_each(|(site, need)| self.sites.sites[*site].aim.need = need);
        }
    }

    /// Of each site of a row.
    fn needs(&self, sites: &[usize]) -> impl Iterator<Item = Need> {
        let time_ns = |(kind, calls): (KindId, f64)| calls * self.sites.kinds[kind].time_ns;
        let row_ns: f64 = sites.iter().map(|site| self.sites.time_ns(*site)).sum();
        sites.iter().map(move |site| {
            let kinds = self.sites.calls_by_kind(*site).filter(|it| time_ns(*it) >= 0.02 * row_ns);
            let is_untimed = self.sites.sites[*site].kinds.is_empty();
            let is_wanting = is_untimed || kinds.into_iter().any(|(kind, _)| self.would_gain(kind));
            if is_wanting { Need::Unmet } else { Need::Met }
        })
    }

    fn would_gain(&self, id: KindId) -> bool {
        let kind = &self.sites.kinds[id];
        let is_uncertain = |(metric, nature): (usize, &Nature)| {
            let little = match nature {
                Nature::Instructions => 1000.0,
                Nature::DramRead => LITTLE_BYTES,
                _ => return false,
            };
            let amount = self.knowledge().own(id, metric);
            amount.is_none_or(|it| it.chance_error() > GOOD_ENOUGH * it.mean.max(little))
        };
        let seen = self.evidence.fine_launches(id).max(kind.readings.fine_launches as f64);
        let is_seen = seen >= 2.5 || kind.time_ns >= LONG_NS;
        kind.time_ns <= MAX_BURST_LAUNCH_NS
            && (!is_seen || self.stream.natures.iter().enumerate().any(is_uncertain))
    }
}

/// The due kinds in the order in which they run, and their places there. Notes what each has.
fn unknowns(
    passages: &[&Passage],
    due: &FxHashSet<KindId>,
    kinds: &mut [WorkClass],
) -> (Vec<Unknown>, FxHashMap<KindId, usize>) {
    let (mut unknowns, mut places) = (Vec::new(), FxHashMap::default());
    let mut times_ns = Vec::new();
    for passage in passages {
        for (slot, &kind) in passage.kinds.iter().enumerate().filter(|(_, kind)| due.contains(kind))
        {
            let place = *places.entry(kind).or_insert_with(|| {
                unknowns.push(Unknown { kind, time_ns: kinds[kind].time_ns, launches: 0.0 });
                times_ns.push(0.0);
                unknowns.len() - 1
            });
            let terms = passage.terms.iter().filter(|term| usize::from(term.slot) == slot);
            unknowns[place].launches += terms.map(|term| f64::from(term.launches)).sum::<f64>();
            times_ns[place] += f64::from(passage.times_ns[slot]);
        }
    }
    for (unknown, time_ns) in unknowns.iter().zip(times_ns) {
        let kind = &mut kinds[unknown.kind];
        (kind.fitted_launches, kind.fitted_time_ns) =
            (unknown.launches, time_ns / unknown.launches.max(1e-9));
    }
    (unknowns, places)
}
