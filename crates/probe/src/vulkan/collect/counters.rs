//! The metrics of a run on one device: counts for each launch.

use gputally_core::{Plan, Raw, ZeroDivision};
use gputally_spool::MetricId;

use super::results::{self, COLUMNS, Counts};
use crate::vulkan::record::Kind;

#[derive(Default)]
pub struct Counters {
    /// The metric that each column is reported as.
    pub direct: [Option<MetricId>; COLUMNS],
    pub pixels: Option<MetricId>,
    pub bytes: Option<MetricId>,
}

/// What is known of an execution without a query.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    /// A render pass's area.
    pub pixels: Option<u64>,
    /// What a copy or a fill wrote.
    pub bytes: Option<u64>,
}

impl Counters {
    pub fn needs(&self, kind: Kind) -> bool {
        results::columns(kind).any(|column| self.direct[column].is_some())
    }

    pub fn metric(&self, column: usize) -> Option<MetricId> {
        self.direct[column]
    }

    pub fn of_launch(&self, counts: &Counts, sizes: Sizes) -> Vec<(MetricId, u64)> {
        let mut values = Vec::with_capacity(COLUMNS);
        values.extend(self.direct.iter().zip(counts).filter_map(|(id, count)| id.zip(count.ok())));
        values.extend(self.of_sizes(sizes));
        values
    }

    pub fn of_sizes(&self, sizes: Sizes) -> impl Iterator<Item = (MetricId, u64)> + use<> {
        self.pixels.zip(sizes.pixels).into_iter().chain(self.bytes.zip(sizes.bytes))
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
