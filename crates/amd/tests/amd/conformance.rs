//! Our catalogs and plans against those of GPUPerfAPI 4.3.

use std::collections::{BTreeSet, HashMap};

use gputally_core::{Catalog, Event, HardwareEvent, Plan, ZeroDivision};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::checker::Rules;
use crate::plan;
use crate::reference::{self, Reference};

fn event(reference: &Reference, input: usize) -> Event {
    let (block, instance, number, _) = reference.hardware_counters[input];
    Event::Hardware(HardwareEvent { block, number, instance })
}

fn plan_of_all(reference: &Reference, catalog: &Catalog) -> Plan {
    plan(catalog, reference.counters.iter().map(|counter| &counter.name))
}

fn evaluate(plan: &Plan, value_of: impl Fn(&Event) -> f64) -> Vec<f64> {
    let raw: Vec<_> = plan.passes().iter().flat_map(|pass| pass.events()).map(value_of).collect();
    plan.evaluate(&raw, ZeroDivision::Zero)
}

#[track_caller]
fn assert_close(ours: f64, theirs: f64, name: &str) {
    assert!((ours - theirs).abs() <= 1e-11 * theirs.abs().max(1.0), "{name}: {ours}, not {theirs}");
}

#[test]
fn the_blocks_have_the_same_limits_and_ids() {
    for (reference, catalog) in reference::all() {
        let hardware = catalog.hardware();
        assert_eq!(hardware.max_shader_events, reference.limits.sq_max_events);
        assert_eq!(hardware.blocks.len(), reference.blocks.len());
        for (ours, theirs) in hardware.blocks.iter().zip(&reference.blocks) {
            assert_eq!(
                (
                    &*ours.name,
                    ours.instances,
                    ours.counters,
                    ours.events,
                    ours.isolated,
                    ours.timing
                ),
                (
                    &*theirs.name,
                    theirs.instances,
                    theirs.max_counters,
                    theirs.events,
                    theirs.isolated,
                    theirs.timing
                )
            );
            assert_eq!(ours.stage.map(|stage| stage.to_string()), theirs.sq_stage);
            if theirs.driver_block.is_some() && !theirs.timing {
                assert_eq!(ours.driver_id, theirs.driver_block, "{}", theirs.name);
            }
        }
    }
}

#[test]
fn the_counters_have_the_same_names_types_ids_and_inputs() {
    for (reference, catalog) in reference::all() {
        let names: BTreeSet<_> =
            catalog.counters().iter().filter_map(|counter| counter.gpa_name()).collect();
        assert_eq!(names, reference.counters.iter().map(|counter| counter.name.as_str()).collect());
        for theirs in &reference.counters {
            let ours = catalog.find(&theirs.name).unwrap();
            let usage = ours.unit().to_string().replace("percent", "percentage");
            assert_eq!(
                [ours.group(), &usage, &ours.data_type().to_string(), &ours.uuid().to_string()],
                [&theirs.group, &theirs.usage, &theirs.data_type, &theirs.uuid],
            );
            let inputs: BTreeSet<_> =
                theirs.inputs.iter().map(|input| event(reference, *input)).collect();
            assert!(
                inputs == ours.inputs().into_iter().collect(),
                "{} on {}",
                theirs.name,
                reference.device.name
            );
        }
    }
}

#[test]
fn every_raw_event_that_a_counter_uses_is_found_by_its_name() {
    for (reference, catalog) in reference::all() {
        for (input, (.., name)) in reference.hardware_counters.iter().enumerate() {
            let counter = catalog.find(name).unwrap();
            assert_eq!(counter.inputs(), [event(reference, input)]);
            assert_eq!(counter.gpa_name(), Some(name.as_str()));
        }
    }
}

#[test]
fn every_counter_gives_the_recorded_values() {
    for (reference, catalog) in reference::all() {
        for counter in &reference.counters {
            let plan = plan(catalog, [&counter.name]);
            for vector in &counter.vectors {
                let events = counter.inputs.iter().map(|input| event(reference, *input));
                let values: HashMap<_, _> = events.zip(&vector.inputs).collect();
                assert_close(
                    evaluate(&plan, |event| *values[event])[0],
                    vector.result,
                    &counter.name,
                );
                let interpreted = reference.evaluate(&counter.formula, &vector.inputs);
                assert_close(interpreted, vector.result, "the test's interpreter");
            }
        }
    }
}

/// Whole events are often 0, as on real work, so that every condition goes both ways.
fn random_count(seed: u64, event: &Event) -> f64 {
    let Event::Hardware(HardwareEvent { block, number, instance }) = *event else { panic!() };
    let mix = |salt: u64| {
        let key = (seed ^ salt << 32 ^ u64::from(block) << 16 ^ u64::from(number))
            .wrapping_mul(0x9e3779b97f4a7c15);
        (key ^ key >> 29).wrapping_mul(0xbf58476d1ce4e5b9) >> 24
    };
    let count = mix(1 + u64::from(instance));
    match mix(0) % 6 {
        0 | 1 => 0.0,
        2 => (count % 3) as f64,
        3 => (count % 1000) as f64,
        _ => (count >> 8) as f64,
    }
}

#[test]
fn every_counter_agrees_with_its_formula_on_random_inputs() {
    for (reference, catalog) in reference::all() {
        let plan = plan_of_all(reference, catalog);
        let config = Config {
            cases: 40,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        proptest!(config, |(seed: u64)| {
            let values = evaluate(&plan, |event| random_count(seed, event));
            for (counter, ours) in reference.counters.iter().zip(values) {
                let events = counter.inputs.iter().map(|input| event(reference, *input));
                let inputs: Vec<_> = events.map(|event| random_count(seed, &event)).collect();
                assert_close(ours, reference.evaluate(&counter.formula, &inputs), &counter.name);
            }
        });
    }
}

#[test]
fn every_set_is_planned_validly_in_the_fewest_passes() {
    let mut longer = Vec::new();
    for (reference, catalog) in reference::all() {
        let rules = Rules::of_reference(reference);
        for (index, set) in reference.sets.iter().enumerate() {
            let plan = plan(catalog, set.counters.iter().map(|at| &reference.counters[*at].name));
            rules.check(&plan);
            let passes = plan.passes().len();
            if passes != set.optimum {
                longer.push((&reference.device.name, index, passes, set.optimum, set.gpa_passes));
            }
        }
    }
    assert_eq!(longer, []);
}
