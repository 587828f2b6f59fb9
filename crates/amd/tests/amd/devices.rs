//! Catalogs for each chip, with values by arithmetic.

use std::collections::BTreeSet;

use gputally_amd::{DriverBlock, Generation, Gpu, Select, Timer, TimerPart};
use gputally_core::{
    Catalog, Error, Event, Plan, PlanOptions, Raw, SampleType, Source, ZeroDivision,
};

use crate::{catalog, plan};

/// A counter's value when each instance of each named event has the given count, and others 0.
fn value(catalog: &Catalog, name: &str, counts: &[(&str, u64)], zero: ZeroDivision) -> Raw {
    let plan = plan(catalog, [name]);
    let raw = plan.passes().iter().flat_map(|pass| pass.events()).map(|event| {
        let Event::Hardware(event) = event else { panic!("{event:?}") };
        let name = catalog.hardware().name(*event);
        Raw::Count(counts.iter().find(|(own, _)| *own == name).map_or(0, |(_, count)| *count))
    });
    plan.compute(&raw.collect::<Vec<_>>(), zero).remove(0)
}

#[test]
fn every_chip_has_a_catalog_of_described_counters_with_distinct_ids() {
    for target in Gpu::targets() {
        let catalog = catalog(target);
        let ids: BTreeSet<_> = catalog.counters().iter().map(|counter| counter.uuid().0).collect();
        assert_eq!(ids.len(), catalog.counters().len());
        assert!(catalog.missing().is_empty(), "{:?}", catalog.missing());
        assert!(catalog.counters().iter().all(|counter| counter.description().ends_with('.')));
        catalog
            .find_all(["time_ns", "dram_read_bytes", "dram_write_bytes", "instructions"])
            .unwrap();
    }
}

#[test]
fn every_named_event_is_used_by_a_counter() {
    for generation in Generation::ALL {
        let catalog = catalog(&generation.to_string());
        let used: BTreeSet<_> =
            catalog.counters().iter().flat_map(|counter| counter.inputs()).collect();
        for event in catalog.named_events() {
            assert!(used.contains(&event.inputs()[0]), "{} on {generation}", event.name());
        }
    }
}

#[test]
fn counters_follow_from_their_events_by_arithmetic() {
    let catalog = catalog("gfx1100");
    let value = |name, counts: &[_]| value(&catalog, name, counts, ZeroDivision::Unavailable);
    assert_eq!(value("GPUTime", &[("GPUTime.BOTTOM_TO_BOTTOM_DURATION", 250)]), Raw::Real(2500.0));
    assert_eq!(value("TexUnitBusy", &[("TA.BUSY", 50), ("CPF.BUSY", 200)]), Raw::Real(25.0));
    assert_eq!(value("L2CacheHit", &[("GL2C.REQ", 8), ("GL2C.MISS", 2)]), Raw::Real(75.0));
    let reads = [("GL2C.EA_RDREQ_32B", 1), ("GL2C.EA_RDREQ_128B", 2)];
    assert_eq!(value("dram_read_bytes", &reads), Raw::Real(24.0 * (32.0 + 256.0)));
    let issued = [("SQWGP.INSTS_VALU", 10), ("SQWGP.INSTS_SMEM", 1)];
    assert_eq!(value("instructions", &issued), Raw::Real(48.0 * 11.0));
    assert_eq!(value("ta.15", &[("TA.BUSY", 2)]), Raw::Count(192));
}

#[test]
fn a_hit_rate_without_requests_is_unavailable_and_0_only_for_gpa() {
    let catalog = catalog("gfx12");
    let unavailable = Raw::Missing("its formula divides by zero".into());
    assert_eq!(value(&catalog, "L2CacheHit", &[], ZeroDivision::Unavailable), unavailable);
    assert_eq!(value(&catalog, "L2CacheHit", &[], ZeroDivision::Zero), Raw::Real(0.0));
}

#[test]
fn a_smaller_chip_has_its_own_instances_and_constants() {
    let rx_7600 = Gpu::from_ids(0x7480, Some(0xcf)).unwrap().catalog(SampleType::Discrete).unwrap();
    assert_eq!(rx_7600.find("TexUnitBusyCycles").unwrap().inputs().len(), 32);
    let conflicts = [("SQWGP_CS.LDS_BANK_CONFLICT", 8)];
    let cycles = value(&rx_7600, "CSLDSBankConflictCycles", &conflicts, ZeroDivision::Unavailable);
    assert_eq!(cycles, Raw::Real(16.0 * 8.0 / 64.0));
    assert!(matches!(rx_7600.find("TA.BUSY[32]"), Err(Error::CounterUnavailable { .. })));
}

