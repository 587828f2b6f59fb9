//! What was learnt about a row, and how that is written to a spool.

use gputally_core::{Plan, Quality, ZeroDivision};
use gputally_spool::{Estimate, Metric, MetricId, Reason, Record, Value, Variant, WorkId};

use crate::RowKey;
use crate::kinds::{Kind, Kinds, distinct_groups};

/// Stands for an interval without a bound, which a profile could not store.
const MAX_UNCERTAINTY: f64 = 1e6;

/// One row's raw metrics.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// The row.
    pub row: RowKey,
    /// Each metric's mean for one call, and how it is known. NaN if it is not.
    pub values: Vec<(f64, Quality)>,
    /// Half the width of each one's 90% interval, in its own unit. Empty if they have none.
    pub errors: Vec<f64>,
    /// Why those that are NaN are so.
    pub reason: Reason,
    /// What a reader should know about the others.
    pub remark: Option<String>,
    /// Why those that are not exact are not, if `remark` does not say.
    pub doubt: Option<String>,
    /// How many launches were measured.
    pub launches: u64,
    /// The row's kinds of work, if they differ greatly.
    pub parts: Vec<Part>,
}

/// Some of a row's launches.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Their share of its calls.
    pub share: f64,
    /// Their mean time.
    pub time_ns: f64,
    /// Their metrics.
    pub values: Vec<(f64, Quality)>,
}

impl Outcome {
    pub(crate) fn unavailable(row: RowKey, metrics: usize, reason: impl Into<Reason>) -> Self {
        let values = vec![(f64::NAN, Quality::Exact); metrics];
        Self {
            row,
            values,
            errors: Vec::new(),
            reason: reason.into(),
            remark: None,
            doubt: None,
            launches: 0,
            parts: Vec::new(),
        }
    }
}

impl<T> Kinds<T> {
    /// The row's parts, if `values` has some for each.
    pub(crate) fn parts(
        &self,
        values: impl Fn(&Kind<T>) -> Option<Vec<(f64, Quality)>>,
    ) -> Vec<Part> {
        let part = |mut group: Vec<&Kind<T>>| {
            let calls = group.iter().map(|kind| kind.calls).sum::<u64>() as f64;
            let total_ns: f64 = group.iter().map(|kind| kind.total_ns()).sum();
            group.sort_by_key(|kind| std::cmp::Reverse(kind.calls));
            let values = group.into_iter().find_map(&values)?;
            Some(Part { share: calls / self.calls() as f64, time_ns: total_ns / calls, values })
        };
        distinct_groups(&self.0, |kind| (kind.calls as f64, kind.time_ns))
            .into_iter()
            .map(part)
            .collect::<Option<_>>()
            .unwrap_or_default()
    }
}

/// The counters that are computed from the raw metrics, as columns of a profile.
pub struct Columns {
    plan: Plan,
    columns: Vec<(String, usize)>,
    first_id: u32,
}

impl Columns {
    /// Each column is a name and a place in the plan. Their ids count up from `first_id`.
    pub fn new(plan: Plan, columns: Vec<(String, usize)>, first_id: u32) -> Self {
        Self { plan, columns, first_id }
    }

    /// Their names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    /// The records that declare them.
    pub fn declarations(&self) -> impl Iterator<Item = Record> {
        self.ids().zip(&self.columns).map(|(id, (name, position))| {
            let counter = &self.plan.counters()[*position];
            Record::Metric(Box::new(Metric::of(id, name, counter)))
        })
    }

