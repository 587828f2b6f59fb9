//! Joins the passes of each kind, checks that they saw the same work, and makes the row's values.

use std::sync::Arc;

use gputally_core::Quality;
use gputally_spool::Reason;
use serde::{Deserialize, Serialize};

use super::Meter;
use super::row::{ExactRow, State};
use crate::kinds::Kind;
use crate::{Outcome, RowKey};

/// Passes whose instructions differ by more than this did other work, and are not joined.
const UNLIKE_INSTRUCTIONS: f64 = 0.25;
/// Smaller differences than these in instructions and time are not worth a remark.
const NOTABLE_INSTRUCTIONS: f64 = 0.02;
const NOTABLE_TIME: f64 = 0.15;

/// A ratio that is up to this much over its bound is taken to be at it.
const NEAR_BOUND: f64 = 1.1;

const AT_BOUND: &str = "its terms were counted in different launches, and gave a little more than \
    is possible";
const PAST_BOUND: &str = "its terms were counted in different launches, which differed so much \
    that they give an impossible value";
const VOID: &str = "the kernel makes no accesses of the kind that it describes";
const NOT_TOLD_APART: &str = "its launches do different work, and cannot be told apart while \
    sass metrics slow them; leave those out";

/// How one raw metric behaves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// Calls add up.
    pub additive: bool,
    /// It gives a number before all passes are in, and that number is wrong: it is a maximum.
    pub needs_every_pass: bool,
    /// It counts instructions, by which passes are checked.
    pub is_check: bool,
    /// It is counted by instructions that are added to the kernel, which then takes far longer.
    pub slows_kernels: bool,
    /// What measuring adds to it.
    pub overhead: f64,
    /// The most that it can be, as a hit rate has.
    pub bound: Option<f64>,
    /// It is a ratio that can be 0 only where there was nothing to divide by.
    pub is_void_at_zero: bool,
}

impl Metric {
    fn is_past_bound(&self, value: f64) -> bool {
        self.bound.is_some_and(|bound| value > bound * (1.0 + 1e-9))
    }

    fn is_void(&self, value: f64) -> bool {
        self.is_void_at_zero && value == 0.0
    }

    fn within_bound(&self, (value, quality): (f64, Quality)) -> (f64, Quality) {
        match self.bound.filter(|_| self.is_past_bound(value)) {
            Some(bound) if value <= NEAR_BOUND * bound => (bound, Quality::Sampled),
            Some(_) => (f64::NAN, quality),
            None if self.is_void(value) => (f64::NAN, quality),
            None => (value, quality),
        }
    }
}

/// The least and the greatest of some numbers.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Spread(Option<(f64, f64)>);

impl Spread {
    fn add(&mut self, value: f64) {
        self.0 =
            Some(self.0.map_or((value, value), |(low, high)| (low.min(value), high.max(value))));
    }

    /// Their difference less some slack, as a share of the greater.
    fn share(self, slack: f64) -> f64 {
        self.0.map_or(0.0, |(low, high)| (high - low - slack).max(0.0) / high.max(1.0))
    }
}

/// The passes of one kind that have been joined.
#[derive(Serialize, Deserialize)]
pub(super) struct Joined<C> {
    counts: Option<C>,
    passes: Vec<usize>,
    launches: u64,
    values: Vec<f64>,
    /// How many launches `values` were evaluated from.
    evaluated: u64,
    /// The metrics that one pass gave by itself, which no mismatch between passes can spoil.
    from_one_pass: Vec<bool>,
    instructions: Spread,
    time_ns: Spread,
}

impl<C> Default for Joined<C> {
    fn default() -> Self {
        let (passes, values, from_one_pass, instructions, time_ns) = Default::default();
        let (counts, launches, evaluated) = Default::default();
        Self { counts, passes, launches, evaluated, values, from_one_pass, instructions, time_ns }
    }
}

impl<C> Joined<C> {
    pub fn is_complete(&self, passes: usize) -> bool {
        self.passes.len() == passes
    }

    /// Notes what one range gave by itself, and says whether its pass counts the check.
    pub fn check(&mut self, alone: &[f64], metrics: &[Metric]) -> bool {
        let check = metrics.iter().zip(alone).find(|(it, count)| it.is_check && count.is_finite());
        let Some((_, count)) = check else { return false };
        self.instructions.add(*count);
        self.from_one_pass.resize(metrics.len(), false);
        for ((flag, metric), value) in self.from_one_pass.iter_mut().zip(metrics).zip(alone) {
            *flag |= value.is_finite() && !metric.needs_every_pass;
        }
        true
    }

