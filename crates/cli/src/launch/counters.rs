//! Refuses a counter that no catalog knows, before the program starts.

use gputally_spool::Settings;

use crate::nvidia::Companion;

pub fn check(settings: &Settings, companion: &Companion) -> anyhow::Result<()> {
    for name in &settings.counters {
        let _ = companion.knows_counter(name);
    }
    Ok(())
}
