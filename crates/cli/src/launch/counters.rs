//! The counters that were asked for by name, before the program starts.

use gputally_spool::{Metric, MetricId, Record, Settings};

use crate::commands::counters::unknown_counters;
use crate::nvidia::Companion;

/// Refuses a name that no catalog knows. The device is not known yet, so any vendor's passes.
pub fn check(settings: &Settings, companion: &Companion) -> anyhow::Result<()> {
    for (name, mut near) in unknown_counters(&settings.counters, &settings.catalogs)? {
        let Err(mut near_on_nvidia) = companion.knows_counter(&name) else { continue };
        near_on_nvidia.retain(|other| !near.contains(other));
        near.extend(near_on_nvidia);
        let help = match near.is_empty() {
            true => "`gputally counters PATTERN` searches them".into(),
            false => format!("did you mean {}?", near.join(", ")),
        };
        anyhow::bail!("there is no counter named {name}; {help}");
    }
    Ok(())
}

/// The records that list each in the profile, even if no device measures it. A set is no counter.
pub fn listed(settings: &Settings) -> impl Iterator<Item = Record> {
    settings.counters.iter().filter(|name| !gputally_nvidia::is_set(name)).zip(0..).map(
        |(name, id)| {
            let (id, name, (unit, description)) = (MetricId(id), name.clone(), Default::default());
            Record::Metric(Box::new(Metric { id, name, unit, description, additive: false }))
        },
    )
}
