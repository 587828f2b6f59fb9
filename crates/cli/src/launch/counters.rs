//! Refuses a counter that no catalog knows, before the program starts.

use gputally_spool::Settings;

use crate::commands::counters::unknown_counters;
use crate::nvidia::Companion;

/// Which device the program will use is not known yet, so any vendor's name passes.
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
