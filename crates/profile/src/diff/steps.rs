//! The steps of two runs: totals for one step, and rules on a step's time.

use super::time_noise::{CPU_MARGIN, GPU_MARGIN};
use super::{Amount, Breach, Change, Comparison, Rule, RuleError, SIDES, Subject, Verdict, noise};
use crate::steps::{Steps, quantile};
use crate::{Error, Part, Profile, Quality};

/// What the host's part of a step differs by between runs, on each side.
const HOST_SHARE: f64 = 0.05;
/// On a CPU driver, any step may lose a few of the scheduler's turns.
const CPU_TAIL_NS: f64 = 5e6;
const BLOCKS: usize = 9;

/// One run's steps.
#[derive(Clone, Debug)]
pub struct RunSteps {
    /// The steps.
    pub steps: Steps,
    is_on_cpu: bool,
}

/// A figure of the steps' times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// Their mean.
    Mean,
    /// The time that this share of them, from 0 to 1, do not exceed.
    Quantile(f64),
}

impl Statistic {
    /// From what follows `step.` in a rule.
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "mean" => Some(Self::Mean),
            "median" => Some(Self::Quantile(0.5)),
            "max" => Some(Self::Quantile(1.0)),
            _ => {
                let percent: f64 = name.strip_prefix('p')?.parse().ok()?;
                (0.0..=100.0).contains(&percent).then_some(Self::Quantile(percent / 100.0))
            }
        }
    }
}

impl RunSteps {
    pub(super) fn of(profile: &Profile) -> Result<Option<Self>, Error> {
        let summary = profile.summary();
        let is_on_cpu =
            summary.rows.iter().any(|it| noise::is_software(&summary.devices[it.device]));
        Ok(profile.steps()?.map(|steps| Self { steps: steps.clone(), is_on_cpu }))
    }

    fn amount(&self, statistic: Statistic) -> Amount {
        let (steps, count) = (&self.steps, self.steps.times_ns.len() as f64);
        let at = |share: f64| steps.quantile_ns(share) as f64;
        let (value, low, high) = match statistic {
            // One accident is noise, as it is for a kernel.
            Statistic::Mean => {
                let accident_ns = (at(1.0) - steps.mean_ns) / count;
                (steps.mean_ns, steps.mean_ns - accident_ns, steps.mean_ns)
            }
            // The number of steps beyond a quantile varies as any count does.
            Statistic::Quantile(share) => {
                let error = (share * (1.0 - share) / count).sqrt();
                (at(share), at(share - error), at(share + error))
            }
        };
        let quality = if steps.is_estimate { Quality::Sampled } else { Quality::Exact };
        let amount = Amount { low, high, quality, ..Amount::exact(value) };
        if self.is_on_cpu {
            let low = low * self.calmest_share();
            let tail_ns = if value > 1.5 * at(0.5) { CPU_TAIL_NS } else { CPU_MARGIN.1 };
            return Amount { low, ..amount }.widened(CPU_MARGIN.0, tail_ns);
        }
        let of_host = (1.0 - steps.gpu_ns / steps.mean_ns).clamp(0.0, 1.0);
        amount.widened(GPU_MARGIN.0 + of_host * (HOST_SHARE - GPU_MARGIN.0), 0.0)
    }

    /// The median of the fastest stretch of steps, over that of all. Load only ever adds time.
    fn calmest_share(&self) -> f64 {
        let times = &self.steps.times_ns;
        let blocks = times.chunks(times.len().div_ceil(BLOCKS));
        let calmest_ns =
            blocks.filter_map(|block| quantile(block.to_vec(), 0.5)).min().unwrap_or(0);
        (calmest_ns as f64 / self.steps.quantile_ns(0.5).max(1) as f64).min(1.0)
    }
}

impl Comparison {
    /// A figure of the steps on each side, if both runs have steps.
    pub fn step_change(&self, statistic: Statistic) -> Option<Change> {
        let [before, after] = self.steps.each_ref().map(|it| Some(it.as_ref()?.amount(statistic)));
        Some(Change { before: before?, after: after? })
    }

    /// Of profiles that were cut to their steps, turns each total into that of one step.
    pub(super) fn divide_by_steps(&mut self, profiles: [&Profile; 2]) {
        let are_cut = profiles.iter().all(|it| matches!(it.part(), Part::StepsBetween(..)));
        let [Some(before), Some(after)] = &self.steps else { return };
        self.is_per_step = are_cut;
        let counts = [before, after].map(|it| it.steps.extent.steps as f64);
        let calls = self.metrics.len() - 1;
        for pair in self.pairs.iter_mut().filter(|_| are_cut) {
            for (values, steps) in [&mut pair.before, &mut pair.after].into_iter().zip(counts) {
                let Some(values) = values else { continue };
                // Work that is not in every step may just fall in or out, as may another process's.
                let calls = values[calls].amount().map_or(0.0, |it| it.value);
                let edge = if calls % steps == 0.0 { 0.0 } else { 1.0 / calls.min(steps) };
                for (value, _) in values.iter_mut().zip(&self.metrics).filter(|it| it.1.additive) {
                    value.change(|total| total.times(1.0 / steps).widened(edge, 0.0));
                }
            }
        }
        super::sort(&mut self.pairs);
    }

    pub(super) fn judge_steps(&self, rule: &Rule, of: Statistic) -> Result<Verdict, RuleError> {
        let amount = |side: usize| {
            let steps = self.steps[side].as_ref().ok_or_else(|| {
                let which = SIDES[side];
                rule.error(format!("cannot be checked: no steps were found in the {which} file"))
            });
            steps.map(|steps| steps.amount(of))
        };
        let after = amount(1)?;
        let before = if rule.is_on_level() { amount(0).unwrap_or(after) } else { amount(0)? };
        let change = Change { before, after };
        let breach =
            rule.is_passed_by(&change).then_some(Breach { subject: Subject::Steps, change });
        let (breaches, excused): (Vec<_>, _) =
            breach.into_iter().partition(|_| rule.is_on_level() || change.is_real());
        if breaches.is_empty() {
            self.require_records(rule, |side| side == 1 || !rule.is_on_level())?;
        }
        let checked =
            self.steps[1].as_ref().map_or(0, |it| it.steps.extent.steps - it.steps.set_aside);
        Ok(Verdict {
            rule: rule.clone(),
            unit: "ns".into(),
            breaches,
            excused,
            undecided: Vec::new(),
            doubt: None,
            checked,
            unchecked: 0,
        })
    }
}