    /// Each column's id and value, from a value for each raw metric. NaN stands for unknown.
    pub fn numbers(&self, raw: &[f64]) -> impl Iterator<Item = (MetricId, f64)> + use<'_> {
        let numbers = self.plan.evaluate(raw, ZeroDivision::Unavailable);
        self.ids().zip(self.columns.iter().map(move |(_, position)| numbers[*position]))
    }

    /// The records of a row's outcome.
    pub fn records(&self, work: WorkId, outcome: &Outcome) -> Vec<Record> {
        let estimate = |((metric, value), error): ((MetricId, Value), Option<f64>)| {
            let doubt = outcome.doubt.as_ref().filter(|_| value.quality() != Some(Quality::Exact));
            let remark =
                outcome.remark.as_ref().or(doubt).filter(|_| value.number().is_some()).cloned();
            let relative = |(error, number): (f64, f64)| {
                if error == 0.0 { 0.0 } else { (error / number.abs()).min(MAX_UNCERTAINTY) }
            };
            let is_estimate = value.quality() > Some(Quality::Exact);
            let uncertainty = error.zip(value.number()).filter(|_| is_estimate).map(relative);
            Record::Estimate(Estimate {
                work,
                metric,
                value,
                launches: outcome.launches,
                uncertainty,
                remark,
            })
        };
        let variant = |(index, part): (u32, &Part)| {
            let (share, time_ns) = (part.share, part.time_ns);
            let values = self.values(&part.values, outcome);
            Record::Variant(Box::new(Variant { work, index, share, time_ns, values }))
        };
        let estimates = self
            .values(&outcome.values, outcome)
            .into_iter()
            .zip(self.errors(outcome))
            .map(estimate);
        estimates.chain((0..).zip(&outcome.parts).map(variant)).collect()
    }

    /// Half of each column's interval: how far it moves as each raw metric goes to an end of its own.
    fn errors(&self, outcome: &Outcome) -> Vec<Option<f64>> {
        let raw: Vec<_> = outcome.values.iter().map(|(number, _)| *number).collect();
        let numbers = |raw: &[f64]| self.numbers(raw).map(|(_, number)| number).collect::<Vec<_>>();
        let (usual, mut errors) = (numbers(&raw), vec![0.0_f64; self.columns.len()]);
        for (slot, error) in outcome.errors.iter().enumerate().filter(|(_, error)| **error > 0.0) {
            let [low, high] = [-error, *error].map(|change| {
                let mut moved = raw.clone();
                moved[slot] = (moved[slot] + change).max(0.0);
                numbers(&moved)
            });
            // A divisor that may be 0 leaves the quotient without a bound.
            let change = |moved: f64, usual: f64| {
                if moved.is_nan() { f64::INFINITY } else { (moved - usual).abs() }
            };
            for (column, sum) in errors.iter_mut().enumerate() {
                *sum = sum.hypot(
                    change(low[column], usual[column]).max(change(high[column], usual[column])),
                );
            }
        }
        errors.into_iter().map(|error| (!outcome.errors.is_empty()).then_some(error)).collect()
    }

    fn ids(&self) -> impl Iterator<Item = MetricId> + use<> {
        (self.first_id..).map(MetricId)
    }

    fn values(&self, raw: &[(f64, Quality)], outcome: &Outcome) -> Vec<(MetricId, Value)> {
        let numbers: Vec<_> = raw.iter().map(|(number, _)| *number).collect();
        let value = |((id, number), (_, position)): ((MetricId, f64), &(String, usize))| {
            let before = |pass| self.plan.passes()[..pass].iter().map(|it| it.events().len());
            let input = |(pass, place): (usize, usize)| raw[before(pass).sum::<usize>() + place];
            let inputs = self.plan.locations(*position).into_iter().map(input);
            let (known, quality) = inputs.fold((true, Quality::Exact), |(known, worst), input| {
                (known && !input.0.is_nan(), worst.max(input.1))
            });
            match (known, number.is_finite()) {
                (true, true) => (id, Value::Measured(number, quality)),
                (true, false) => (id, Value::unavailable(Reason::DividesByZero)),
                (false, _) => (id, Value::Unavailable(outcome.reason.clone())),
            }
        };
        self.numbers(&numbers).zip(&self.columns).map(value).collect()
    }
}
