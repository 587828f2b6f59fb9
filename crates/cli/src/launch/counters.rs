//! Refuses a counter that no catalog knows, before the program starts.

use gputally_core::{Catalog, Error};
use gputally_spool::Settings;

use crate::nvidia::Companion;

/// Which device the program will use is not known yet, so any vendor's name passes.
pub fn check(settings: &Settings, companion: &Companion) -> anyhow::Result<()> {
    let mut catalog = Catalog::new();
    catalog.add_queries(|_| Ok(()));
    for name in &settings.counters {
        let Err(Error::UnknownCounter { mut near, .. }) = catalog.find(name) else { continue };
        let Err(near_on_nvidia) = companion.knows_counter(name) else { continue };
        near.extend(near_on_nvidia.into_iter().filter(|it| !near.contains(it)).collect::<Vec<_>>());
        let help = match near.is_empty() {
            true => "`gputally counters PATTERN` searches them".into(),
            false => format!("did you mean {}?", near.join(", ")),
        };
        anyhow::bail!("there is no counter named {name}; {help}");
    }
    Ok(())
}
