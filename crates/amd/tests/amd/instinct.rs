//! The Instinct catalogs: values by arithmetic, and plans against aqlprofile's limits.

use gputally_amd::Instinct;
use gputally_core::{Catalog, Event, Plan, PlanOptions, Raw, SampleType, ZeroDivision};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::checker::Rules;
use crate::plan;

fn catalog(name: &str) -> Catalog {
    Instinct::from_name(name).unwrap().catalog(SampleType::Discrete).unwrap()
}

/// A counter's value when each instance of a block's event, by AMD's number, has the given count.
fn value(chip: &str, name: &str, counts: &[(&str, u16, u64)]) -> f64 {
    let plan = plan(&catalog(chip), [name]);
    let raw = plan.passes().iter().flat_map(|pass| pass.events()).map(|event| {
        let Event::Hardware(event) = *event else { panic!("{event:?}") };
        let own = (&*plan.hardware().block(event).name, event.number);
        Raw::Count(counts.iter().find(|it| (it.0, it.1) == own).map_or(0, |it| it.2))
    });
    plan.compute(&raw.collect::<Vec<_>>(), ZeroDivision::Unavailable)[0].to_f64()
}

#[test]
fn bytes_follow_from_each_chips_own_events() {
    // Each channel has 10 reads, of which 2 have 32 bytes, and from gfx942 on 3 have 128.
    let reads = [("TCC", 38, 10), ("TCC", 39, 2), ("TCC", 56, 3)];
    assert_eq!(value("gfx90a", "dram_read_bytes", &reads), 32.0 * (64.0 + 512.0));
    assert_eq!(value("MI300X", "dram_read_bytes", &reads), 128.0 * (64.0 + 320.0 + 384.0));
    assert_eq!(value("MI300A", "FETCH_SIZE", &reads), 96.0 * 768.0 / 1024.0);
    let reads = [("TCC", 42, 10), ("TCC", 43, 2), ("TCC", 62, 3)];
    assert_eq!(value("gfx950", "dram_read_bytes", &reads), 128.0 * 768.0);
    let writes = [("TCC", 26, 5), ("TCC", 27, 4)];
    assert_eq!(value("gfx942", "dram_write_bytes", &writes), 128.0 * (256.0 + 32.0));
}

#[test]
fn a_share_of_the_cycles_counts_them_once_however_many_dies_there_are() {
    // Each of 32 engines has 38 SIMDs, which work for 500 of 1,000 cycles.
    let counts = [("GRBM", 2, 1000), ("SQ", 77, 38 * 500), ("SQ", 79, 38 * 8 * 250), ("SQ", 25, 7)];
    assert_eq!(value("gfx942", "tensor_active_percent", &counts), 50.0);
    assert_eq!(value("gfx942", "achieved_occupancy_percent", &counts), 100.0);
    assert_eq!(value("gfx942", "instructions", &counts), 32.0 * 7.0);
}

#[test]
fn each_chip_has_rocprofilers_names_and_described_counters() {
    for (chip, reads) in
        Instinct::TARGETS.into_iter().zip(["TCC_EA_RDREQ", "TCC_EA0_RDREQ_sum", "TCC_EA0_RDREQ"])
    {
        let catalog = catalog(chip);
        let usual =
            "SQ_WAVES GRBM_GUI_ACTIVE TCC_HIT_sum SQC_ICACHE_HITS WRITE_SIZE MfmaUtil time_ns";
        catalog.find_all(usual.split(' ').chain([reads])).unwrap();
        assert!(catalog.counters().iter().all(|counter| counter.description().ends_with('.')));
    }
}

fn assert_fewest_passes(plan: &Plan) {
    let rules = Rules::of_aqlprofile(plan.hardware());
    rules.check(plan);
    let inputs = plan.counters().iter().flat_map(|counter| counter.inputs());
    assert_eq!(plan.passes().len(), rules.fewest_passes(inputs), "{plan:?}");
}

#[test]
fn each_set_takes_no_more_passes_than_its_busiest_block_forces() {
    for chip in Instinct::TARGETS {
        let catalog = catalog(chip);
        for (set, members) in
            [("memory", 10), ("compute", 8), ("stalls", 8), ("roofline", 8), ("default", 5)]
        {
            let plan = plan(&catalog, [set]);
            assert_eq!(plan.counters().len(), members, "{set} on {chip}");
            assert_fewest_passes(&plan);
        }
        assert_fewest_passes(&plan(&catalog, ["GRBM", "SPI", "SQ", "TA", "TD", "TCP", "TCC"]));
        // A counter's inputs stay in one pass, so some events are counted in several.
        Rules::of_aqlprofile(catalog.hardware()).check(&plan(&catalog, ["all"]));
    }
}

#[test]
fn any_mix_of_counters_is_planned_within_aqlprofiles_limits() {
    let catalog = catalog("MI210");
    let config = Config {
        cases: 30,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    };
    proptest!(config, |(picks in prop::sample::subsequence(catalog.counters().to_vec(), 1..40))| {
        let plan = Plan::new(&catalog, picks, &PlanOptions::default()).unwrap();
        Rules::of_aqlprofile(catalog.hardware()).check(&plan);
    });
}
