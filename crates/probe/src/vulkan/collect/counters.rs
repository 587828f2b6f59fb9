//! The metrics of a run on one device: counts for each launch, and formulas over a row's means.

use gputally_core::{Plan, Quality, Raw, ZeroDivision};
use gputally_spool::{Estimate, MetricId, WorkId};

use super::results::{self, COLUMNS, Counts, TIME};
use crate::vulkan::record::{Kind, Missing};

#[derive(Default)]
pub struct Counters {
    /// The metric that each column is reported as.
    pub direct: [Option<MetricId>; COLUMNS],
    pub pixels: Option<MetricId>,
    pub formulas: Vec<Formula>,
}

pub struct Formula {
    pub metric: MetricId,
    pub plan: Plan,
    /// The column of each of the plan's inputs.
    pub columns: Vec<usize>,
}

impl Counters {
    pub fn needs(&self, kind: Kind) -> bool {
        let read = |column| self.formulas.iter().any(|formula| formula.columns.contains(&column));
        results::columns(kind).any(|column| self.direct[column].is_some() || read(column))
    }

    pub fn metric(&self, column: usize) -> Option<MetricId> {
        self.direct[column]
    }

    pub fn of_launch(&self, counts: &Counts, pixels: Option<u64>) -> Vec<(MetricId, u64)> {
        let mut values = Vec::with_capacity(COLUMNS);
        values.extend(self.direct.iter().zip(counts).filter_map(|(id, count)| id.zip(count.ok())));
        values.extend(self.pixels.zip(pixels));
        values
    }

    pub fn estimates(&self, work: WorkId, means: &Means) -> impl Iterator<Item = Estimate> {
        self.formulas.iter().map(move |Formula { metric, plan, columns }| {
            let inputs: Vec<_> = columns.iter().map(|&column| means.mean(column)).collect();
            let shared = means.overlapped && columns.contains(&TIME);
            let quality = match (means.is_partial, shared) {
                (true, _) => Quality::Sampled,
                (false, true) => Quality::Shared,
                (false, false) => Quality::Exact,
            };
            let value = means_of(plan, &inputs).swap_remove(0).into_value(quality);
            let launches = columns.iter().map(|&column| means.total(column).1).min().unwrap_or(1);
            Estimate {
                work,
                metric: *metric,
                value: value.into(),
                launches,
                uncertainty: None,
                remark: None,
            }
        })
    }
}

/// Each counter's value from the means of its inputs. It is not rounded, as one call's would be.
pub fn means_of(plan: &Plan, inputs: &[Raw]) -> Vec<Raw> {
    let numbers: Vec<_> = inputs.iter().map(Raw::to_f64).collect();
    let unrounded = plan.evaluate(&numbers, ZeroDivision::Unavailable);
    let values = plan.compute(inputs, ZeroDivision::Unavailable).into_iter().zip(unrounded);
    values
        .map(|(value, mean)| if let Raw::Missing(_) = value { value } else { Raw::Real(mean) })
        .collect()
}

/// A row's counts, over the calls that have each.
#[derive(Default)]
pub struct Means {
    totals: [(f64, u64); COLUMNS],
    missing: [Option<Missing>; COLUMNS],
    overlapped: bool,
    /// Whether some calls were only counted.
    is_partial: bool,
}

impl Means {
    pub fn add(&mut self, counts: &Counts, overlapped: bool) {
        self.overlapped |= overlapped;
        self.is_partial |= counts[TIME] == Err(Missing::Untimed);
        for (((sum, calls), missing), count) in
            self.totals.iter_mut().zip(&mut self.missing).zip(counts)
        {
            match count {
                Ok(count) => (*sum, *calls) = (*sum + *count as f64, *calls + 1),
                Err(why) => *missing = Some(*why),
            }
        }
    }

    /// A column's sum, and the calls that are in it.
    fn total(&self, column: usize) -> (f64, u64) {
        self.totals[column]
    }

    fn mean(&self, column: usize) -> Raw {
        match self.totals[column] {
            (_, 0) => {
                let reason = self.missing[column].and_then(Missing::reason);
                Raw::Missing(reason.unwrap_or("this kind of work lacks one of its inputs").into())
            }
            (sum, calls) => Raw::Real(sum / calls as f64),
        }
    }
}
