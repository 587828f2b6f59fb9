//! Idle time and its findings, on runs whose every nanosecond is known.

use gputally_profile::Grouping;
use gputally_profile::idle::Cause;
use gputally_report::findings::{self, Finding, ShareOf};
use gputally_report::{Report, Rows, html, json, table};
use gputally_spool::*;
use proptest::prelude::*;

use crate::common::*;

const US: u64 = 1000;
const MS: u64 = 1_000_000;

/// Stacks, by their line in `train.py`.
const LAUNCH: u32 = 10;
const READ: u32 = 20;
const DECODE: u32 = 30;
const WAIT: u32 = 40;
/// A line of PyTorch's loader, called from `READ`.
const LOADER: u32 = 21;

/// A thread that makes one call after another, and the one queue that runs its work.
#[derive(Default)]
struct Program {
    records: Vec<Record>,
    now_ns: u64,
    busy_until_ns: u64,
    /// What measuring adds to each launch's call.
    added_ns: u64,
}

impl Program {
    fn call(&mut self, kind: CallKind, stack: u32, duration_ns: u64, added_ns: u64) -> CallId {
        let (id, stack) = (CallId(self.records.len() as u32), Some(StackId(stack)));
        let (span, added_ns) = (span(self.now_ns, duration_ns), added_ns as u32);
        let call = Call { id, thread: 1, span, kind, stack, scope: None, added_ns };
        self.records.push(Record::Call(call));
        self.now_ns += duration_ns;
        id
    }

    /// Its call takes 5 µs, and an idle queue starts it as that returns.
    fn launch(&mut self, work: u32, time_ns: u64, is_timed: bool) {
        let untimed = CallKind::Untimed { issued: Issued::Work(WorkId(work)), queue: 7 };
        let kind = if is_timed { CallKind::Timed(Some(1)) } else { untimed };
        let call = Some(self.call(kind, LAUNCH, 5 * US + self.added_ns, self.added_ns));
        let start_ns = self.now_ns.max(self.busy_until_ns);
        self.busy_until_ns = start_ns + time_ns;
        let ran = Ran { call, ..plain_launch(work, start_ns, time_ns) };
        self.records.extend(is_timed.then_some(Record::Ran(ran)));
    }

    /// It returns 10 µs after the queue is empty.
    fn wait(&mut self) {
        self.call(
            CallKind::Wait,
            WAIT,
            self.busy_until_ns.saturating_sub(self.now_ns) + 10 * US,
            0,
        );
    }

    /// It is sampled in the middle of each millisecond, or of all of it if that is less.
    fn stay(&mut self, stack: u32, time_ns: u64) {
        for _ in 0..time_ns.div_ceil(MS) {
            self.now_ns += time_ns.min(MS) / 2;
            self.call(CallKind::Sample, stack, 0, 0);
            self.now_ns += time_ns.min(MS) / 2;
        }
    }

    fn repeating(steps: u64, step: impl Fn(&mut Self, u64)) -> Report {
        Report::new(Self::spool(None, steps, step).build())
    }

    fn spool(rank: Option<u32>, steps: u64, step: impl Fn(&mut Self, u64)) -> Spool {
        let mut program = Self::default();
        (0..steps).for_each(|index| step(&mut program, index));
        let lines =
            [LAUNCH, READ, DECODE, WAIT].map(|it| frame(it, None, "/app/train.py", it, "step"));
        let loader = "/lib/python3.12/site-packages/torch/utils/data/dataloader.py";
        let number = 1 + rank.unwrap_or(0);
        let head = [run(Mode::Sampled, &[]), process(number, rank), gpu(Api::Cuda, number as u8)];
        let kernels = [kernel(0, "blur", 100_000), kernel(1, "mix", 100_000)];
        let head = head.into_iter().chain(kernels).chain(lines);
        let head = head.chain([frame(LOADER, Some(READ), loader, 700, "__next__")]);
        Spool::of(head.chain(program.records))
    }
}

/// Each cause, with its line, its time and its gaps.
fn blames(report: &Report) -> Vec<(Cause, u32, u64, u64)> {
    let line = |stack| report.profile.frames().stack(stack).own().unwrap().line.unwrap();
    let blames = report.profile.idle().unwrap().unwrap().blames.iter();
    blames
        .map(|it| (it.cause, line(it.stack.unwrap()), it.whole.time_ns as u64, it.whole.gaps))
        .collect()
}

fn found(report: &Report, rule: &str) -> Option<Finding> {
    findings::find(report).unwrap().into_iter().find(|it| it.rule == rule)
}

