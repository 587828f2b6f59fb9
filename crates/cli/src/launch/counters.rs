//! The counters that were asked for by name, as the profile lists them.

use gputally_core::{CounterRequest, NameKind};
use gputally_spool::{Metric, MetricId, Record};

/// The names as they were typed.
pub fn names(request: &CounterRequest) -> Vec<String> {
    request.names.iter().map(|asked| asked.name.clone()).collect()
}

/// The records that list each in the profile, even if no device measures it. A group is no counter.
pub fn listed(request: &CounterRequest) -> impl Iterator<Item = Record> {
    request.names.iter().filter(|asked| asked.kind != NameKind::Group).zip(0..).map(
        |(asked, id)| {
            let (id, name, (unit, description)) =
                (MetricId(id), asked.name.clone(), Default::default());
            Record::Metric(Box::new(Metric {
                id,
                name,
                unit,
                description,
                additive: false,
                follows_time: false,
            }))
        },
    )
}
