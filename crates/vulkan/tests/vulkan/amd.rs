//! `VK_AMD_gpa_interface`, against the test layer's planted values.

use gputally_conformance::vulkan::VulkanRig;
use gputally_conformance::{Rig, Workload};
use gputally_core::{ClockMode, Error, Interval, ListKind, SampleId, SampleType, Settings};
use gputally_test_layer::{TestLayer, planted_event};

use crate::harness::*;

const CPF: u32 = 0;
const PA: u32 = 3;
const SQ: u32 = 6;
const TA: u32 = 8;
const GL2C: u32 = 38;
const COMPUTE_STAGE: u32 = 0x40;

fn groups(count: u32) -> Workload {
    Workload::Dispatch { groups: [count, 1, 1] }
}

fn planted(block: u32, instances: u32, event: u32, stage: u32) -> impl Iterator<Item = f64> {
    (0..instances).map(move |instance| planted_event(block, instance, event, stage) as f64)
}

fn sum(block: u32, instances: u32, event: u32) -> f64 {
    planted(block, instances, event, 0).sum()
}

#[track_caller]
fn assert_close(measured: &[f64], expected: &[f64]) {
    assert_eq!(measured.len(), expected.len());
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-9 * b.abs();
    assert!(measured.iter().zip(expected).all(close), "{measured:?} is not {expected:?}");
}

#[test]
fn planted_values_come_through_several_passes_as_the_formulas_say() {
    under(TestLayer::amd, |rig| {
        let counters = [
            "time_ns",
            "ExecutionDuration",
            "CSVALUInsts",
            "TexUnitBusy",
            "FetchSize",
            "compute_invocations",
            "TA.17[24]",
        ];
        let plan = rig.context().plan(counters).unwrap();
        assert_eq!(plan.passes().len(), 4);
        let results = measure(rig, &plan, &[groups(3), groups(10)]);

        let in_compute = |event| planted(SQ, 4, event, COMPUTE_STAGE).sum::<f64>();
        let busiest = planted(TA, 80, 15, 0).fold(0.0, f64::max);
        let fetched = [(99, 32.0), (100, 64.0), (101, 96.0), (102, 128.0)];
        let fetched: f64 = fetched.iter().map(|(event, bytes)| bytes * sum(GL2C, 16, *event)).sum();
        for (id, work) in [(0, 3.0), (1, 10.0)] {
            let expected = [
                100.0 * work,
                100.0 * work + 50.0,
                in_compute(64) / in_compute(4),
                100.0 * busiest / sum(CPF, 1, 24),
                fetched * work,
                64.0 * work,
                planted_event(TA, 24, 17, 0) as f64 * work,
            ];
            assert_close(&numbers(&results, id), &expected);
        }
    });
}

fn measure_every_counter(rig: &VulkanRig) -> usize {
    let catalog = rig.context().catalog().unwrap();
    let plan = rig.context().plan(catalog.counters().iter().map(|counter| counter.name())).unwrap();
    let results = measure(rig, &plan, &[triangles(2)]);
    let primitives = results.sample(SampleId(0)).unwrap().value("PrimitivesIn").unwrap();
    assert_eq!(primitives.number(), Some(6.0 * sum(PA, 4, 8)));
    plan.passes().len()
}

#[test]
fn every_counter_is_collected_within_the_blocks_limits() {
    under(TestLayer::amd, |rig| assert_eq!(measure_every_counter(rig), 14));
}

#[test]
fn a_driver_that_refuses_large_passes_gets_smaller_ones() {
    let log = under(
        || TestLayer::amd().with("MAX_COUNTERS", 120),
        |rig| assert!(measure_every_counter(rig) > 14),
    );
    assert!(log.iter().any(|line| line.starts_with("refused")));
}

#[test]
fn a_smaller_chip_is_summed_over_the_instances_that_it_has() {
    under(
        || TestLayer::amd().with("ENGINES", 2),
        |rig| {
            let results =
                measure(rig, &rig.context().plan(["PrimitivesIn"]).unwrap(), &[groups(1)]);
            assert_eq!(numbers(&results, 0), [sum(PA, 2, 8)]);
        },
    );
}

#[test]
fn an_unknown_device_is_named_and_keeps_the_query_counters() {
    under(
        || TestLayer::amd().with("DEVICE", 0xbeef),
        |rig| {
            assert!(rig.vulkan().hardware_counters().unwrap_err().to_string().contains("0xbeef"));
            assert_eq!(rig.context().catalog().unwrap().counters().len(), 29);
            let results =
                measure(rig, &rig.context().plan(["input_vertices"]).unwrap(), &[triangles(2)]);
            assert_eq!(numbers(&results, 0), [6.0]);
        },
    );
}

#[test]
fn copied_and_continued_samples_have_hardware_values() {
    under(TestLayer::amd, |rig| {
        let plan = rig.context().plan(["PrimitivesIn", "input_vertices", "time_ns"]).unwrap();
        let session = rig.context().session(&plan).unwrap();
        for pass in session.passes() {
            let inner = rig.begin(ListKind::Secondary).unwrap();
            let mut secondary = pass.secondary_list(inner).unwrap();
            secondary.sample(SampleId(0), || rig.record(inner, &triangles(2))).unwrap();
            secondary.end().unwrap();
            rig.end(inner).unwrap();
            for round in 0..2 {
                let commands = rig.begin(ListKind::Primary).unwrap();
                let mut list = pass.command_list(commands).unwrap();
                let draw = || rig.record(commands, &triangles(5));
                if round == 0 {
                    for id in [1, 2] {
                        rig.execute(commands, inner);
                        list.copy_samples(&secondary, &[SampleId(id)]).unwrap();
                    }
                    list.sample(SampleId(9), draw).unwrap();
                } else {
                    list.continue_sample(SampleId(9), draw).unwrap();
                }
                list.end().unwrap();
                rig.end(commands).unwrap();
                rig.submit(commands).unwrap();
            }
        }
        let results = session.end().unwrap().wait(TIMEOUT).unwrap();
        for (id, vertices) in [(1, 6.0), (2, 6.0), (9, 30.0)] {
            assert_close(
                &numbers(&results, id),
                &[vertices * sum(PA, 4, 8), vertices, 100.0 * vertices],
            );
        }
    });
}

