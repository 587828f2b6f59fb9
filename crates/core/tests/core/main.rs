//! Catalogs, plans and sessions, over a simulated GPU.

mod catalog_files;
mod drivers;
mod formulas;
mod model;
mod queries;
mod sessions;
mod simulated;
mod streams;

use gputally_core::{Catalog, Event, Plan, PlanOptions, Raw, ZeroDivision};
use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn plan(catalog: &Catalog, names: &[&str]) -> Plan {
    Plan::new(catalog, catalog.find_all(names).unwrap(), &PlanOptions::default()).unwrap()
}

/// One counter's value, given each event's.
fn compute(catalog: &Catalog, name: &str, zero: ZeroDivision, raw: impl Fn(&Event) -> Raw) -> Raw {
    let plan = plan(catalog, &[name]);
    let raw: Vec<_> = plan.passes().iter().flat_map(|pass| pass.events()).map(raw).collect();
    plan.compute(&raw, zero).remove(0)
}
