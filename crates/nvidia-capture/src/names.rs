//! Checks the counters that were asked for against this machine's chips, before the program starts.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::Arc;

use gputally_core::{AskedName, Catalog, CounterRequest, Error, NameKind};
use gputally_nvidia::cupti::{Chip, Collection, Cupti};
use gputally_nvidia::{Driver, Gpu, Selection, is_portable};
use gputally_spool::{Mode, Notice, Settings};

use crate::{facts, notice};

/// Speaks for NVIDIA's names on a machine that has CUPTI and no GPU.
const ANY_CHIP: &str = "GH100";

/// This machine's chips. CUPTI and each catalog are loaded when a name first needs them.
#[derive(Default)]
pub struct Chips {
    cupti: Vec<PathBuf>,
    found: OnceCell<gputally_nvidia::Result<Vec<ChipCatalogs>>>,
}

/// Those of one chip, for each way of counting.
struct ChipCatalogs {
    cupti: &'static Cupti,
    chip: String,
    gpu: Option<Gpu>,
    loaded: [OnceCell<Option<Catalog>>; 2],
}

fn is_set(name: &str) -> bool {
    gputally_nvidia::sets().iter().any(|(set, _)| set.eq_ignore_ascii_case(name))
}

/// Says what the names are that need no CUPTI to be known.
pub fn mark_own(request: &mut CounterRequest) {
    for asked in request.names.iter_mut().filter(|asked| asked.kind == NameKind::Unchecked) {
        asked.kind = match &asked.name {
            name if is_portable(name) => NameKind::Hardware,
            name if is_set(name) => NameKind::Group,
            name => facts::catalog().kind_of(name).unwrap_or(NameKind::Unchecked),
        };
    }
}

impl Chips {
    /// `cupti` is where to look for that.
    pub fn new(cupti: Vec<PathBuf>) -> Self {
        Self { cupti, found: OnceCell::new() }
    }

    /// Replaces each of Nsight Compute's `breakdown:` names by its parts.
    pub fn spell_out(&self, request: &mut CounterRequest) -> Result<(), Notice> {
        let mut names = Vec::new();
        for AskedName { name, .. } in &request.names {
            match name.to_ascii_lowercase().split_once(':') {
                Some(("breakdown", throughput)) => names.extend(self.breakdown(throughput)?),
                Some(("regex" | "group", _)) => {
                    return Err(Notice::new(
                        format!("{name} is a pattern of Nsight Compute's"),
                        "name the counters, which `gputally counters PATTERN` finds, or a set such \
                         as memory",
                    ));
                }
                _ => names.push(name.clone()),
            }
        }
        if !names.iter().eq(request.names.iter().map(|asked| &asked.name)) {
            *request = CounterRequest::new(names, std::mem::take(&mut request.catalogs));
        }
        Ok(())
    }

    /// Each chip's catalogs as a run has them, and the facts.
    pub fn catalogs(&self) -> impl Iterator<Item = Catalog> {
        let of_chips =
            [Collection::Ranges, Collection::Samples].into_iter().flat_map(|collection| {
                self.all().iter().filter_map(move |chip| chip.get(collection).cloned())
            });
        let with_queries = |mut catalog: Catalog| {
            catalog.add_queries(|_| Ok(()));
            catalog
        };
        of_chips.map(with_queries).chain(std::iter::once_with(|| facts::catalog().clone()))
    }

    /// Whether CUPTI is there to list any chip's counters.
    pub fn are_known(&self) -> bool {
        self.all().iter().any(|chip| chip.get(Collection::Ranges).is_some())
    }

