//! A rule on time that the timed calls cannot decide. Such a rule does not pass.

use super::time_noise::STANDARD_ERRORS;
use super::{Breach, Change, Comparison, Rule, RuleError};

/// A change lies within this many standard errors of its estimate in 39 cases of 40.
const LIKELY_ERRORS: f64 = 2.0;
/// The share of the GPU's time from which one undecided name is an error, and all of them together.
/// Real programs have many short kernels, of which a few are always in doubt.
const TOLERATED_SHARES: (f64, f64) = (0.05, 0.25);

/// Whether untimed calls could hide a change that would surely trip if all were timed: one of twice
/// the limit, and of twice the noise that is left then.
pub(super) fn is_undecided(rule: &Rule, change: &Change) -> bool {
    let [before, after] = [change.before, change.after].map(|it| it.untimed);
    let (error, allowance) = (before.error.hypot(after.error), rule.allowance(change));
    let least_bands = before.least_band + after.least_band;
    let sure = (allowance + allowance.abs()).max(2.0 * least_bands);
    let worse = if rule.is_upper() { change.difference() } else { -change.difference() };
    // The clocks may hide a part of it too.
    error > 0.0 && worse + LIKELY_ERRORS * error.hypot(least_bands / STANDARD_ERRORS) >= sure
}

pub(super) fn time_ns(breach: &Breach) -> f64 {
    breach.change.before.value.max(breach.change.after.value)
}

impl Comparison {
    /// The error, if the undecided names matter. The longest comes first.
    pub(super) fn doubt(&self, rule: &Rule, undecided: &[Breach]) -> Option<RuleError> {
        let whole_ns = self.total(0).map(|it| it.before.value.max(it.after.value))?;
        let longest = time_ns(undecided.first()?) / whole_ns;
        let all = undecided.iter().map(time_ns).sum::<f64>() / whole_ns;
        (longest >= TOLERATED_SHARES.0 || all >= TOLERATED_SHARES.1).then(|| {
            rule.error(format!(
                "cannot be decided: too few calls were timed of work that takes {:.0}% of the GPU's \
                 time; profile both runs with --trace-all, let them run longer, or widen the limit",
                (100.0 * all).min(100.0)
            ))
        })
    }
}