#[test]
fn a_gap_is_divided_among_the_wait_the_hosts_lines_the_load_and_the_launch() {
    let report = Program::repeating(101, |it, _| {
        it.stay(READ, 6 * MS);
        it.stay(DECODE, 3 * MS);
        it.call(CallKind::Load, DECODE, MS, 0);
        it.call(CallKind::PageableCopy, READ, 500 * US, 0);
        it.launch(0, 2 * MS, true);
        it.wait();
    });
    let expected = [
        (Cause::Host, READ, 600 * MS, 100),
        (Cause::Host, DECODE, 300 * MS, 100),
        (Cause::Load, DECODE, 100 * MS, 100),
        (Cause::PageableCopy, READ, 50 * MS, 100),
        (Cause::Synchronisation, WAIT, MS, 100),
        (Cause::Launch, LAUNCH, 500 * US, 100),
    ];
    assert_eq!(blames(&report), expected);
    assert_eq!(found(&report, "gpu-idle").unwrap().line.line, Some(READ));
    assert_eq!(found(&report, "recompiling").unwrap().line.line, Some(DECODE));

    let (mut text, mut table) = (Vec::new(), Vec::new());
    json::write(&report, &mut text).unwrap();
    let first = &serde_json::from_slice::<serde_json::Value>(&text).unwrap()["idle"][0];
    assert_eq!((&first["file"], &first["line"]), (&"/app/train.py".into(), &READ.into()));
    assert_eq!((&first["cause"], &first["time_ns"]), (&"host".into(), &(600 * MS).into()));
    table::write(&report, Default::default(), &mut table).unwrap();
    assert!(String::from_utf8(table).unwrap().contains("train.py:20 in step"));
}

#[test]
fn what_measuring_adds_is_no_cause() {
    let report = Program::repeating(101, |it, _| {
        it.added_ns = 300 * US;
        it.launch(0, US, true);
    });
    assert_eq!(blames(&report), [(Cause::Launch, LAUNCH, 400 * US, 100)]);
    assert_eq!(report.profile.idle().unwrap().unwrap().whole.ours_ns, 30e6);
}

#[test]
fn launches_that_were_not_timed_are_not_idle_time_though_their_estimates_fall_short() {
    let queued = Program::repeating(500, |it, step| {
        it.launch(0, if step % 100 == 0 { MS } else { 2 * MS }, step % 100 == 0);
    });
    assert_eq!(blames(&queued), []);
    let awaited = Program::repeating(101, |it, step| {
        it.launch(0, if step == 0 { MS } else { 2 * MS }, step == 0);
        it.wait();
    });
    let expected =
        [(Cause::Launch, LAUNCH, 500 * US, 100), (Cause::Synchronisation, WAIT, 10 * US, 1)];
    assert_eq!(blames(&awaited), expected);
}

#[test]
fn time_that_was_not_recorded_is_not_idle_time() {
    let report = Program::repeating(2, |it, step| {
        it.launch(0, MS, true);
        let (from_ns, to_ns) = (START_NS + 2 * MS, Some(START_NS + 900 * MS));
        let closed = Gap { cause: GapCause::GateClosed, from_ns, to_ns, missing: None };
        it.records.extend((step == 0).then_some(Record::Gap(closed)));
        it.now_ns += 1000 * MS;
    });
    assert_eq!(blames(&report), []);
}

#[test]
fn short_waits_that_were_sampled_stand_for_their_like_and_one_long_wait_does_not() {
    let report = |sampled_ns, every| {
        Program::repeating(101, |it, step| {
            if step % every == 1 {
                it.stay(READ, sampled_ns)
            } else {
                it.now_ns += 400 * US
            }
            it.launch(0, 0, true);
        })
    };
    assert_eq!(blames(&report(400 * US, 10))[0], (Cause::Host, READ, 40 * MS, 100));
    let with_hitch = report(20 * MS, 1000);
    let expected = [(Cause::Host, LAUNCH, 99 * 400 * US, 99), (Cause::Host, READ, 20 * MS, 1)];
    assert_eq!(blames(&with_hitch)[..2], expected);
    assert!(with_hitch.profile.idle().unwrap().unwrap().blames[0].is_before);
}

