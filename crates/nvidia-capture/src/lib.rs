//! NVIDIA behind the capture's [`Vendor`] seam: its sampler, its facts of launches, the checks of its
//! names, and the way into a CUDA program.
//!
//! This crate is internal to gputally. It stands apart from `gputally-nvidia`, which the probe and the
//! library link, so that those stay free of the capture engine.

#![forbid(unsafe_code)]

mod facts;
mod hardware;
mod injection;
mod names;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use gputally_capture::Vendor;
use gputally_capture::sampling::{CounterHardware, Observer};
use gputally_core::{Catalog, SampleType};
use gputally_nvidia::{Driver, Error, cupti};
use gputally_spool::{Mode, Notice, Settings};

use facts::Facts;
use hardware::Hardware;
use names::Chips;

/// NVIDIA.
#[derive(Default)]
pub struct Nvidia {
    chips: Chips,
}

fn has_driver() -> bool {
    Driver::load().is_ok()
}

fn notice(error: Error) -> Notice {
    Notice { cause: error.cause, fix: error.fix }
}

impl Vendor for Nvidia {
    fn architecture(
        &self,
        arch: &str,
        sample_type: SampleType,
    ) -> Option<Result<(String, Catalog), Notice>> {
        let catalog = gputally_nvidia::arch_catalog(arch, sample_type)?.map_err(notice);
        Some(catalog.map(|catalog| (format!("NVIDIA {}", arch.to_ascii_lowercase()), catalog)))
    }

    fn architectures(&self) -> String {
        "one of NVIDIA's, such as sm_90".into()
    }

    fn add_facts(&self, catalog: &mut Catalog) {
        if catalog.has_tag("nvidia") {
            facts::add_to(catalog);
        }
    }

    fn prepare(&mut self, settings: &mut Settings, program: &OsStr) -> Result<Vec<Notice>, Notice> {
        let request = &settings.counters;
        if has_driver() || !request.names.is_empty() || !request.catalogs.is_empty() {
            settings.cupti = cupti::candidates(&settings.cupti, Some(program));
        }
        self.chips = Chips::new(settings.cupti.clone());
        self.chips.spell_out(&mut settings.counters)?;
        names::mark_own(&mut settings.counters);
        // Only CUPTI's trace knows how much shared memory an SM was given.
        settings.trace_all |= settings.mode == Mode::Sampled
            && has_driver()
            && facts::need_launches(&settings.counters);
        Ok(injection::warning().filter(|_| has_driver()).into_iter().collect())
    }

    fn catalogs(&self) -> Box<dyn Iterator<Item = Catalog> + '_> {
        Box::new(self.chips.catalogs())
    }

    fn has_unlisted_counters(&self) -> bool {
        // The program may bring a CUPTI with it.
        has_driver() && !self.chips.are_known()
    }

    fn check(&self, settings: &Settings) -> Result<(), Notice> {
        if has_driver() { self.chips.check(settings) } else { Ok(()) }
    }

    fn environment(&self, settings: &Settings, probe: &Path) -> Vec<(OsString, OsString)> {
        injection::environment(settings, probe)
    }

    fn hardware(
        &self,
        settings: &Settings,
        spool: Option<&Path>,
    ) -> Option<Result<Arc<dyn CounterHardware>, Notice>> {
        let hardware = |_| Arc::new(Hardware::new(settings, spool)) as _;
        Some(Driver::load().map(hardware).map_err(notice))
    }

    fn observers(&self, settings: &Settings) -> Vec<Box<dyn Observer>> {
        let facts = has_driver().then(|| Facts::among(&settings.counters)).flatten();
        facts.map(|facts| Box::new(facts) as _).into_iter().collect()
    }
}
