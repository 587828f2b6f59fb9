//! Applies a rule to a comparison. What was not measured never passes in silence.

use super::{Amount, Change, Comparison, Pair, Rule, RuleError, SIDES, undecided};
use crate::Quality;

/// A sampled value may be lacking on one side for names that take this share of the time.
const TOLERATED_GAP: f64 = 0.05;
const NEAR_NAMES: usize = 3;

/// What a rule found.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// The rule.
    pub rule: Rule,
    /// Its metric's unit.
    pub unit: String,
    /// The changes that trip it.
    pub breaches: Vec<Breach>,
    /// The changes that are past its limit, but within the noise.
    pub excused: Vec<Breach>,
    /// The changes that do not trip it, but whose untimed calls could hide one of twice its limit.
    pub undecided: Vec<Breach>,
    /// Why it cannot be said to pass, though it did not trip: too much is undecided.
    pub doubt: Option<RuleError>,
    /// How many names, or steps, it was applied to.
    pub checked: usize,
    /// How many could have had the metric, but lack it.
    pub unchecked: usize,
}

/// A change that is past a rule's limit, or may be.
#[derive(Clone, Copy, Debug)]
pub struct Breach {
    /// What changed.
    pub subject: Subject,
    /// The change.
    pub change: Change,
}

/// What a rule is applied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A name, by its place in [`Comparison::pairs`].
    Name(usize),
    /// The work that went against the work that came. Held together, a renamed kernel passes and
    /// added work does not.
    Renamed,
    /// The time of a step.
    Steps,
}

impl Verdict {
    /// Whether the rule tripped.
    pub fn tripped(&self) -> bool {
        !self.breaches.is_empty()
    }
}

impl Comparison {
    /// Applies a rule, unless its metric was not measured.
    pub fn judge(&self, rule: &Rule) -> Result<Verdict, RuleError> {
        if let Some(statistic) = rule.statistic() {
            return self.judge_steps(rule, statistic);
        }
        let metric = self.find_metric(rule)?;
        self.require_measurements(metric).map_err(|problem| rule.error(problem))?;
        let matched = self.pairs.iter().enumerate();
        let matched = matched.filter_map(|(at, it)| {
            Some(Breach { subject: Subject::Name(at), change: it.change(metric)? })
        });
        let renamed =
            self.renamed(metric).map(|change| Breach { subject: Subject::Renamed, change });
        let changes: Vec<_> = matched.chain(renamed).collect();
        if changes.is_empty() {
            return Err(
                rule.error("cannot be checked: no name has the metric on both sides".into())
            );
        }
        let (mut breaches, mut excused, mut undecided) = (Vec::new(), Vec::new(), Vec::new());
        for breach @ Breach { change, .. } in &changes {
            let is_exact = |it: Amount| it.low == it.high;
            let is_sure = change.is_real() || (is_exact(change.before) && is_exact(change.after));
            match rule.is_passed_by(change) {
                true if is_sure => breaches.push(*breach),
                _ if undecided::is_undecided(rule, change) => undecided.push(*breach),
                true => excused.push(*breach),
                false => {}
            }
        }
        undecided.sort_by(|a, b| undecided::time_ns(b).total_cmp(&undecided::time_ns(a)));
        if breaches.is_empty() {
            // Lost records lower a total, so they hide a rise of the second or a fall from the first.
            let is_total = self.metrics[metric].additive && !self.is_per_step;
            self.require_records(rule, |side| !is_total || side == usize::from(rule.is_upper()))?;
        }
        let unchecked =
            self.pairs.iter().filter(|pair| pair.why_unmeasured(metric).is_some()).count();
        Ok(Verdict {
            rule: rule.clone(),
            unit: self.metrics[metric].unit.clone(),
            doubt: self.doubt(rule, &undecided).filter(|_| breaches.is_empty()),
            breaches,
            excused,
            undecided,
            checked: changes.len(),
            unchecked,
        })
    }

