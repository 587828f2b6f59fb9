//! Adding rows up, dividing them, and naming the slow rank.

use gputally_profile::{Grouping, Merger, NO_RANGE, Roster, Summary};
use gputally_spool::*;

use crate::common::*;
use crate::{known, row};

/// One rank's profile: its own work, then an all-reduce.
fn rank(number: u32, work_ns: u64, collective_ns: u64) -> Summary {
    let kernels = [kernel(0, "gemm", 1), kernel(1, "ncclDevKernel_AllReduce_Sum_f32_RING_LL", 1)];
    let head = [run(Mode::Sampled, &[]), process(7, Some(number)), gpu(Api::Cuda, number as u8)];
    let launches = [launch(0, 0, work_ns), launch(1, work_ns, collective_ns)];
    Spool::of([&head[..], &kernels, &launches].concat()).build().summary().clone()
}

fn job(times: &[(u64, u64)]) -> Summary {
    let ranks: Vec<_> = (0..).zip(times).map(|(n, &(work, wait))| rank(n, work, wait)).collect();
    Merger::merge(&ranks, Grouping::Shape)
}

/// The notices on a merge of these ranks, each from a run that began so many seconds late.
fn roll_call(runs: &[(u32, u64)]) -> Result<Vec<String>, String> {
    let mut roster = Roster::default();
    for (file, &(number, late_s)) in runs.iter().enumerate() {
        let mut summary = rank(number, 100, 1);
        let start_ns = START_NS + late_s * 1_000_000_000;
        (summary.run.start_ns, summary.run.end_ns) = (Some(start_ns), Some(start_ns + 1000));
        summary.run.exit_status = Some(0);
        roster.admit(format!("f{file}").as_ref(), &summary).map_err(|it| it.to_string())?;
    }
    let notices = roster.finish().map_err(|it| it.to_string())?;
    Ok(notices.into_iter().map(|notice| notice.cause).collect())
}

#[test]
fn a_run_is_refused_under_a_second_name_and_a_rank_from_a_second_start() {
    assert_eq!(roll_call(&[(0, 0), (1, 0), (2, 1)]), Ok(vec![]));
    let error = |runs| roll_call(runs).unwrap_err();
    assert!(error(&[(0, 0), (1, 0), (0, 0)]).starts_with("f2 holds the same run as f0"));
    assert!(error(&[(0, 0), (0, 5), (1, 5)]).starts_with("f1 and f0 both hold rank 0"));
    assert!(roll_call(&[(0, 0), (0, 5)]).unwrap()[0].starts_with("separate runs"));
}

#[test]
fn missing_ranks_and_ranks_of_another_start_are_named() {
    let notice = |runs| roll_call(runs).unwrap().join("; ");
    assert!(notice(&[(0, 0), (2, 0)]).starts_with("rank 1 is missing"));
    assert!(notice(&[(1, 0), (2, 0), (6, 0)]).starts_with("ranks 0, 3 to 5 are missing"));
    assert!(notice(&[(0, 0), (1, 3601)]).starts_with("f1 began 3600 s after f0 ended"));
    assert_eq!(notice(&[(3, 0)]), "");
}

#[test]
fn the_launchers_own_word_tells_of_a_missing_last_rank_and_of_another_start() {
    let mut roster = Roster::default();
    for (number, job) in [(0, "a"), (1, "b")] {
        let mut summary = rank(number, 100, 1);
        (summary.run.rank, summary.run.ranks) = (Some(number), Some(3));
        summary.run.job = Some(job.into());
        roster.admit(job.as_ref(), &summary).unwrap();
    }
    let notices = roster.finish().unwrap();
    assert_eq!(notices[0].cause, "a and b are of different starts of the job");
    assert!(notices[1].cause.starts_with("rank 2 is missing"));
}

