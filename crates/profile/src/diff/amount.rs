//! A number with the band in which a repeat of the same run would fall.

use std::sync::Arc;

use crate::Quality;

/// Sums of the same counts in another order differ by less than this share.
const ROUNDING: f64 = 1e-13;

/// What is known of one metric of one name, on one side.
#[derive(Clone, Debug, PartialEq)]
pub enum Known {
    /// Its total, or for a metric that does not add up, its mean by time.
    Amount(Amount),
    /// Work of this kind cannot have the metric.
    Inapplicable,
    /// It was not measured, for this reason.
    Unavailable(Arc<str>),
}

impl Known {
    /// The number, if there is one.
    pub fn amount(&self) -> Option<Amount> {
        match self {
            Self::Amount(amount) => Some(*amount),
            _ => None,
        }
    }

    pub(super) fn change(&mut self, change: impl FnOnce(Amount) -> Amount) {
        if let Self::Amount(amount) = self {
            *amount = change(*amount);
        }
    }
}

/// A number and its noise. The band leaves outliers out, so the number may lie beyond it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Amount {
    /// What was measured.
    pub value: f64,
    /// The least that a repeat would usually give.
    pub low: f64,
    /// The most.
    pub high: f64,
    /// How it is known.
    pub quality: Quality,
    /// What is owed to calls that were not timed.
    pub untimed: Untimed,
}

/// How much less is known of a time because only some calls were timed. All 0 for any other number.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Untimed {
    /// This side's part of the standard error of the change.
    pub error: f64,
    /// How far the band would reach on either side if all had been timed.
    pub least_band: f64,
}

impl Amount {
    pub(super) fn exact(value: f64) -> Self {
        Self {
            value,
            low: value,
            high: value,
            quality: Quality::Exact,
            untimed: Untimed::default(),
        }
    }

    /// A noise common to a run, such as its clocks, does not average out, so the bands add.
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            low: self.low + other.low,
            high: self.high + other.high,
            quality: self.quality.max(other.quality),
            untimed: Untimed {
                error: self.untimed.error.hypot(other.untimed.error),
                least_band: self.untimed.least_band + other.untimed.least_band,
            },
        }
    }

    pub(super) fn times(self, factor: f64) -> Self {
        let [value, low, high] = [self.value, self.low, self.high].map(|number| number * factor);
        let Untimed { error, least_band } = self.untimed;
        let untimed = Untimed { error: error * factor, least_band: least_band * factor };
        Self { value, low, high, untimed, ..self }
    }

    /// The total of so many calls, whose number may have a band too.
    pub(super) fn for_each_of(self, calls: Self) -> Self {
        let total = self.times(calls.value).widened(calls.spread(), 0.0);
        Self { quality: self.quality.max(calls.quality), ..total }
    }

    pub(super) fn without_band(self) -> Self {
        Self { low: self.value, high: self.value, ..self }
    }

    /// The share by which the farther end of the band differs from the number.
    pub(super) fn spread(self) -> f64 {
        const WIDEST: f64 = 1e6;
        let spread = (self.high / self.value).max(self.value / self.low) - 1.0;
        if self.value > 0.0 { spread.clamp(0.0, WIDEST) } else { 0.0 }
    }

    /// With each end of the band moved out by a share of itself, and by an amount.
    pub(super) fn widened(self, share: f64, amount: f64) -> Self {
        let low = self.low - self.low.abs() * share / (1.0 + share) - amount;
        let high = self.high + self.high.abs() * share + amount;
        Self { low: if self.low < 0.0 { low } else { low.max(0.0) }, high, ..self }
    }
}

/// One metric of one name, before and after.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    /// The first side.
    pub before: Amount,
    /// The second side.
    pub after: Amount,
}

impl Change {
    /// After less before.
    pub fn difference(&self) -> f64 {
        let difference = self.after.value - self.before.value;
        if difference.abs() <= self.rounding() { 0.0 } else { difference }
    }

    /// The difference as a percentage of before; infinite for a rise from nothing.
    pub fn percent(&self) -> f64 {
        match self.difference() {
            0.0 => 0.0,
            difference => 100.0 * difference / self.before.value.abs(),
        }
    }

    /// Whether the number moved, and its whole band with it.
    pub fn is_real(&self) -> bool {
        let Self { before, after } = self;
        (self.difference() > 0.0 && after.low > before.high)
            || (self.difference() < 0.0 && after.high < before.low)
    }

    pub(super) fn rounding(&self) -> f64 {
        ROUNDING * self.before.value.abs().max(self.after.value.abs())
    }
}
