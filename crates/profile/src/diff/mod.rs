//! Compares two profiles, or two binaries, name by name, and judges the changes by rules.

mod amount;
mod binaries;
mod noise;
mod partly_timed;
mod profiles;
mod renamed;
mod rule;
mod steps;
mod stretches;
mod time_noise;
mod undecided;
mod verdict;
mod warnings;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use amount::{Amount, Change, Known, Untimed};
pub use rule::{Rule, RuleError};
pub use steps::{RunSteps, Statistic};
pub use verdict::{Breach, Subject, Verdict};

use crate::Metric;

/// The name under which rules and reports know how often something ran.
pub const CALLS: &str = "calls";

const SIDES: [&str; 2] = ["first", "second"];

/// Two runs or two binaries, side by side.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// Whether binaries are compared, and not profiles.
    pub of_binaries: bool,
    /// What is compared. Of profiles, the first is `time_ns` and the last `calls`.
    pub metrics: Vec<Metric>,
    /// Every name of either side, the largest change of the first metric first.
    pub pairs: Vec<Pair>,
    /// Why the two sides may not be comparable.
    pub warnings: Vec<String>,
    /// Whether each total is that of one step.
    pub is_per_step: bool,
    /// The steps of each side that has some.
    pub steps: [Option<RunSteps>; 2],
    /// For each side, why launches may be missing from it.
    losses: [Option<&'static str>; 2],
}

/// One name, before and after.
#[derive(Clone, Debug)]
pub struct Pair {
    /// The demangled name, or the program's labels.
    pub name: Arc<str>,
    /// In a profile, the kind of work; in a binary, the target.
    pub kind: Arc<str>,
    /// A value for each metric, unless the name is new.
    pub before: Option<Vec<Known>>,
    /// A value for each metric, unless the name has vanished.
    pub after: Option<Vec<Known>>,
}

impl Pair {
    /// A metric's change, if both sides have a number for it.
    pub fn change(&self, metric: usize) -> Option<Change> {
        let [before, after] = self.amounts(metric);
        Some(Change { before: before?, after: after? })
    }

    /// A metric's number on each side.
    pub fn amounts(&self, metric: usize) -> [Option<Amount>; 2] {
        [&self.before, &self.after].map(|side| side.as_ref()?[metric].amount())
    }

    /// Why a side lacks a metric that it could have.
    fn why_unmeasured(&self, metric: usize) -> Option<&str> {
        self.before.iter().chain(&self.after).find_map(|side| match &side[metric] {
            Known::Unavailable(reason) => Some(&**reason),
            _ => None,
        })
    }

    /// Whether the name is on both sides.
    pub fn is_matched(&self) -> bool {
        self.before.is_some() && self.after.is_some()
    }
}

impl Comparison {
    /// Whether a pair's total of a metric moved only because its calls did.
    pub fn follows_calls(&self, pair: &Pair, metric: usize) -> bool {
        let calls = self.metrics.iter().rposition(|it| it.name == CALLS).filter(|&it| it != metric);
        let calls = calls.and_then(|calls| pair.change(calls)).filter(Change::is_real);
        calls.zip(pair.change(metric)).is_some_and(|(calls, total)| {
            let before = total.before.times(calls.after.value / calls.before.value);
            self.metrics[metric].additive && !Change { before, ..total }.is_real()
        })
    }

    /// An additive metric's sum on each side, over the names that have a number for it.
    pub fn total(&self, metric: usize) -> Option<Change> {
        let sum = |side: usize| {
            self.pairs.iter().filter_map(|pair| pair.amounts(metric)[side]).reduce(Amount::plus)
        };
        Some(Change { before: sum(0)?, after: sum(1)? })
    }
}

/// One side's values, by name and kind.
type Side = BTreeMap<(Arc<str>, Arc<str>), Vec<Known>>;

fn pair_up(before: Side, mut after: Side) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for (key, values) in before {
        let after = after.remove(&key);
        pairs.push(Pair { name: key.0, kind: key.1, before: Some(values), after });
    }
    let new = |((name, kind), values)| Pair { name, kind, before: None, after: Some(values) };
    pairs.extend(after.into_iter().map(new));
    sort(&mut pairs);
    pairs
}

fn sort(pairs: &mut [Pair]) {
    let size = |pair: &Pair| {
        let [before, after] = pair.amounts(0).map(|amount| amount.map_or(0.0, |it| it.value));
        (after - before).abs()
    };
    pairs.sort_by(|a, b| size(b).total_cmp(&size(a)));
}
