//! A rule such as `time_ns>+5%`: a metric, a direction, and how far it may move.

use std::fmt;
use std::str::FromStr;

use super::{Change, Statistic};
use crate::typed_time::split_unit;

/// A limit on the change of one metric, or on the time of a step.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    text: String,
    metric: String,
    statistic: Option<Statistic>,
    is_upper: bool,
    includes_limit: bool,
    /// The change, or the level, at which it trips.
    limit: f64,
    is_percent: bool,
    has_unit: bool,
    has_sign: bool,
}

/// Why a rule cannot be read or applied.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the rule '{rule}' {problem}")]
pub struct RuleError {
    rule: String,
    problem: String,
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let refuse = |problem: &str| RuleError { rule: text.into(), problem: problem.into() };
        let packed: String = text.split_whitespace().collect();
        let Some(at) = packed.find(['<', '>']).filter(|&at| at > 0) else {
            return Err(refuse(
                "needs a metric, then > or <, then a change, as in 'time_ns>+5%'; quote it, or \
                 the shell takes the > for itself",
            ));
        };
        let (is_upper, limit) = (packed[at..].starts_with('>'), &packed[at + 1..]);
        let (includes_limit, limit) =
            limit.strip_prefix('=').map_or((false, limit), |it| (true, it));
        let (is_percent, limit) = limit.strip_suffix('%').map_or((false, limit), |it| (true, it));
        let has_sign = limit.starts_with(['+', '-']);
        let Some((limit, unit_ns)) = split_unit(limit).filter(|it| !is_percent || it.1.is_none())
        else {
            return Err(refuse(
                "needs one plain number, with a decimal point and no unit but % or a time's, as in \
                 'time_ns>+2.5%' or 'time_ns>+1ms'; give each rule its own --fail-if",
            ));
        };
        // A counter's name may have spaces, and is then quoted in a catalog file.
        let metric = text.split(['<', '>']).next().unwrap_or_default().trim().trim_matches('"');
        let of_steps = packed[..at].to_lowercase().strip_prefix("step.").map(Statistic::named);
        let statistic = of_steps.map(|it| {
            it.ok_or_else(|| refuse("needs step.median, step.mean, step.max, or one like step.p99"))
        });
        let statistic = statistic.transpose()?;
        if statistic.is_some() && !is_percent && unit_ns.is_none() && limit != 0.0 {
            return Err(refuse("needs a unit, as in 'step.median>16ms' or 'step.p99>+10%'"));
        }
        let is_on_level = statistic.is_some() && unit_ns.is_some();
        if !(has_sign || is_on_level || limit == 0.0 || is_upper && is_percent) {
            return Err(refuse(
                "limits a change, so it needs a sign: '>+5%' is a rise, '<-5%' a fall",
            ));
        }
        Ok(Self {
            text: format!("{metric}{}", &packed[at..]),
            metric: metric.into(),
            statistic,
            is_upper,
            includes_limit,
            limit: limit * unit_ns.unwrap_or(1.0),
            is_percent,
            has_unit: unit_ns.is_some(),
            has_sign,
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl Rule {
    /// The metric's name, as it was typed.
    pub fn metric(&self) -> &str {
        &self.metric
    }

    /// The figure of the steps' times that it is on, if it is on one.
    pub fn statistic(&self) -> Option<Statistic> {
        self.statistic
    }

    /// Whether it limits the second run's value itself, and not its change.
    pub fn is_on_level(&self) -> bool {
        self.has_unit && !self.has_sign && self.statistic.is_some()
    }

    pub(super) fn has_unit(&self) -> bool {
        self.has_unit
    }

    /// Whether it is on the metric of this name, whatever the spaces and the letter case.
    pub(super) fn names(&self, metric: &str) -> bool {
        let packed = |name: &str| String::from_iter(name.split_whitespace()).to_lowercase();
        packed(metric) == packed(&self.metric)
    }

    /// Whether it trips above its limit, and not below.
    pub(super) fn is_upper(&self) -> bool {
        self.is_upper
    }

    /// Whether the measured change is past the limit, be it noise or not.
    pub(super) fn is_passed_by(&self, change: &Change) -> bool {
        if self.is_on_level() {
            return match change.after.value - self.limit.round() {
                0.0 => self.includes_limit,
                excess => (excess > 0.0) == self.is_upper,
            };
        }
        let scale = self.scale(change);
        let excess = change.difference() - self.limit * scale;
        // From nothing to nothing is no change, though any percentage of nothing is nothing too.
        let is_at_limit = excess.abs() <= change.rounding() && (scale > 0.0 || self.limit == 0.0);
        match is_at_limit {
            true => self.includes_limit,
            false if change.difference() == 0.0 => (self.limit < 0.0) == self.is_upper,
            false => (excess > 0.0) == self.is_upper,
        }
    }

    /// The difference at which it trips, positive in the direction that it guards against.
    pub(super) fn allowance(&self, change: &Change) -> f64 {
        self.limit * self.scale(change) * if self.is_upper { 1.0 } else { -1.0 }
    }

    fn scale(&self, change: &Change) -> f64 {
        if self.is_percent { change.before.value.abs() / 100.0 } else { 1.0 }
    }

    /// Whether it could be read as a limit on a percentage's level.
    pub(super) fn is_ambiguous_for(&self, unit: &str) -> bool {
        !self.has_sign && self.limit != 0.0 && matches!(unit, "percent" | "fraction")
    }

    pub(super) fn error(&self, problem: String) -> RuleError {
        RuleError { rule: self.text.clone(), problem }
    }
}