#[test]
fn work_that_starts_as_another_gpus_ends_waited_for_a_peer() {
    let report = Program::repeating(1, |it, _| {
        let Record::Device(mut other) = gpu(Api::Cuda, 2) else { unreachable!() };
        let Record::Work(mut there) = kernel(2, "there", 1) else { unreachable!() };
        (other.id, there.device) = (DeviceId(1), DeviceId(1));
        it.records.extend([Record::Device(other), Record::Work(there)]);
        [0, 2, 0].into_iter().for_each(|work| it.launch(work, 3 * MS, true));
    });
    assert_eq!(blames(&report), [(Cause::Peer, LAUNCH, 3 * MS, 1)]);
}

#[test]
fn a_wait_in_the_loop_is_worth_no_more_than_the_host_could_have_run_ahead() {
    let saved_in_a_step = |gpu_ns, host_ns, waits: bool| {
        let report = Program::repeating(200, |it, _| {
            it.stay(DECODE, host_ns);
            (0..2).for_each(|work| it.launch(work, gpu_ns / 2, true));
            waits.then(|| it.wait());
        });
        let finding = found(&report, "synchronisation")?;
        assert_eq!((finding.line.line, finding.share_of), (Some(WAIT), ShareOf::ElapsedTime));
        Some((finding.saving_ns / 200.0 / MS as f64).round())
    };
    assert_eq!(saved_in_a_step(5 * MS, 2 * MS, true), Some(2.0));
    assert_eq!(saved_in_a_step(2 * MS, 5 * MS, true), Some(2.0));
    assert_eq!(saved_in_a_step(2 * MS, 5 * MS, false), None);
}

#[test]
fn a_slow_loader_is_found_unless_the_gpu_has_work_meanwhile_or_it_is_slow_only_at_first() {
    let finding = |gpu_ns, slow_steps| {
        let report = Program::repeating(100, |it, step| {
            (step < slow_steps).then(|| it.stay(LOADER, 4 * MS));
            (0..2).for_each(|work| it.launch(work, gpu_ns, true));
        });
        found(&report, "data-loader").map(|it| it.place.unwrap())
    };
    assert_eq!(finding(MS, 100).as_deref(), Some("train.py:20"));
    assert_eq!([finding(3 * MS, 100), finding(100 * US, 3)], [None, None]);
}

#[test]
fn one_line_that_runs_a_whole_framework_is_not_all_its_loaders_or_its_compilers() {
    let report = Program::repeating(100, |it, step| {
        it.stay(LOADER, 2 * MS);
        it.stay(READ, 6 * MS);
        (step % 25 == 10).then(|| it.call(CallKind::Load, READ, 100 * US, 0));
        (0..2).for_each(|work| it.launch(work, US, true));
    });
    assert_eq!(found(&report, "data-loader").unwrap().saving_percent.round(), 25.0);
    assert_eq!(found(&report, "recompiling"), None);
}

#[test]
fn a_hitch_has_the_line_that_the_host_was_on() {
    let report = Program::repeating(100, |it, step| {
        (step == 50).then(|| it.stay(READ, 80 * MS));
        (0..2).for_each(|work| it.launch(work, MS, true));
        it.wait();
    });
    assert_eq!(found(&report, "hitches").unwrap().line.line, Some(READ));
}

#[test]
fn memory_peaks_with_the_processes_that_hold_it_at_once() {
    let held = |after_ns, bytes| {
        Record::MemoryInUse(MemoryInUse { device: DeviceId(0), at_ns: START_NS + after_ns, bytes })
    };
    let spool = Spool::new();
    let levels =
        [[(1, 100), (5, 400), (9, 50)], [(2, 30), (6, 200), (8, 0)], [(20, 1), (21, 590), (22, 2)]];
    for (pid, levels) in (1..).zip(levels) {
        let head = [process(pid, None), gpu(Api::Cuda, 1)];
        spool.file(
            &format!("probe-{pid}"),
            head.into_iter().chain(levels.map(|it| held(it.0, it.1))),
        );
    }
    // The first has ended, with 50 bytes that it never freed, before the third begins.
    let peaks = spool.build().memory_peaks().unwrap();
    assert_eq!((peaks.len(), peaks[0].bytes, peaks[0].at_ns), (1, 600, START_NS + 6));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn work_and_causes_and_our_cost_add_up_to_the_elapsed_time(
        acts in prop::collection::vec((0..5, 1..3000_u64), 2..80),
    ) {
        let report = Program::repeating(1, |it, _| {
            it.added_ns = 2 * US;
            it.launch(0, US, true);
            for &(act, time_us) in &acts {
                match act {
                    0 => it.stay(READ, time_us * US),
                    1 => it.wait(),
                    2 => _ = it.call(CallKind::Allocate, DECODE, time_us * US, US),
                    3 => it.now_ns += time_us * US,
                    _ => it.launch(0, time_us * US, true),
                }
            }
        });
        let (whole, summary) = (report.profile.idle().unwrap().unwrap().whole, &report.summary);
        let elapsed_ns = summary.gpu_span().unwrap().duration_ns as f64;
        let parts_ns = summary.total_time_ns() + whole.idle_ns + whole.ours_ns;
        prop_assert!((parts_ns - elapsed_ns).abs() < 10.0, "{parts_ns} of {elapsed_ns}");
    }
}