#[test]
fn the_revision_tells_chips_with_one_id_apart() {
    let units = |revision| Gpu::from_ids(0x744c, revision).unwrap().compute_units;
    assert_eq!(
        [Some(0xc8), Some(0xcc), Some(0xce), Some(0x01), None].map(units),
        [96, 84, 80, 96, 96]
    );
}

#[test]
fn an_unknown_device_is_named_by_its_id() {
    assert!(Gpu::from_ids(0x67df, None).unwrap_err().to_string().contains("0x67df"));
    assert!(Gpu::from_ids(0x744, None).is_err());
}

#[test]
fn what_the_driver_reports_counts_instead_of_the_table() {
    let block = |id, instances, max_event| DriverBlock {
        id,
        instances,
        max_event,
        counters: Some(1),
        streaming_counters: None,
    };
    let mut gpu = Gpu::from_name("gfx1100").unwrap();
    gpu.driver_blocks = Some(vec![block(0, 1, 43), block(8, 10, 20), block(38, 6, 258)]);
    let catalog = gpu.catalog(SampleType::Discrete).unwrap();
    assert_eq!(catalog.find("TexUnitBusy").unwrap().inputs().len(), 11);
    assert_eq!(plan(&catalog, ["L2CacheHit"]).passes().len(), 2);
    assert!(
        catalog
            .find("PrimitivesIn")
            .unwrap_err()
            .to_string()
            .contains("PA_SU block has no counters")
    );
    assert!(catalog.find("TexAveAnisotropy").unwrap_err().to_string().contains("TA only up to 20"));
    let raw = Plan::new(&catalog, catalog.find_all(["TA.21"]).unwrap(), &PlanOptions::default());
    assert!(matches!(raw, Err(Error::CounterUnavailable { .. })));
}

#[test]
fn only_counters_that_fit_one_pass_stream() {
    let catalog = Gpu::from_name("gfx11").unwrap().catalog(SampleType::Streaming).unwrap();
    assert_eq!(plan(&catalog, ["L2CacheHit", "FetchSize", "TA.BUSY[3]"]).passes().len(), 1);
    for refused in ["TexAveAnisotropy", "time_ns", "PSTime"] {
        assert!(
            matches!(catalog.find(refused), Err(Error::CounterUnavailable { .. })),
            "{refused}"
        );
    }
    let apart =
        catalog.find_all(["L2CacheHit", "TexUnitBusy", "CSThreadsLaunched", "PcieBytes"]).unwrap();
    let refusal = Plan::new(&catalog, apart, &PlanOptions::default()).unwrap_err();
    assert_eq!(refusal, Error::NeedsSecondPass { counter: "CSThreadsLaunched".into() });
}

#[test]
fn a_chip_that_streaming_may_hang_is_refused() {
    let refusal = Gpu::from_ids(0x73df, None).unwrap().catalog(SampleType::Streaming).unwrap_err();
    assert!(refusal.to_string().contains("gfx1031 cannot stream"));
}

#[test]
fn a_raw_event_has_one_counter_under_all_of_its_names_and_an_index() {
    let catalog = catalog("gfx11");
    let names = ["TA24_PERF_SEL_TA_BUSY", "ta.busy[24]", "TA.15[24]", "TA24_EVENT_15"];
    for counter in catalog.find_all(names).unwrap() {
        assert_eq!((counter.name(), counter.source()), ("TA.BUSY[24]", Source::Hardware));
        assert_eq!(
            catalog.get(catalog.index_of(&counter).unwrap()).unwrap().name(),
            counter.name()
        );
    }
    assert_eq!(
        catalog.get(catalog.len() - 1).unwrap().gpa_name(),
        Some("GPUTime_TOP_TO_BOTTOM_END")
    );
    assert!(matches!(catalog.get(catalog.len()), Err(Error::IndexOutOfRange { .. })));
}

#[test]
fn a_pass_is_told_in_the_drivers_terms() {
    let plan = plan(&catalog("gfx11"), ["SQWGP_CS.9[5]", "ExecutionStart"]);
    let [Event::Hardware(shader), Event::Hardware(start)] =
        [0, 1].map(|pass| plan.passes()[pass].events()[0].clone())
    else {
        panic!("{plan:?}")
    };
    assert_eq!(
        gputally_amd::select(plan.hardware(), shader),
        Some(Select { block: 49, instance: 5, event: 9 })
    );
    assert_eq!(gputally_amd::stage_mask(plan.passes()[0].stage()), 0x40);
    assert_eq!(
        gputally_amd::timer(plan.hardware(), start),
        Some(Timer { from_top: true, part: TimerPart::Start })
    );
}