#[test]
fn a_planted_stream_comes_through_with_its_settings() {
    let log = under(TestLayer::amd, |rig| {
        let plan = rig
            .context()
            .plan_for(SampleType::Streaming, ["L2CacheRequestCount", "SQ.4[1]"])
            .unwrap();
        let mut settings = Settings::default();
        (settings.interval, settings.stream_memory) = (Some(Interval::Clocks(512)), Some(1 << 20));
        let results = measure_with(rig, &plan, &settings, &[groups(1)]);
        let stream = results.sample(SampleId(0)).unwrap().stream().unwrap();
        assert_eq!(stream.timestamps(), [5000, 5100, 5200, 5300]);
        assert!(!stream.overflowed());
        let once = [sum(GL2C, 16, 3), planted_event(SQ, 1, 4, 0) as f64];
        for (point, values) in (1..).zip(stream.intervals()) {
            let values: Vec<_> = values.iter().map(|value| value.number().unwrap()).collect();
            assert_eq!(values, once.map(|value| value * f64::from(point)));
        }
        assert_eq!(numbers(&results, 0), once.map(|value| value * 10.0));
    });
    assert_eq!(log, ["stream: every 512 clocks, 1048576 bytes"]);
}

#[test]
fn a_stream_that_may_have_filled_its_ring_has_no_total() {
    under(TestLayer::amd, |rig| {
        let plan = rig.context().plan_for(SampleType::Streaming, ["L2CacheRequestCount"]).unwrap();
        let mut settings = Settings::default();
        settings.stream_memory = Some(1024);
        let results = measure_with(rig, &plan, &settings, &[groups(1)]);
        let sample = results.sample(SampleId(0)).unwrap();
        assert!(sample.stream().unwrap().overflowed());
        assert!(sample.values()[0].reason().unwrap().contains("overflowed"));
    });
}

#[test]
fn a_thread_trace_is_handed_over_alone_or_with_a_stream() {
    let log = under(TestLayer::amd, |rig| {
        let both =
            rig.context().plan_for(SampleType::StreamingAndInstructions, ["TA.15[0]"]).unwrap();
        let mut detailed = Settings::default();
        (detailed.instruction_mask, detailed.trace_memory) = (1, Some(4 << 20));
        for (plan, settings) in
            [(rig.context().plan_instructions().unwrap(), Settings::default()), (both, detailed)]
        {
            let results = measure_with(rig, &plan, &settings, &[groups(1)]);
            let sample = results.sample(SampleId(0)).unwrap();
            let trace = sample.instructions().unwrap()[0];
            assert!(String::from_utf8_lossy(&trace.thread_trace).contains("planted thread trace"));
            assert!(!trace.overflowed);
            assert_eq!(sample.stream().is_ok(), plan.sample_type().streams());
        }
    });
    // Each of the four shader engines gets a quarter of the memory.
    let expected = [
        "thread trace: without instructions, 20971520 bytes",
        "stream: every 4096 clocks, 16777216 bytes",
        "thread trace: with instructions, 1048576 bytes",
    ];
    assert_eq!(log, expected);
}

#[test]
fn settings_that_the_extension_cannot_honour_are_refused() {
    under(TestLayer::amd, |rig| {
        let plan =
            rig.context().plan_for(SampleType::StreamingAndInstructions, ["TA.15[0]"]).unwrap();
        let refused = |change: fn(&mut Settings)| {
            let mut settings = Settings::default();
            change(&mut settings);
            matches!(rig.context().session_with(&plan, &settings), Err(Error::BadSetting(_)))
        };
        assert!(refused(|it| it.interval = Some(Interval::Clocks(31))));
        assert!(refused(|it| it.interval = Some(Interval::Time(TIMEOUT))));
        assert!(refused(|it| (it.instruction_mask, it.compute_unit) = (1, 3)));
    });
}

#[test]
fn clocks_are_restored_when_the_context_closes() {
    let log = under(TestLayer::amd, |rig| {
        rig.context().set_clock_mode(ClockMode::Profiling).unwrap();
        rig.context().set_clock_mode(ClockMode::Peak).unwrap();
    });
    assert_eq!(log, ["clocks: profiling", "clocks: peak", "clocks: default"]);
}

#[test]
fn a_driver_without_clock_modes_is_not_asked_to_set_them() {
    let log = under(
        || TestLayer::amd().with("CLOCK_MODES", 0),
        |rig| {
            assert!(matches!(
                rig.context().set_clock_mode(ClockMode::Peak),
                Err(Error::Unsupported(_))
            ));
        },
    );
    assert!(log.is_empty());
}

#[test]
fn a_session_that_is_abandoned_is_destroyed_with_the_context() {
    under(TestLayer::amd, |rig| {
        let session =
            rig.context().session(&rig.context().plan(["PrimitivesIn"]).unwrap()).unwrap();
        let commands = rig.begin(ListKind::Primary).unwrap();
        let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
        list.sample(SampleId(0), || rig.record(commands, &groups(1))).unwrap();
    });
}