#[test]
fn like_devices_share_their_rows_unless_asked_not_to() {
    let ranks = [rank(0, 100, 1), rank(1, 300, 1)];
    let merged = Merger::merge(&ranks, Grouping::Shape);
    assert_eq!((merged.devices.len(), merged.devices[0].count), (1, 2));
    let gemm = row(&merged, "gemm");
    assert_eq!(
        (gemm.calls, gemm.time_ns(), gemm.cells[0].deviation),
        (2, Some(200.0), Some(100.0))
    );
    assert_eq!(Merger::merge(&ranks, Grouping::Device).rows.len(), 4);
}

#[test]
fn the_slow_rank_is_found_though_all_take_the_same_total_time() {
    let slow = job(&[(100, 60), (101, 59), (150, 10), (99, 61)]).straggler().unwrap();
    assert_eq!((slow.rank.number, slow.works_longer, slow.usual_work_ns), (2, true, 100.0));
}

#[test]
fn a_rank_with_a_slow_host_is_the_one_that_waits_least() {
    let slow = job(&[(100, 60), (100, 5), (101, 60), (100, 62)]).straggler().unwrap();
    assert_eq!((slow.rank.number, slow.works_longer), (1, false));
}

#[test]
fn even_ranks_and_a_single_one_have_no_slow_rank() {
    assert_eq!(job(&[(100, 20), (102, 18), (101, 19)]).straggler(), None);
    assert_eq!(job(&[(100, 20)]).straggler(), None);
}

#[test]
fn over_shapes_a_percentage_averages_by_time_and_a_gap_is_filled_by_time() {
    let profile = Spool::of([
        gpu(Api::Cuda, 1),
        metric(0, "hit", "percent"),
        metric(1, "instructions", "count"),
        kernel(0, "k", 1),
        kernel(1, "k", 2),
        launch(0, 0, 900),
        launch(1, 0, 100),
        estimate(0, 0, sampled(10.0), 1),
        estimate(1, 0, sampled(60.0), 1),
        estimate(0, 1, gputally_profile::Value::exact(1800.0), 1),
    ])
    .build();
    let merged = Merger::merge([profile.summary()], Grouping::Name);
    assert_eq!(known(&merged, "k", "hit").0, Some(15.0));
    assert_eq!(
        known(&merged, "k", "instructions"),
        (Some(1000.0), "sampled: known for 1 of 2 calls".into())
    );
}

#[test]
fn a_range_holds_the_launches_issued_in_it() {
    let profile = everything().build();
    let summary = profile.by_range(usize::MAX).unwrap();
    let totals = |name| (row(&summary, name).calls, row(&summary, name).total_time_ns());
    assert_eq!(totals("step / forward"), (2, Some(904_000.0)));
    assert_eq!(totals(NO_RANGE), (2, Some(1_300_000.0)));
    assert_eq!(summary.total_time_ns(), profile.summary().total_time_ns());
    assert_eq!(&*profile.by_range(1).unwrap().rows[1].name, "step");
}

#[test]
fn a_ranges_interval_takes_in_how_its_launches_differ_from_the_rest_of_their_row() {
    // The kernel does 1,000 instructions for each nanosecond, and its mean is known to 2%.
    let doubts = |times_ns: [u64; 2]| {
        let head = [gpu(Api::Cuda, 1), metric(0, "instructions", "count"), kernel(0, "k", 1)];
        let launches = (0..).zip(["first", "second"]).zip(times_ns).flat_map(|((id, name), ns)| {
            let launch = plain_launch(0, 10_000 * u64::from(id), ns);
            [scope(id, None, name), Record::Ran(Ran { scope: Some(ScopeId(id)), ..launch })]
        });
        let Record::Estimate(mean) = estimate(0, 0, sampled(5e6), 2) else { unreachable!() };
        let mean = Record::Estimate(Estimate { uncertainty: Some(0.02), ..mean });
        let profile = Spool::of(head.into_iter().chain(launches).chain([mean])).build();
        let summary = profile.by_range(1).unwrap();
        let cell = |name| summary.cell(row(&summary, name), "instructions").unwrap();
        ["first", "second"].map(|name| (100.0 * cell(name).uncertainty.unwrap()).round())
    };
    assert_eq!(doubts([5000, 5000]), [2.0, 2.0]);
    assert_eq!(doubts([1000, 9000]), [80.0, 80.0], "1 and 9 million are 80% from 5");
}

