//! How records become rows.

use gputally_profile::{Quality, Value};
use gputally_spool::*;

use crate::common::*;
use crate::{known, row};

#[test]
fn files_that_number_things_differently_give_one_row() {
    let profile = everything().build();
    let summary = profile.summary();
    assert_eq!((summary.devices.len(), summary.rows.len()), (1, 4));
    let blur = row(summary, "blur(float*, int)");
    assert_eq!((blur.calls, blur.time_range_ns), (2, Some((900_000.0, 1_100_000.0))));
    assert_eq!(blur.cells[0].deviation, Some(100_000.0));
    assert_eq!(known(summary, "blur", "dram_read_bytes"), (Some(2e9), "sampled".into()));
    assert_eq!(blur.variants.len(), 2);
    assert_eq!(summary.total_time_ns(), 2_204_000.0);
    assert_eq!(summary.processes[0].time_ns, 2_204_000.0);
}

#[test]
fn the_timeline_reads_back() {
    let profile = everything().build();
    let launches: Vec<_> = profile.launches().map(Result::unwrap).collect();
    assert_eq!(launches.len(), 5);
    assert_eq!((launches[2].span, launches[2].queue), (Some(span(300_000, 900_000)), 7));
    assert_eq!(&*profile.scope_paths().unwrap()[launches[2].scope.unwrap()], "step / forward");
    assert_eq!(profile.ranges().last().unwrap().unwrap().span, span(500, 3_000_000));
    let metric = |name| profile.summary().metric(name).unwrap();
    let values = [(metric("dram_read_bytes"), 0.5e9), (metric("tensor_active_percent"), 12.5)];
    assert_eq!(profile.samples().last().unwrap().unwrap().values, values);
}

#[test]
fn work_that_never_ran_has_no_row() {
    let spool =
        Spool::of([gpu(Api::Cuda, 1), kernel(0, "idle", 1), kernel(1, "f", 1), launch(1, 0, 5)]);
    let profile = spool.build();
    assert_eq!(profile.summary().rows.len(), 1);
    assert_eq!(&*profile.summary().rows[0].name, "f", "a C name is not taken for a mangled type");
    assert_eq!(profile.launches().next().unwrap().unwrap().row, 0);
}

#[test]
fn a_mean_is_over_the_launches_that_have_the_value_and_says_so() {
    let untimed = Ran { span: None, ..plain_launch(0, 0, 0) };
    let profile = Spool::of([
        gpu(Api::Vulkan, 1),
        metric(0, "input_vertices", "count"),
        work(0, WorkKind::Draw, "cube"),
        estimate(0, 0, Value::unavailable("the program has a query open"), 0),
        counted(0, 100, &[(0, 30)]),
        counted(0, 200, &[(0, 42)]),
        Record::Ran(untimed),
    ])
    .build();
    let known = |metric| known(profile.summary(), "cube", metric);
    assert_eq!(known("time_ns"), (Some(150.0), "sampled: 2 of 3 calls were timed".into()));
    assert_eq!(known("input_vertices"), (Some(36.0), "sampled: counted on 2 of 3 calls".into()));
}

#[test]
fn each_missing_value_has_the_most_specific_reason() {
    let reason = |metric: &str, reason: &str| {
        let (metric, reason) = (metric.into(), reason.into());
        Record::Unavailable(Unavailable { device: DeviceId(0), metric, reason })
    };
    let profile = Spool::of([
        metric(9, "my_counter", ""),
        gpu(Api::Vulkan, 1),
        metric(0, "instructions", "count"),
        metric(1, "dram_write_bytes", "bytes"),
        reason("instructions", "of the device"),
        reason("time_ns", "no timestamps"),
        work(0, WorkKind::Dispatch, "blur"),
        estimate(0, 0, Value::unavailable("of the row"), 0),
        estimate(0, 1, sampled(f64::NAN), 1),
        Record::Ran(Ran { span: None, ..plain_launch(0, 0, 0) }),
    ])
    .build();
    for (metric, reason) in [
        ("instructions", "of the row"),
        ("time_ns", "no timestamps"),
        ("input_vertices", "only draws have it"),
        ("dram_write_bytes", "the measurement was not a finite number"),
        ("my_counter", "it was not collected in this run"),
    ] {
        assert_eq!(
            known(profile.summary(), "blur", metric),
            (None, format!("unavailable: {reason}"))
        );
    }
}

