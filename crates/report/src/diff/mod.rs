//! A comparison for a terminal, for a pull request and for scripts.

pub mod json;
pub mod markdown;
pub mod table;

use gputally_profile::diff::{
    Amount, Breach, Change, Comparison, Pair, RuleError, Statistic, Subject, Verdict,
};

use crate::names::{Identity, ShortNames};
use crate::text::{counted, fit, printable};
use crate::units;

/// The most changes that are listed under one rule.
const MAX_BREACHES: usize = 10;

/// A comparison, and what the rules found in it.
#[derive(Clone, Copy, Debug)]
pub struct Outcome<'a> {
    /// The comparison.
    pub comparison: &'a Comparison,
    /// One for each rule.
    pub verdicts: &'a [Verdict],
    /// The most names that a table lists.
    pub top: usize,
}

/// One metric of one name, in words. The name stands only on its first line.
struct Line {
    name: String,
    /// The kind or target, the metric, before, after, and the change.
    cells: [String; 5],
}

impl Outcome<'_> {
    /// Whether any rule tripped.
    pub fn tripped(&self) -> bool {
        self.verdicts.iter().any(Verdict::tripped)
    }

    /// If no rule tripped, why one cannot be said to have passed.
    pub fn doubt(&self) -> Option<&RuleError> {
        self.verdicts.iter().find_map(|it| it.doubt.as_ref()).filter(|_| !self.tripped())
    }

    fn headings(&self) -> [&'static str; 6] {
        let kind = if self.comparison.of_binaries { "Target" } else { "Kind" };
        ["Name", kind, "Metric", "Before", "After", "Change"]
    }

    /// The metrics of a pair that really changed.
    fn changed(&self, pair: &Pair) -> Vec<usize> {
        let is_real = |&metric: &usize| pair.change(metric).is_some_and(|change| change.is_real());
        (0..self.comparison.metrics.len()).filter(is_real).collect()
    }

    /// The lines of the names that are new, vanished or changed, and how many more there are.
    fn lines(&self) -> (Vec<Line>, usize) {
        let pairs = self.comparison.pairs.iter().map(|pair| (pair, self.changed(pair)));
        let mut pairs = pairs.filter(|(pair, changed)| !pair.is_matched() || !changed.is_empty());
        let (mut lines, names) = (Vec::new(), &self.short_names());
        for (pair, mut changed) in pairs.by_ref().take(self.top) {
            changed.retain(|&metric| !self.comparison.follows_calls(pair, metric));
            // The time, or the occupancy, is always of interest.
            if changed.first() != Some(&0) && pair.amounts(0) != [None, None] || changed.is_empty()
            {
                changed.insert(0, 0);
            }
            let mut heading = [self.name(pair, names), printable(&pair.kind).into()];
            for metric in changed {
                let [name, kind] = std::mem::take(&mut heading);
                let unit = &self.comparison.metrics[metric].unit;
                let [before, after] =
                    pair.amounts(metric).map(|it| it.map_or("-".into(), |it| amount(it, unit)));
                let change = match (&pair.before, &pair.after) {
                    (None, _) => "new".into(),
                    (_, None) => "vanished".into(),
                    _ => pair.change(metric).map(|it| change(&it)).unwrap_or_default(),
                };
                let metric = fit(&printable(&self.comparison.metrics[metric].name), 40).into();
                lines.push(Line { name, cells: [kind, metric, before, after, change] });
            }
        }
        (lines, pairs.count())
    }

    fn is_kernel(&self, pair: &Pair) -> bool {
        self.comparison.of_binaries || &*pair.kind == "kernel"
    }

    fn short_names(&self) -> ShortNames<'_> {
        let kernels = self.comparison.pairs.iter().filter(|pair| self.is_kernel(pair));
        ShortNames::new(kernels.map(|pair| Identity::of_kernel(&pair.name)))
    }

    fn name(&self, pair: &Pair, names: &ShortNames) -> String {
        if self.is_kernel(pair) {
            return names.of(Identity::of_kernel(&pair.name));
        }
        fit(&printable(&pair.name), 120).into()
    }

    /// A sentence on how many names changed, and on the total time.
    fn overview(&self) -> String {
        let pairs = &self.comparison.pairs;
        let count = |test: &dyn Fn(&Pair) -> bool| pairs.iter().filter(|pair| test(pair)).count();
        let changed = count(&|pair| !self.changed(pair).is_empty());
        let (new, vanished) = (count(&|it| it.before.is_none()), count(&|it| it.after.is_none()));
        let same = pairs.len() - changed - new - vanished;
        let counts = format!("{changed} changed, {new} new, {vanished} vanished, {same} the same");
        if self.comparison.of_binaries {
            return format!("Kernels on each target: {counts}.");
        }
        let each = if self.comparison.is_per_step { " for one step" } else { "" };
        let time =
            self.comparison.total(0).map(|it| format!("GPU time{each}: {}. ", movement(&it, "ns")));
        let [time, steps] = [time, self.steps()].map(Option::unwrap_or_default);
        format!("{time}Names: {counts} within the noise.{steps}")
    }

    fn steps(&self) -> Option<String> {
        let [before, after] =
            self.comparison.steps.each_ref().map(|it| Some(it.as_ref()?.steps.count));
        let [median, tail] =
            [0.5, 0.99].map(|it| self.comparison.step_change(Statistic::Quantile(it)));
        let hint = match before != after && !self.comparison.is_per_step {
            true => " Their numbers differ, so compare by --per step.",
            false => "",
        };
        let (median, tail) = (movement(&median?, "ns"), movement(&tail?, "ns"));
        Some(format!(
            " Steps: {} and {}; median {median}; 99th percentile {tail}.{hint}",
            before?, after?
        ))
    }

    /// What the values in the list are.
    fn values_are(&self) -> &'static str {
        if self.comparison.is_per_step { "totals for one step" } else { "totals over all calls" }
    }

    /// A rule's result, to follow its text.
    fn result(verdict: &Verdict) -> String {
        let names = |count: usize| counted(count as u64, "name", "names");
        let undecided = verdict.undecided.len();
        let mut text = match verdict.breaches.len() {
            breaches if verdict.rule.statistic().is_some() => {
                let result = if breaches == 0 { "passed" } else { "FAILED" };
                format!("{result} on {}", counted(verdict.checked as u64, "step", "steps"))
            }
            0 if verdict.doubt.is_some() => {
                format!("UNDECIDED on {undecided} of {}", names(verdict.checked))
            }
            0 => format!("passed on {}", names(verdict.checked - undecided)),
            breaches => format!("FAILED on {breaches} of {}", names(verdict.checked)),
        };
        if !verdict.excused.is_empty() {
            text += &format!("; {} past the limit, but within the noise", verdict.excused.len());
        }
        if undecided > 0 && verdict.doubt.is_none() {
            text += &format!("; too few calls were timed to decide {}", names(undecided));
        }
        if verdict.unchecked > 0 {
            text += &format!("; not measured for {}", names(verdict.unchecked));
        }
        text
    }

    /// The name and the change of each of the first breaches, or else of what is undecided.
    fn breaches(&self, verdict: &Verdict) -> Vec<(String, String)> {
        let names = &self.short_names();
        let describe = |breach: &Breach| {
            let name = match breach.subject {
                Subject::Name(pair) if self.comparison.of_binaries => {
                    let pair = &self.comparison.pairs[pair];
                    format!("{} on {}", self.name(pair, names), printable(&pair.kind))
                }
                Subject::Name(pair) => self.name(&self.comparison.pairs[pair], names),
                Subject::Steps => verdict.rule.metric().into(),
                Subject::Renamed => "the work that vanished against the new work".into(),
            };
            if verdict.tripped() {
                return (name, movement(&breach.change, &verdict.unit));
            }
            let [before, after] = [breach.change.before, breach.change.after];
            let [before, after] = [before, after].map(|it| amount(it, &verdict.unit));
            (name, format!("{before} to {after}, undecided"))
        };
        let listed = if verdict.tripped() { &verdict.breaches } else { &verdict.undecided };
        listed.iter().take(MAX_BREACHES).map(describe).collect()
    }
}

fn amount(amount: Amount, unit: &str) -> String {
    format!("{}{}", crate::table::mark(amount.quality), units::quantity(amount.value, unit))
}

fn movement(it: &Change, unit: &str) -> String {
    format!("{} to {}, {}", amount(it.before, unit), amount(it.after, unit), change(it))
}

/// Such as `+20%`, or `-3.1% (noise)`.
fn change(change: &Change) -> String {
    let percent = match change.percent() {
        0.0 => return "0%".into(),
        percent if percent.is_infinite() => "from 0".into(),
        // The first digit that is not 0.
        percent if percent.abs() < 0.05 => {
            format!("{percent:+.*}%", -percent.abs().log10().floor() as usize)
        }
        percent => format!("{}{}", if percent > 0.0 { "+" } else { "" }, units::percent(percent)),
    };
    if change.is_real() { percent } else { percent + " (noise)" }
}