/// The range `frame`, which holds one launch of each kind: with its time, and its count if any.
fn frame(name: &str, launches: &[(WorkKind, u64, Option<u64>)]) -> Summary {
    let head = [gpu(Api::Vulkan, 1), metric(0, name, "count"), scope(0, None, "frame")];
    let launches = launches.iter().zip(0..).flat_map(|(&(kind, time_ns, count), id)| {
        let counts = Vec::from_iter(count.map(|count| (MetricId(0), count)));
        let launch = Ran { scope: Some(ScopeId(0)), counts, ..plain_launch(id, 0, time_ns) };
        [work(id, kind, &id.to_string()), Record::Ran(launch)]
    });
    Spool::of(head.into_iter().chain(launches)).build().by_range(1).unwrap()
}

#[test]
fn work_that_cannot_have_a_count_adds_nothing_to_its_range_and_keeps_it_exact() {
    for (name, kind) in [
        ("input_vertices", WorkKind::Draw),
        ("clipper_input_primitives", WorkKind::Draw),
        ("copy_bytes", WorkKind::Copy),
    ] {
        let summary = frame(name, &[(kind, 10, Some(36)), (WorkKind::Dispatch, 990, None)]);
        assert_eq!(known(&summary, "frame", name), (Some(18.0), "exact".into()), "{name}");
    }
}

#[test]
fn an_uncounted_draw_is_filled_in_from_the_draws_alone() {
    use WorkKind::{Dispatch, Draw};
    let summary =
        frame("input_vertices", &[(Draw, 10, Some(30)), (Dispatch, 990, None), (Draw, 20, None)]);
    assert_eq!(known(&summary, "frame", "input_vertices").0, Some((30.0 + 60.0) / 3.0));
}

#[test]
fn a_range_whose_draws_were_not_counted_says_so_and_is_no_zero_when_merged() {
    let of = |count| {
        frame("input_vertices", &[(WorkKind::Dispatch, 990, None), (WorkKind::Draw, 10, count)])
    };
    let uncounted = known(&of(None), "frame", "input_vertices");
    assert_eq!(uncounted, (None, "unavailable: it was not collected in this run".into()));
    let merged = Merger::merge(&[of(None), of(Some(36))], Grouping::Name);
    let filled = (Some(18.0), "sampled: known for 2 of 4 calls".into());
    assert_eq!(known(&merged, "frame", "input_vertices"), filled);
}

#[test]
fn a_counter_asked_for_in_two_spellings_is_one_metric() {
    let of = |name| {
        let head = [metric(0, name, "count"), gpu(Api::Vulkan, 1), work(0, WorkKind::Draw, "d")];
        Spool::of(head.into_iter().chain([counted(0, 10, &[(0, 6)])])).build().summary().clone()
    };
    let portable = of("Input_Vertices");
    assert_eq!(known(&portable, "d", "input_vertices"), (Some(6.0), "exact".into()));
    assert!(portable.metrics.iter().all(|metric| metric.name != "Input_Vertices"));
    let merged = Merger::merge(&[of("Waves"), of("waves")], Grouping::Shape);
    assert_eq!(known(&merged, "d", "waves"), (Some(6.0), "exact".into()));
}

#[test]
fn processes_that_share_a_gpu_keep_their_own_times() {
    let spool = Spool::new();
    for (pid, time_ns) in [(1, 100), (2, 300)] {
        let head = [process(pid, Some(pid)), gpu(Api::Cuda, 1), kernel(0, "k", 1)];
        spool.file("probe", head.into_iter().chain([launch(0, 0, time_ns)]));
    }
    let parts = spool.build().rows_by_process().unwrap();
    let times: Vec<_> = parts.iter().map(|(process, row)| (*process, row.time_ns())).collect();
    assert_eq!(times, [(Some(0), Some(100.0)), (Some(1), Some(300.0))]);
}