    /// Joins a range of the pass just closed.
    pub fn join<M: Meter<Counts = C>>(
        &mut self,
        (pass, range): (usize, usize),
        duration_ns: f64,
        meter: &M,
    ) -> Result<(), M::Error> {
        meter.join(range, &mut self.counts)?;
        self.time_ns.add(duration_ns);
        self.launches += 1;
        if !self.passes.contains(&pass) {
            self.passes.push(pass);
        }
        Ok(())
    }

    fn evaluate<M: Meter<Counts = C>>(&mut self, meter: &M) {
        if let Some(counts) = self.counts.as_ref().filter(|_| self.evaluated != self.launches) {
            (self.values, self.evaluated) =
                (meter.values(counts).unwrap_or_default(), self.launches);
        }
    }

    fn saw_unlike_work(&self) -> bool {
        self.instructions.share(0.0) > UNLIKE_INSTRUCTIONS
    }

    /// A metric's value, or NaN if it cannot be trusted yet, or at all.
    fn value(&self, index: usize, metric: Metric, passes: usize) -> f64 {
        let premature = metric.needs_every_pass && !self.is_complete(passes);
        let spoilt = self.saw_unlike_work() && !self.from_one_pass[index];
        self.values
            .get(index)
            .map(|value| value - metric.overhead)
            .filter(|_| !premature && !spoilt)
            .unwrap_or(f64::NAN)
    }
}

impl<C> ExactRow<C> {
    /// Brings the kinds' values up to date, and forms the row's ratios from the summed counts of
    /// those that are complete.
    pub fn evaluate<M: Meter<Counts = C>>(&mut self, passes: usize, meter: &M) {
        self.kinds.0.iter_mut().for_each(|kind| kind.known.joined.evaluate(meter));
        let blend = self.kinds.blend(|kind| kind.known.joined.is_complete(passes));
        let part = |(kind, weight): &(usize, f64)| {
            // Counts are whole numbers, so small weights would round them away.
            Some((
                self.kinds.0[*kind].known.joined.counts.as_ref()?,
                (16.0 * weight).round().max(1.0),
            ))
        };
        let parts =
            blend.and_then(|blend| blend.weights.iter().map(part).collect::<Option<Vec<_>>>());
        if let Some(parts) = parts.filter(|parts| parts.len() > 1) {
            self.pooled = meter.values_of_sum(&parts).unwrap_or_default();
        }
    }

    /// Drops the raw counts if the row has all that it needs, and says how many kinds had some.
    pub fn freeze_if_finished<M: Meter<Counts = C>>(&mut self, passes: usize, meter: &M) -> usize {
        if self.frozen || !self.is_covered(passes) && self.excluded.is_none() {
            return 0;
        }
        self.evaluate(passes, meter);
        self.frozen = true;
        self.kinds.0.iter_mut().filter_map(|kind| kind.known.joined.counts.take()).count()
    }

    pub fn outcome(
        &self,
        row: RowKey,
        passes: usize,
        metrics: &[Metric],
        failure: Option<&Arc<str>>,
    ) -> Outcome {
        let slowed = metrics.iter().any(|metric| metric.slows_kernels);
        if slowed && self.excluded.is_none() && self.varies_at_a_site() {
            return Outcome::unavailable(row, metrics.len(), NOT_TOLD_APART);
        }
        let values = (0..metrics.len()).map(|index| self.mean(index, metrics[index], passes));
        let (values, (errors, stretches)): (Vec<_>, (Vec<_>, Vec<_>)) = values.unzip();
        let bounded: Vec<_> =
            metrics.iter().zip(&values).map(|(it, own)| it.within_bound(*own)).collect();
        let past = || (0..metrics.len()).filter(|&it| metrics[it].is_past_bound(values[it].0));
        let is_withheld = past().any(|index| bounded[index].0.is_nan());
        let has_void = metrics.iter().zip(&values).any(|(it, own)| it.is_void(own.0));
        let is_capped = past().any(|index| !bounded[index].0.is_nan());
        let part = |kind: &Kind<State<C>>| {
            let joined = &kind.known.joined;
            let quality = if joined.saw_unlike_work() { Quality::Sampled } else { Quality::Exact };
            let value = |(index, metric): (usize, &Metric)| {
                metric.within_bound((joined.value(index, *metric, passes), quality))
            };
            joined.is_complete(passes).then(|| metrics.iter().enumerate().map(value).collect())
        };
        Outcome {
            row,
            values: bounded,
            errors,
            reason: match () {
                _ if is_withheld => PAST_BOUND.into(),
                _ if has_void && values.iter().all(|it| !it.0.is_nan()) => VOID.into(),
                _ => self.reason(passes, failure),
            },
            remark: self.disagreement(),
            doubt: stretches.into_iter().flatten().next().or(is_capped.then(|| AT_BOUND.into())),
            launches: self.joined().map(|joined| joined.launches).sum(),
            parts: self.kinds.parts(part),
        }
    }

