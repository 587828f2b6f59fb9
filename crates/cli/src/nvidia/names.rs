//! Checks the counters that were asked for against this machine's chips, before the program starts.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use gputally_core::{Catalog, Error};
use gputally_nvidia::cupti::{Chip, Collection, Cupti};
use gputally_nvidia::{Driver, Gpu, Selection, is_fact, is_set};
use gputally_spool::{Mode, Settings};

use super::facts;

/// Speaks for NVIDIA's names on a machine that has CUPTI and no GPU.
const ANY_CHIP: &str = "GH100";

/// Loads CUPTI and each catalog when a name first needs it.
pub struct Names {
    settings: Settings,
    /// `None` if there is no CUPTI.
    chips: OnceCell<Option<Vec<Catalogs>>>,
}

/// Those of one chip, for each way of counting.
struct Catalogs {
    cupti: &'static Cupti,
    chip: String,
    gpu: Option<Gpu>,
    loaded: [OnceCell<Option<Catalog>>; 2],
}

impl Names {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), chips: OnceCell::new() }
    }

    /// The counters, with each of Nsight Compute's `breakdown:` names replaced by its parts.
    pub fn spell_out(&mut self) -> anyhow::Result<Vec<String>> {
        let mut counters = Vec::new();
        for name in &self.settings.counters {
            let parts = match name.to_ascii_lowercase().split_once(':') {
                Some(("breakdown", throughput)) => self.breakdown(throughput)?,
                Some(("regex" | "group", _)) => bail!(
                    "{name} is a pattern of Nsight Compute's; name the counters, which \
                     `gputally counters PATTERN` finds, or a set such as memory"
                ),
                _ => vec![name.clone()],
            };
            counters.extend(parts);
        }
        let mut seen = HashSet::new();
        counters.retain(|name| seen.insert(name.to_lowercase()));
        self.settings.counters.clone_from(&counters);
        Ok(counters)
    }

    /// Whether NVIDIA has a counter or set of this name; if not, the nearest names.
    pub fn know(&self, name: &str) -> Result<(), Vec<String>> {
        if gputally_nvidia::is_portable_or_set(name) {
            return Ok(());
        }
        if is_fact(name) {
            let name = name.to_ascii_lowercase();
            let nearest = facts::names().min_by_key(|fact| strsim::levenshtein(fact, &name));
            return nearest.filter(|fact| *fact != name).map_or(Ok(()), |fact| Err(vec![fact]));
        }
        let Some(chips) = self.chips() else {
            // The program may bring CUPTI with it, so a name of NVIDIA's form is let through.
            let may_exist = Driver::load().is_ok() && name.contains("__");
            return if may_exist { Ok(()) } else { Err(Vec::new()) };
        };
        let mut near = Vec::new();
        for collection in [Collection::Ranges, Collection::Samples] {
            for catalog in chips.iter().filter_map(|chip| chip.get(collection, &self.settings)) {
                match catalog.find(name) {
                    Err(Error::UnknownCounter { near: names, .. }) if near.is_empty() => {
                        near = names;
                    }
                    Err(Error::UnknownCounter { .. }) => {}
                    _ => return Ok(()),
                }
            }
        }
        Err(near)
    }

    /// Refuses NVIDIA's counters that no GPU here can give in this mode. Other names are left alone.
    pub fn refuse_what_cannot_be_had(&self) -> anyhow::Result<()> {
        let Some(collection) = self.collection()? else { return Ok(()) };
        let mut refusal = None;
        for chip in self.chips().into_iter().flatten() {
            let Some(gpu) = &chip.gpu else { continue };
            let Some(catalog) = chip.get(collection, &self.settings) else { continue };
            let missing = Selection::new(catalog, &self.settings.counters)?.missing;
            match missing.into_iter().find(|(name, _)| is_nvidias(name)) {
                Some((name, error)) => refusal = Some((name, error, &gpu.name)),
                None => return Ok(()),
            }
        }
        match refusal {
            None => Ok(()),
            Some((name, _, _)) if self.know(&name).is_err() => Ok(()),
            Some((name, Error::NeedsSecondPass { .. }, gpu)) => {
                bail!(
                    "{name} does not fit the one pass that can be sampled on the {gpu}; add --exact"
                )
            }
            Some((name, _, gpu)) if collection == Collection::Samples => {
                bail!("{name} cannot be sampled on the {gpu}; add --exact")
            }
            Some((name, _, gpu)) => bail!("{name} can only be sampled on the {gpu}; drop --exact"),
        }
    }

    fn breakdown(&self, throughput: &str) -> anyhow::Result<Vec<String>> {
        let chip = self.chips().and_then(<[_]>::first);
        let chip = chip.context("a breakdown needs CUPTI; give its path to --cupti")?;
        let catalog = chip.get(Collection::Ranges, &self.settings);
        let counter = catalog.context("CUPTI does not know this GPU")?.find(throughput)?;
        let parts =
            Chip::named(chip.cupti, &chip.chip, Collection::Ranges)?.breakdown(counter.name());
        let parts = parts.unwrap_or_default();
        ensure!(
            !parts.is_empty(),
            "{throughput} has no breakdown; only a throughput such as sm__throughput has"
        );
        Ok(parts)
    }

    /// How the mode counts NVIDIA's names, if any were asked for.
    fn collection(&self) -> anyhow::Result<Option<Collection>> {
        let asked = || self.settings.counters.iter();
        let Some(name) = asked().find(|name| is_nvidias(name)) else { return Ok(None) };
        match (self.settings.mode, asked().find(|name| is_set(name))) {
            (Mode::Light | Mode::Instructions, _) => bail!(
                "--light and --instructions collect none of NVIDIA's metrics; drop {name}, or that flag"
            ),
            _ if asked().all(|name| is_fact(name) || !is_nvidias(name)) => Ok(None),
            (Mode::Exact, _) => Ok(Some(Collection::Ranges)),
            (Mode::Sampled, Some(set)) => bail!("the set {set} takes several passes; add --exact"),
            (Mode::Sampled, None) => Ok(Some(Collection::Samples)),
        }
    }

    /// One GPU of each chip. Without permission for counters there are none.
    fn chips(&self) -> Option<&[Catalogs]> {
        let find = || {
            let cupti = Cupti::find(&self.settings.cupti).ok()?;
            let of = |chip, gpu| Catalogs { cupti, chip, gpu, loaded: <_>::default() };
            let gpus = Driver::start().and_then(Driver::gpus).unwrap_or_default().into_iter();
            let mut chips: Vec<_> = gpus
                .filter_map(|gpu| Some(of(cupti.chip_name(gpu.index).ok()?, Some(gpu))))
                .collect();
            chips.dedup_by(|a, b| a.chip == b.chip);
            chips.extend(chips.is_empty().then(|| of(ANY_CHIP.into(), None)));
            Some(chips)
        };
        self.chips.get_or_init(find).as_deref()
    }
}

impl Catalogs {
    fn get(&self, collection: Collection, settings: &Settings) -> Option<&Catalog> {
        let load = || {
            let chip = Arc::new(Chip::named(self.cupti, &self.chip, collection).ok()?);
            let peak = self.gpu.as_ref().and_then(|gpu| gpu.peak_dram_bytes_per_s);
            let mut catalog = gputally_nvidia::catalog(&chip, peak);
            gputally_nvidia::define_all(&mut catalog, &settings.catalogs);
            Some(catalog)
        };
        self.loaded[collection as usize].get_or_init(load).as_ref()
    }
}

fn is_nvidias(name: &str) -> bool {
    is_set(name) || name.contains("__")
}
