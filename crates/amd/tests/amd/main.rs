//! AMD's catalogs and plans: by arithmetic, and against GPUPerfAPI's own answers.

mod checker;
mod conformance;
mod devices;
mod instinct;
mod plans;
mod reference;

use gputally_amd::Gpu;
use gputally_core::{Catalog, Plan, PlanOptions, SampleType};

fn catalog(arch: &str) -> Catalog {
    Gpu::from_name(arch).unwrap().catalog(SampleType::Discrete).unwrap()
}

fn plan(catalog: &Catalog, names: impl IntoIterator<Item = impl AsRef<str>>) -> Plan {
    Plan::new(catalog, catalog.find_all(names).unwrap(), &PlanOptions::default()).unwrap()
}
