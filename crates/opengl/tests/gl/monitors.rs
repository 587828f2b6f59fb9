//! Planted values through `GL_AMD_performance_monitor`.

use gputally_core::{ClockMode, Error, SampleId, Unit, Value};
use gputally_opengl::Context;

use crate::simulated::{self, Driver, Group, PERCENT, U32, U64, planted, work};
use crate::{exact, measure};

/// Groups as Mesa has them: radeonsi's numbered ones, and one with names as other drivers have.
fn mesa() -> Context {
    let named = [("draws", U32), ("bytes", U64), ("busy", PERCENT)];
    let counters = named.map(|(name, kind)| (name.to_owned(), kind)).into();
    let groups = vec![
        Group::numbered("TA0", 1, 2, 226),
        Group::numbered("SQ_PS", 1, 16, 509),
        Group::numbered("SQ_CS", 1, 16, 509),
        Group { name: "Core".into(), instances: 1, max_active: 2, counters },
    ];
    simulated::open(Driver { groups, ..Driver::default() })
}

/// AMD's own driver on a device with 4 engines and 80 compute units, with some of its blocks.
fn amds_own(device: u32) -> Context {
    let chip = vec![0, 160, 16, 4, 4, 2, 80, device, 0xc0];
    let counters = (0..chip.len()).map(|index| (format!("fact {index}"), U32)).collect();
    let groups = vec![
        Group::numbered("PA", 4, 4, 310),
        Group::numbered("TA", 80, 2, 226),
        Group::numbered("GRBM", 1, 2, 47),
        Group { name: "GPIN".into(), instances: 1, max_active: 9, counters },
    ];
    simulated::open(Driver { amds_own: true, groups, chip, ..Driver::default() })
}

#[track_caller]
fn assert_driver_is_clean() {
    simulated::with(|driver| {
        assert_eq!(driver.faults, [""; 0]);
        assert!(driver.monitors.is_empty() && driver.active.is_none());
    });
}

#[test]
fn numbered_events_come_through_as_many_passes_as_their_limits_need() {
    let context = mesa();
    let names = ["TA0.15", "SQ_PS.4", "TA0.3", "SQ_CS.4", "TA0.225"];
    // Two for the texture addresser's three events, and one for each stage mask.
    assert_eq!(context.plan(names).unwrap().passes().len(), 4);
    let units = 1 << 33;
    let events = [("TA0", 15), ("SQ_PS", 4), ("TA0", 3), ("SQ_CS", 4), ("TA0", 225)];
    let expected = events.map(|(group, event)| units * planted(group, 0, event));
    assert_eq!(measure(&context, &names, || work(units)), exact(expected));
    assert_driver_is_clean();
}

#[test]
fn named_counters_keep_their_types_and_their_groups_limit() {
    let context = mesa();
    let names = ["Core.draws", "core.BYTES", "Core.busy"];
    let plan = context.plan(names).unwrap();
    assert_eq!((plan.passes().len(), plan.counters()[2].unit()), (2, Unit::Percent));
    let [draws, bytes, busy] = [0, 1, 2].map(|event| planted("Core", 0, event) as f64);
    let expected = [5.0 * draws, 5.0 * bytes, busy / 4.0].map(Value::exact);
    assert_eq!(measure(&context, &names, || work(5)), expected);
    assert_driver_is_clean();
}

#[test]
fn a_second_monitor_is_refused_until_the_first_has_ended() {
    let context = mesa();
    let plan = context.plan(["TA0.1"]).unwrap();
    let sessions = [context.session(&plan).unwrap(), context.session(&plan).unwrap()];
    let [mut outer, mut inner] =
        sessions.each_ref().map(|it| it.passes().next().unwrap().command_list(()).unwrap());
    let nested = outer.sample(SampleId(0), || inner.sample(SampleId(0), || ())).unwrap();
    assert!(matches!(nested, Err(Error::Busy(_))));
    inner.sample(SampleId(0), || ()).unwrap();
    drop((outer, inner));
    drop(sessions);
    assert_driver_is_clean();
}

#[test]
fn amds_own_driver_serves_derived_counters_over_every_instance() {
    let context = amds_own(0x73bf);
    assert_eq!(context.info().device_id, 0x73bf);
    // The events PERF_PAPC_PA_INPUT_PRIM and TA_PERF_SEL_TA_BUSY, in GPUPerfAPI's tables.
    let primitives: u64 = (0..4).map(|instance| planted("PA", instance, 8)).sum();
    let values = measure(&context, &["PrimitivesIn", "TA.15[79]"], || work(3));
    assert_eq!(values, exact([3 * primitives, 3 * planted("TA", 79, 15)]));
    // It needs blocks that this driver lacks.
    assert!(matches!(context.plan(["L2CacheHit"]), Err(Error::CounterUnavailable { .. })));
    assert_driver_is_clean();
}

#[test]
fn an_unknown_chip_is_named_and_keeps_its_raw_events() {
    let context = amds_own(0x1234);
    assert!(context.info().no_derived_counters.as_ref().unwrap().contains("0x1234"));
    assert_eq!(measure(&context, &["TA.15[7]"], || work(1)), exact([planted("TA", 7, 15)]));
}

#[test]
fn clocks_are_set_only_on_amds_own_driver_and_restored_on_close() {
    assert!(matches!(mesa().set_clock_mode(ClockMode::Peak), Err(Error::Unsupported(_))));
    let context = amds_own(0x73bf);
    context.set_clock_mode(ClockMode::Peak).unwrap();
    drop(context);
    assert_eq!(simulated::with(|driver| driver.clock_modes.clone()), [5, 0]);
}
