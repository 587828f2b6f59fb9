//! Plans that need no reference data.

use gputally_core::{Limit, Plan, PlanOptions, Query};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::checker::Rules;
use crate::{catalog, plan};

fn limits(plan: &Plan) -> Vec<String> {
    plan.passes().iter().filter_map(|pass| pass.forced_by().map(Limit::to_string)).collect()
}

#[test]
fn all_counters_together_take_the_optimum_with_the_queries_too() {
    for (arch, optimum) in [("gfx10", 12), ("gfx10.3", 14), ("gfx11", 10), ("gfx12", 10)] {
        let mut catalog = catalog(arch);
        catalog.add_queries(|_: Query| Ok(()));
        let plan = plan(&catalog, catalog.counters().iter().map(|counter| counter.name()));
        Rules::of_hardware(catalog.hardware()).check(&plan);
        assert_eq!(plan.passes().len(), optimum, "{arch}");
    }
}

#[test]
fn each_further_pass_names_the_limit_that_forces_it() {
    let catalog = catalog("gfx11");
    let limits = |names: &[&str]| limits(&plan(&catalog, names));
    assert_eq!(
        limits(&["TA.1", "TA.2", "TA.3"]),
        ["TA counts 2 at a time, and 3 of its events are needed"]
    );
    assert_eq!(
        limits(&["TA.15[0]", "TA.16[0]", "TA.17[1]"]),
        ["TA counts 2 at a time, and 3 of its events are needed"]
    );
    assert_eq!(limits(&["TA.15[0]", "TA.16[0]", "TA.15[1]", "TA.16[2]"]), [""; 0]);
    assert_eq!(limits(&["GPUBusy", "time_ns"]), [Limit::Timing.to_string()]);
    assert_eq!(limits(&["time_ns", "ExecutionEnd"]), [Limit::TimingKind.to_string()]);
    assert_eq!(limits(&["SQWGP.1", "SQWGP_CS.1"]), [Limit::StageMask.to_string()]);
    assert_eq!(limits(&["TA.1", "SQG_CS.1"]), [Limit::Isolated.to_string()]);
    let nine =
        ["SQG.1", "SQG.2", "SQG.3", "SQG.4", "SQWGP.5", "SQWGP.6", "SQWGP.7", "SQWGP.8", "SQWGP.9"];
    assert_eq!(limits(&nine), [Limit::ShaderEvents(8).to_string()]);
}

#[test]
fn a_capped_plan_keeps_every_pass_within_the_cap() {
    let catalog = catalog("gfx11");
    let plan =
        Plan::new(&catalog, catalog.counters().to_vec(), &PlanOptions::capped_like_gpa()).unwrap();
    let rules = Rules::of_hardware(catalog.hardware());
    for pass in plan.passes() {
        assert!(pass.events().len() <= 120);
        assert_eq!(rules.broken_by(pass.events()), None);
    }
    assert!(limits(&plan).contains(&Limit::Cap(120).to_string()));
}

#[test]
fn every_event_of_a_block_on_every_instance_takes_the_fewest_passes() {
    let catalog = catalog("gfx1102");
    let names =
        (0..32).flat_map(|instance| (0..236).map(move |event| format!("TA.{event}[{instance}]")));
    let plan = plan(&catalog, names);
    assert_eq!(plan.passes().len(), 236 / 2);
    Rules::of_hardware(catalog.hardware()).check(&plan);
}

#[test]
fn any_mix_of_counters_and_raw_events_is_planned_within_the_rules() {
    for arch in ["gfx1012", "gfx1032", "gfx1102", "gfx1200"] {
        let catalog = catalog(arch);
        let rules = Rules::of_hardware(catalog.hardware());
        let derived = catalog.counters().len();
        let picks =
            prop::collection::btree_set(prop_oneof![0..derived, derived..catalog.len()], 1..60);
        let config = Config {
            cases: 25,
            rng_seed: RngSeed::Fixed(2),
            failure_persistence: None,
            ..Config::default()
        };
        proptest!(config, |(picks in picks)| {
            let counters = picks.iter().map(|index| catalog.get(*index).unwrap());
            // Two blocks of gfx11 have events and no counters.
            let counters = counters.filter(|counter| !counter.group().starts_with("ATC"));
            let counters: Vec<_> = counters.collect();
            prop_assume!(!counters.is_empty());
            rules.check(&Plan::new(&catalog, counters, &PlanOptions::default()).unwrap());
        });
    }
}