/// Ranks of 101 steps, each of which loads for so long, and then works for 2 ms.
fn job(loading_ms: &[u64]) -> (Report, Vec<Spool>) {
    let rank = |(rank, &ms): (u32, &u64)| {
        Program::spool(Some(rank), 101, |it, index| {
            let (device, at_ns, bytes) = (DeviceId(0), START_NS, (1 + ms) * 1000);
            let memory = Record::MemoryInUse(MemoryInUse { device, at_ns, bytes });
            it.records.extend((index == 0).then_some(memory));
            it.stay(LOADER, ms * MS);
            it.launch(0, 2 * MS, true);
            it.wait();
        })
    };
    let spools: Vec<_> = (0..).zip(loading_ms).map(rank).collect();
    let others = Vec::from_iter(spools[1..].iter().map(|it| it.build().path().to_owned()));
    (Report::merged(spools[0].build(), &others, Rows::Work(Grouping::Shape)).unwrap(), spools)
}

fn text_of(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut text = Vec::new();
    write(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn merged_idle_time_is_that_of_all_the_profiles_in_any_order() {
    for (loading_ms, idlest) in [([0, 1, 5], 2), ([5, 0, 1], 0)] {
        let (report, _spools) = job(&loading_ms);
        let json = text_of(|out| json::write(&report, out));
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        // Each of a rank's 100 gaps has 15 µs of waiting and launching, too.
        let idle_ns = 100 * (6 * MS + 3 * 15 * US);
        assert_eq!(json["elapsed"]["whole"]["idle_ns"], idle_ns);
        assert_eq!(json["elapsed"]["whole"]["time_ns"], idle_ns + 3 * 101 * 2 * MS);
        let main = &json["idle"][0];
        assert_eq!([&main["line"], &main["time_ns"], &main["gaps"]], [READ.into(), 600 * MS, 200]);
        assert_eq!([&json["steps"]["rank"], &json["steps"]["median_ns"]], [idlest, 7015 * US]);
        assert_eq!(json["memory"].as_array().unwrap().len(), 3);

        let options = table::Options { width: 200, ..Default::default() };
        let table = text_of(|out| table::write(&report, options, out));
        for words in [
            "the GPUs of all 3 profiles have no work for 50".into(),
            format!("101 steps of 1 launch in rank {idlest}: median 7.0"),
            "In the 3 profiles with steps, the median is from 2.0".into(),
            format!("GPU memory peaked highest in rank {idlest}, at 6"),
        ] {
            assert!(table.contains(&words), "{words}: {table}");
        }
        let loader = found(&report, "data-loader").unwrap();
        assert_eq!(loader.saving_ns, 600e6);
        assert!(loader.evidence.ends_with("That is over all 3 profiles."), "{loader:?}");
        let page = text_of(|out| html::write(&report, out));
        assert!(page.contains(&format!(r#""whose":"rank {idlest}""#)));
    }
}

#[test]
fn one_rank_that_waits_for_data_is_found_among_many_that_do_not() {
    let mut loading_ms = [0; 12];
    loading_ms[7] = 1;
    let (report, _spools) = job(&loading_ms);
    let (loader, idle) =
        (found(&report, "data-loader").unwrap(), found(&report, "gpu-idle").unwrap());
    assert_eq!((loader.saving_ns, loader.line.line), (100e6, Some(READ)));
    assert!(loader.evidence.ends_with("That is in rank 7 alone."), "{loader:?}");
    assert!(idle.evidence.contains("Test GPU of rank 7 has no work for 33"), "{idle:?}");
    let mut ranks = Vec::new();
    let visited = report.each_profile(|it| {
        ranks.push(it.summary().ranks()[0].number);
        Ok::<_, gputally_profile::Error>(())
    });
    assert_eq!((visited.is_ok(), ranks), (true, Vec::from_iter(0..12)));
}