    /// Refuses NVIDIA's counters that no GPU here can give in the run's mode. Other names are left alone.
    pub fn check(&self, settings: &Settings) -> Result<(), Notice> {
        let request = &settings.counters;
        let set = request.names.iter().map(|asked| asked.name.as_str()).find(|name| is_set(name));
        let is_own = |name: &&str| !is_portable(name) && (!self.are_known() || self.have(name));
        let own: Vec<_> = request.hardware_names().filter(is_own).collect();
        let Some(name) = set.or(own.first().copied()) else { return Ok(()) };
        let collection = match (settings.mode, set) {
            (Mode::Light | Mode::Instructions, _) => {
                return Err(Notice::new(
                    "--light and --instructions collect none of NVIDIA's metrics",
                    format!("drop {name}, or that flag"),
                ));
            }
            (Mode::Sampled, Some(set)) => {
                let cause = format!("the set {set} takes several passes");
                return Err(Notice::new(cause, "add --exact"));
            }
            (Mode::Sampled, None) => Collection::Samples,
            (Mode::Exact, _) if own.is_empty() => return Ok(()),
            (Mode::Exact, _) => Collection::Ranges,
        };
        let mut refusal = Ok(());
        for chip in self.all() {
            let Some((gpu, catalog)) =
                chip.gpu.as_ref().and_then(|it| Some((it, chip.get(collection)?)))
            else {
                continue;
            };
            let selection = Selection::new(catalog, request).map_err(|it| notice(it.into()))?;
            match selection.missing.iter().find(|(name, _)| own.contains(&name.as_str())) {
                Some((name, error)) => refusal = Err(refuse(name, error, &gpu.name, collection)),
                None => return Ok(()),
            }
        }
        refusal
    }

    fn have(&self, name: &str) -> bool {
        self.catalogs().any(|catalog| catalog.kind_of(name).is_some())
    }

    fn breakdown(&self, throughput: &str) -> Result<Vec<String>, Notice> {
        let chips = self.find().as_ref().map_err(|error| Notice {
            cause: format!("a breakdown needs CUPTI: {}", error.cause),
            fix: error.fix.clone(),
        })?;
        let catalog = chips[0].get(Collection::Ranges);
        let catalog = catalog.ok_or_else(|| Notice::without_fix("CUPTI does not know this GPU"))?;
        let counter = catalog.find(throughput).map_err(|error| notice(error.into()))?;
        let chip =
            Chip::named(chips[0].cupti, &chips[0].chip, Collection::Ranges).map_err(notice)?;
        chip.breakdown(counter.name()).ok().filter(|parts| !parts.is_empty()).ok_or_else(|| {
            Notice::new(
                format!("{throughput} has no breakdown"),
                "only a throughput such as sm__throughput has",
            )
        })
    }

    fn all(&self) -> &[ChipCatalogs] {
        self.find().as_deref().unwrap_or_default()
    }

    /// One GPU of each chip. Without permission for counters there are none, and any chip stands in.
    fn find(&self) -> &gputally_nvidia::Result<Vec<ChipCatalogs>> {
        self.found.get_or_init(|| {
            let cupti = Cupti::find(&self.cupti)?;
            let of = |chip, gpu| ChipCatalogs { cupti, chip, gpu, loaded: <_>::default() };
            let gpus = Driver::start().and_then(Driver::gpus).unwrap_or_default().into_iter();
            let mut chips: Vec<_> = gpus
                .filter_map(|gpu| Some(of(cupti.chip_name(gpu.index).ok()?, Some(gpu))))
                .collect();
            chips.dedup_by(|a, b| a.chip == b.chip);
            chips.extend(chips.is_empty().then(|| of(ANY_CHIP.into(), None)));
            Ok(chips)
        })
    }
}

fn refuse(name: &str, error: &Error, gpu: &str, collection: Collection) -> Notice {
    let (fault, fix) = match (error, collection) {
        (Error::NeedsSecondPass { .. }, _) => {
            ("does not fit the one pass that can be sampled", "add --exact")
        }
        (_, Collection::Samples) => ("cannot be sampled", "add --exact"),
        (_, Collection::Ranges) => ("can only be sampled", "drop --exact"),
    };
    Notice::new(format!("{name} {fault} on the {gpu}"), fix)
}

impl ChipCatalogs {
    fn get(&self, collection: Collection) -> Option<&Catalog> {
        let load = || {
            let chip = Arc::new(Chip::named(self.cupti, &self.chip, collection).ok()?);
            let peak = self.gpu.as_ref().map_or(Some(f64::NAN), |gpu| gpu.peak_dram_bytes_per_s);
            Some(gputally_nvidia::catalog(&chip, peak))
        };
        self.loaded[collection as usize].get_or_init(load).as_ref()
    }
}
