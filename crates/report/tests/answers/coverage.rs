//! Reports of runs that were timed in part, that measuring slowed, or that lack something.

use gputally_profile::Quality;
use gputally_report::findings::Finding;
use gputally_report::{Report, json, table};
use gputally_spool::*;

use crate::common::*;

const MS: u64 = 1_000_000;

/// A kernel of 1 ms, issued at `after_ms`.
fn issued(after_ms: u64, is_timed: bool, added_ms: u64, scope: Option<u32>) -> Vec<Record> {
    let (id, issued) = (CallId(after_ms as u32), Issued::Work(WorkId(0)));
    let kind =
        if is_timed { CallKind::Timed(Some(1)) } else { CallKind::Untimed { issued, queue: 7 } };
    let (span, added_ns, scope) =
        (span(after_ms * MS, 0), (added_ms * MS) as u32, scope.map(ScopeId));
    let ran =
        is_timed.then(|| Record::Ran(Ran { call: Some(id), ..plain_launch(0, after_ms * MS, MS) }));
    let call = Call { id, thread: 1, span, kind, stack: None, scope, added_ns };
    [Record::Call(call)].into_iter().chain(ran).collect()
}

fn report(events: impl IntoIterator<Item = Record>) -> Report {
    let head = [run(Mode::Sampled, &[]), process(41, None), gpu(Api::Cuda, 1), kernel(0, "k", 999)];
    let exit = Record::Exit(Exit { status: 0, end_ns: START_NS + 4000 * MS });
    let scopes = [scope(0, None, "even"), scope(1, None, "odd")];
    Report::new(Spool::of(head.into_iter().chain(scopes).chain(events).chain([exit])).build())
}

fn idle(report: &Report) -> Option<Finding> {
    report.findings().unwrap().into_iter().find(|finding| finding.rule == "gpu-idle")
}

fn text(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn idle_time_covers_the_launches_that_were_not_timed() {
    let every = |ms: u64| report((0..1000).flat_map(|n| issued(n * ms, n % 50 == 0, 0, None)));
    assert_eq!(idle(&every(1)), None);
    let finding = idle(&every(4)).unwrap();
    assert!(finding.evidence.contains("no work for 75"), "{}", finding.evidence);
    assert_eq!(finding.quality, Quality::Sampled);
}

#[test]
fn what_measuring_cost_is_told_and_is_not_the_programs_idle_time() {
    let slowed = |added_ms| report((0..1000).flat_map(|n| issued(n * 4, true, added_ms, None)));
    assert_eq!(idle(&slowed(3)), None);
    let (report, options) = (slowed(2), table::Options::default());
    assert!(idle(&report).unwrap().evidence.contains("no work for 50"));
    let table = text(|out| table::write(&report, options, out));
    assert!(table.contains("Every launch was timed; measuring cost about 2.00 s, 50"), "{table}");
}

#[test]
fn time_that_was_not_recorded_is_not_idle_and_only_a_loss_makes_totals_a_bound() {
    for (cause, is_whole) in [(GapCause::GateClosed, true), (GapCause::NoRoom, false)] {
        let (from_ns, to_ns) = (START_NS + 500 * MS, Some(START_NS + 3000 * MS));
        let busy = |from: u64| (from..from + 500).flat_map(|ms| issued(ms, true, 0, None));
        let gap = Record::Gap(Gap { cause, from_ns, to_ns, missing: None });
        let report = report(busy(0).chain([gap]).chain(busy(3000)));
        assert_eq!(idle(&report), None);
        let table = text(|out| table::write(&report, table::Options::default(), out));
        assert_eq!(table.contains("At least 1,000 launches"), !is_whole, "{table}");
        let json: serde_json::Value =
            serde_json::from_str(&text(|out| json::write(&report, out))).unwrap();
        assert_eq!(json["coverage"]["whole"], is_whole);
        assert_eq!(json["coverage"]["lacks"][0]["to_ns"], to_ns.unwrap());
    }
}

#[test]
fn ranges_share_out_the_whole_time_though_only_one_of_them_was_ever_timed() {
    let report = report((0..1000).flat_map(|n| issued(n, n % 50 == 0, 0, Some(n as u32 % 2))));
    let ranges = report.profile.by_range(9).unwrap().rows;
    let seen = ranges.iter().map(|it| (it.total_time_ns(), it.cells[0].quality_text()));
    let expected =
        [20, 0].map(|timed| (Some(5e8), format!("sampled: {timed} of 500 calls were timed")));
    assert_eq!(Vec::from_iter(seen), expected);
}