    fn joined(&self) -> impl Iterator<Item = &Joined<C>> {
        self.kinds.0.iter().map(|kind| &kind.known.joined)
    }

    /// One metric over all of the row's calls, half its interval if it is an estimate, and a remark
    /// if it was stretched to cover them.
    fn mean(
        &self,
        index: usize,
        metric: Metric,
        passes: usize,
    ) -> ((f64, Quality), (f64, Option<String>)) {
        let kinds = &self.kinds.0;
        let value = |kind: &Kind<State<C>>| kind.known.joined.value(index, metric, passes);
        let has_it = |kind: &Kind<State<C>>| !value(kind).is_nan();
        let is_complete = |kind: &Kind<State<C>>| kind.known.joined.is_complete(passes);
        let complete = || kinds.iter().filter(|kind| is_complete(kind));
        let pooled = self.pooled.get(index).filter(|_| complete().all(has_it));
        let found = if metric.additive {
            self.kinds.blend(has_it).map(|blend| (blend.mean(|kind| value(&kinds[kind])), blend))
        } else if let Some(pooled) = pooled {
            self.kinds.blend(is_complete).map(|blend| (*pooled, blend))
        } else {
            // Ratios cannot be averaged, so the kind that takes the most time speaks for the row.
            let main = kinds.iter().filter(|kind| has_it(kind));
            let main = main.max_by(|a, b| a.total_ns().total_cmp(&b.total_ns()));
            main.and_then(|main| {
                Some((value(main), self.kinds.blend(|it| std::ptr::eq(it, main))?))
            })
        };
        let Some((mean, blend)) = found else { return ((f64::NAN, Quality::Exact), (0.0, None)) };
        let doubtful = |(kind, _): &(usize, f64)| kinds[*kind].known.joined.saw_unlike_work();
        let is_estimate = blend.is_stretched() || blend.weights.iter().any(doubtful);
        if !is_estimate {
            return ((mean, Quality::Exact), (0.0, None));
        }
        // What was scaled by time may be off by most of itself, and launches that differ by half
        // their difference.
        let differences =
            blend.weights.iter().map(|(kind, _)| kinds[*kind].known.joined.instructions.share(0.0));
        let error = mean.abs() * (0.7 * blend.unlike).hypot(0.5 * differences.fold(0.0, f64::max));
        ((mean, Quality::Sampled), (error, blend.remark()))
    }

    fn disagreement(&self) -> Option<String> {
        let worst =
            |share: &dyn Fn(&Joined<C>) -> f64| self.joined().map(share).fold(0.0, f64::max);
        let instructions = worst(&|joined| joined.instructions.share(0.0));
        let time = worst(&|joined| joined.time_ns.share(1500.0));
        let (what, share) = if instructions > NOTABLE_INSTRUCTIONS {
            ("instructions", instructions)
        } else {
            ("time", Some(time).filter(|time| *time > NOTABLE_TIME)?)
        };
        Some(format!("the launches that were measured differ by {:.0}% in {what}", 100.0 * share))
    }

    fn reason(&self, passes: usize, failure: Option<&Arc<str>>) -> Reason {
        if let Some(reason) = self.excluded.clone().or(self.left_to_sampler(passes)) {
            return reason;
        }
        let taken = self.joined().map(|joined| joined.passes.len()).max().unwrap_or(0);
        if self.joined().any(Joined::saw_unlike_work) {
            "launches that look alike do different work, so their passes were not joined".into()
        } else if taken == passes {
            "CUPTI gave no value for it".into()
        } else if let Some(failure) = failure {
            Arc::clone(failure).into()
        } else {
            let fix = "run for longer, or add --rerun";
            format!("it did not repeat enough: {taken} of {passes} passes were taken; {fix}").into()
        }
    }
}