#[test]
fn a_later_estimate_replaces_the_files_own_and_the_best_quality_wins_among_files() {
    let head = || [gpu(Api::Cuda, 1), metric(0, "instructions", "count"), kernel(0, "k", 1)];
    let spool = Spool::new();
    let file = |stem, records: &[Record]| spool.file(stem, [&head(), records].concat());
    file(
        "a",
        &[launch(0, 0, 5), estimate(0, 0, sampled(999.0), 1), estimate(0, 0, sampled(10.0), 3)],
    );
    file("b", &[estimate(0, 0, sampled(30.0), 1)]);
    file("c", &[estimate(0, 0, Value::Measured(500.0, Quality::Shared), 100)]);
    assert_eq!(known(spool.build().summary(), "k", "instructions"), (Some(15.0), "sampled".into()));
    file("d", &[estimate(0, 0, Value::exact(16.0), 1)]);
    assert_eq!(known(spool.build().summary(), "k", "instructions"), (Some(16.0), "exact".into()));
}

#[test]
fn an_overlapped_call_makes_the_time_shared() {
    let overlapped = Record::Ran(Ran { overlapped: true, ..plain_launch(0, 0, 30) });
    let profile =
        Spool::of([gpu(Api::Cuda, 1), kernel(0, "k", 1), launch(0, 0, 10), overlapped]).build();
    let expected = (Some(20.0), "shared: 1 of 2 calls overlapped other work".into());
    assert_eq!(known(profile.summary(), "k", "time_ns"), expected);
}

#[test]
fn one_label_over_two_pipelines_has_no_resources() {
    let pipeline = |id, registers| {
        let Record::Work(mut work) = work(id, WorkKind::Dispatch, "pass") else { unreachable!() };
        work.resources.registers = Some(registers);
        Record::Work(work)
    };
    let records =
        [gpu(Api::Vulkan, 1), pipeline(0, 32), pipeline(1, 64), pipeline(2, 32), launch(0, 0, 1)];
    assert_eq!(row(Spool::of(records).build().summary(), "pass").resources, Resources::default());
}

#[test]
fn activity_holds_every_launch_but_the_regions_in_fewer_records() {
    let head = [gpu(Api::Cuda, 1), kernel(0, "k", 1), work(1, WorkKind::Region, "all")];
    let launches = (0..20_000).map(|n| launch(0, n * 100, 25)).chain([launch(1, 0, 2_000_000)]);
    let spool = Spool::of(head.into_iter().chain(launches));
    let activity: Vec<_> = spool.build().activity().map(Result::unwrap).collect();
    assert!(activity.len() < 4000);
    assert_eq!(activity.iter().map(|stretch| stretch.busy_ns).sum::<u64>(), 20_000 * 25);
    assert!(activity.iter().all(|it| it.span.duration_ns == it.launches * 100 - 75));
}

#[test]
fn a_draw_is_never_told_that_only_draws_have_a_count() {
    let reason = Reason::OnlyDraws;
    let lack = Unavailable { device: DeviceId(0), metric: "input_vertices".into(), reason };
    let draw = [work(0, WorkKind::Draw, "cube"), launch(0, 0, 10)];
    let spool = Spool::of([gpu(Api::Vulkan, 1), Record::Unavailable(lack)].into_iter().chain(draw));
    let (_, why) = known(spool.build().summary(), "cube", "input_vertices");
    assert_eq!(why, "unavailable: it was not collected in this run");
}

#[test]
fn listing_a_name_does_not_undo_its_declaration() {
    let spool = Spool::of([metric(0, "hit", "percent"), metric(1, "hit", "")]);
    assert_eq!(spool.build().summary().metrics.last().unwrap().unit, "percent");
}