    fn find_metric(&self, rule: &Rule) -> Result<usize, RuleError> {
        let names = || self.metrics.iter().map(|metric| metric.name.as_str());
        let Some(metric) = names().position(|name| rule.names(name)) else {
            let asked: String = rule.metric().to_lowercase().chars().take(200).collect();
            let likeness = |name: &str| strsim::jaro_winkler(&asked, &name.to_lowercase());
            let mut near: Vec<_> = names().collect();
            near.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
            near.truncate(NEAR_NAMES);
            let near = near.join(", ");
            return Err(
                rule.error(format!("names a metric that no row has; the nearest are {near}"))
            );
        };
        if rule.is_ambiguous_for(&self.metrics[metric].unit) {
            return Err(
                rule.error("could mean a level or a change; write a change as '>+5%'".into())
            );
        }
        if rule.has_unit() && self.metrics[metric].unit != "ns" {
            return Err(
                rule.error("gives a time, but its metric is none; write a plain number".into())
            );
        }
        Ok(metric)
    }

    fn require_measurements(&self, metric: usize) -> Result<(), String> {
        for (side, which) in SIDES.into_iter().enumerate() {
            if self.pairs.iter().all(|pair| pair.amounts(metric)[side].is_none()) {
                let why = self.pairs.iter().find_map(|pair| pair.why_unmeasured(metric));
                let why = why.unwrap_or("it holds no work that could have it");
                return Err(format!(
                    "cannot be checked: no row of the {which} file has the metric: {why}"
                ));
            }
        }
        let one_sided = self.pairs.iter().filter(|pair| pair.is_matched());
        let one_sided = one_sided.filter(|it| it.amounts(metric).iter().flatten().count() == 1);
        let whole_ns = self.total(0).map_or(0.0, |time| time.before.value.max(time.after.value));
        let mut gap_ns = 0.0;
        for pair in one_sided {
            let [before, after] = pair.amounts(metric);
            gap_ns += self.longer_time_ns(pair).unwrap_or(f64::INFINITY);
            // Whether a name's few calls could be timed is chance, however exactly they then were.
            let is_time = metric == 0 && !self.of_binaries;
            let is_exact =
                !is_time && before.or(after).is_some_and(|it| it.quality == Quality::Exact);
            if is_exact || gap_ns > TOLERATED_GAP * whole_ns {
                let name: String = pair.name.chars().take(200).collect();
                let (which, why) =
                    (SIDES[usize::from(before.is_some())], pair.why_unmeasured(metric));
                let why = why.unwrap_or_default();
                return Err(format!(
                    "cannot be checked: the {which} file lacks the metric for {name}: {why}"
                ));
            }
        }
        Ok(())
    }

    /// A name's time on the side where it is longer. A side that timed no call gets the other's mean.
    fn longer_time_ns(&self, pair: &Pair) -> Option<f64> {
        match pair.amounts(0).map(|it| it.map(|it| it.value)) {
            [Some(before), Some(after)] => Some(before.max(after)),
            _ if self.of_binaries => None,
            [before, after] => {
                let calls = pair.amounts(self.metrics.len() - 1);
                let [timed, untimed] = if before.is_some() { calls } else { [calls[1], calls[0]] };
                Some(before.or(after)? * (untimed?.value / timed?.value).max(1.0))
            }
        }
    }

    /// Fails if a side that could hide a breach has lost records.
    pub(super) fn require_records(
        &self,
        rule: &Rule,
        could_hide: impl Fn(usize) -> bool,
    ) -> Result<(), RuleError> {
        match (0..2).filter(|&side| could_hide(side)).find_map(|it| Some((it, self.losses[it]?))) {
            None => Ok(()),
            Some((side, loss)) => Err(rule.error(format!(
                "cannot pass, since the {} profile is incomplete: {loss}; `gputally report` says more",
                SIDES[side]
            ))),
        }
    }
}
