//! Checks the counters that were asked for against this machine's chips, before the program starts.

use std::sync::Arc;

use anyhow::bail;
use gputally_core::{Catalog, Error};
use gputally_nvidia::cupti::{Chip, Collection, Cupti};
use gputally_nvidia::{Driver, Gpu, Selection};
use gputally_spool::{Mode, Settings};

/// Speaks for NVIDIA's names on a machine that has CUPTI and no GPU.
const ANY_CHIP: &str = "GH100";

pub fn know(settings: &Settings, name: &str) -> Result<(), Vec<String>> {
    if gputally_nvidia::is_portable_or_set(name) {
        return Ok(());
    }
    let Ok(cupti) = Cupti::find(&settings.cupti) else {
        // The program may bring CUPTI with it, so a name of NVIDIA's form is let through.
        let may_exist = Driver::load().is_ok() && name.contains("__");
        return if may_exist { Ok(()) } else { Err(Vec::new()) };
    };
    let mut chips: Vec<_> = chips(cupti).into_iter().map(|(chip, _)| chip).collect();
    chips.extend(chips.is_empty().then(|| ANY_CHIP.into()));
    let mut near = Vec::new();
    for collection in [Collection::Ranges, Collection::Samples] {
        for catalog in
            chips.iter().filter_map(|chip| catalog(cupti, chip, None, collection, settings))
        {
            match catalog.find(name) {
                Err(Error::UnknownCounter { near: names, .. }) if near.is_empty() => near = names,
                Err(Error::UnknownCounter { .. }) => {}
                _ => return Ok(()),
            }
        }
    }
    Err(near)
}

/// Refuses NVIDIA's counters that no GPU here can give in this mode. Other names are left alone.
pub fn refuse_what_cannot_be_had(settings: &Settings) -> anyhow::Result<()> {
    let is_set =
        |name: &&String| gputally_nvidia::sets().iter().any(|set| set.0.eq_ignore_ascii_case(name));
    let ours = |name: &&String| is_set(name) || name.contains("__");
    let collection = match (settings.mode, settings.counters.iter().find(ours)) {
        (_, None) => return Ok(()),
        (Mode::Light | Mode::Instructions, Some(name)) => {
            bail!(
                "--light and --instructions collect no hardware counters; drop {name}, or that flag"
            )
        }
        (Mode::Exact, _) => Collection::Ranges,
        (Mode::Sampled, _) => Collection::Samples,
    };
    if let Some(set) =
        settings.counters.iter().find(is_set).filter(|_| settings.mode != Mode::Exact)
    {
        bail!("the set {set} takes several passes; add --exact");
    }
    let Ok(cupti) = Cupti::find(&settings.cupti) else { return Ok(()) };
    let mut refusal = None;
    for (chip, gpu) in chips(cupti) {
        let Some(catalog) = catalog(cupti, &chip, Some(&gpu), collection, settings) else {
            continue;
        };
        let missing = Selection::new(&catalog, &settings.counters)?.missing;
        match missing.into_iter().find(|(name, _)| ours(&name)) {
            Some((name, error)) => refusal = Some((name, error, gpu.name)),
            None => return Ok(()),
        }
    }
    match refusal {
        None => Ok(()),
        Some((name, _, _)) if know(settings, &name).is_err() => Ok(()),
        Some((name, Error::NeedsSecondPass { .. }, gpu)) => {
            bail!("{name} does not fit the one pass that can be sampled on the {gpu}; add --exact")
        }
        Some((name, _, gpu)) if collection == Collection::Samples => {
            bail!("{name} cannot be sampled on the {gpu}; add --exact")
        }
        Some((name, _, gpu)) => bail!("{name} can only be sampled on the {gpu}; drop --exact"),
    }
}

/// One GPU of each chip. Without permission for counters there are none.
fn chips(cupti: &Cupti) -> Vec<(String, Gpu)> {
    let gpus = Driver::start().and_then(Driver::gpus).unwrap_or_default();
    let mut chips: Vec<_> =
        gpus.into_iter().filter_map(|gpu| Some((cupti.chip_name(gpu.index).ok()?, gpu))).collect();
    chips.dedup_by(|a, b| a.0 == b.0);
    chips
}

fn catalog(
    cupti: &'static Cupti,
    chip: &str,
    gpu: Option<&Gpu>,
    collection: Collection,
    settings: &Settings,
) -> Option<Catalog> {
    let chip = Arc::new(Chip::named(cupti, chip, collection).ok()?);
    let mut catalog =
        gputally_nvidia::catalog(&chip, gpu.and_then(|gpu| gpu.peak_dram_bytes_per_s));
    gputally_nvidia::define_all(&mut catalog, &settings.catalogs);
    Some(catalog)
}
