use gputally_spool::Api;

use crate::common::*;
use crate::gputally;

/// A folder with the profiles `base`, `same` and `more`, the last with a fifth more threads.
fn profiles() -> Spool {
    let place = Spool::new();
    for (name, blocks) in [("base", 100), ("same", 100), ("more", 120)] {
        let spool = Spool::of([gpu(Api::Cuda, 1), kernel(0, "k", blocks), launch(0, 0, 9)]);
        gputally_capture::build(&spool.folder(), &place.path(name)).unwrap();
    }
    place
}

#[test]
fn the_status_is_1_only_when_a_rule_trips() {
    let place = profiles();
    let status = |arguments: &str| gputally(&place, arguments).status;
    assert_eq!(status("diff base same --fail-if compute_invocations>+5%"), 0);
    assert_eq!(status("diff base more --fail-if calls>+0 --fail-if compute_invocations>+5%"), 1);
    assert_eq!(status("diff base more"), 0);
}

#[test]
fn an_unmeasured_metric_a_bad_rule_and_a_bad_file_are_errors() {
    let place = profiles();
    gputally(&place, "diff base same --fail-if instructions>+5%")
        .assert_refused("cannot be checked");
    gputally(&place, "diff base same --fail-if time_ns").assert_refused("quote it");
    gputally(&place, "diff base absent").assert_refused("absent cannot be read");
}

#[test]
fn markdown_is_written_though_a_rule_trips() {
    let place = profiles();
    assert_eq!(
        gputally(&place, "diff base more --fail-if compute_invocations>+5% -o a.md").status,
        1
    );
    let markdown = std::fs::read_to_string(place.path("a.md")).unwrap();
    assert!(markdown.contains("| `compute_invocations` | 25600 | 30720 | +20% |"), "{markdown}");
}

#[test]
fn a_rule_that_the_timed_calls_cannot_decide_is_an_error_unless_another_trips() {
    use gputally_spool::{Api, Call, CallId, CallKind, Issued, Record, WorkId};
    let place = Spool::new();
    // Every 20th call is timed, and takes from 0.1 to 1.1 ms, with no pattern that the runs share.
    for (name, stride, calls) in [("a", 3, 400), ("b", 7, 401)] {
        let ran = |call: u32| {
            let (after_ns, time_ns) = (2_000_000 * u64::from(call), call / 20 * stride % 11 + 1);
            let kind = CallKind::Untimed { issued: Issued::Work(WorkId(0)), queue: 7 };
            let (id, span) = (CallId(call), span(after_ns, 1));
            let untimed = Call { id, thread: 1, span, kind, stack: None, scope: None, added_ns: 0 };
            let timed =
                call.is_multiple_of(20).then(|| launch(0, after_ns, 100_000 * u64::from(time_ns)));
            timed.unwrap_or(Record::Call(untimed))
        };
        let head = [gpu(Api::Cuda, 1), kernel(0, "erratic", 1)];
        let spool = Spool::of(head.into_iter().chain((0..calls).map(ran)));
        std::fs::copy(spool.build().path(), place.path(name)).unwrap();
    }
    let diff = gputally(&place, "diff a b --fail-if time_ns>+5% -o a.md");
    assert!(diff.status == 2 && diff.stderr.contains("--trace-all"), "{diff:?}");
    let markdown = std::fs::read_to_string(place.path("a.md")).unwrap();
    assert!(markdown.contains("could not be decided") && markdown.contains("`erratic`: "));
    let json = gputally(&place, "diff a b --fail-if time_ns>+5% --format json").json();
    assert_eq!(json["rules"][0]["undecided"][0]["name"], "erratic");
    assert_eq!(gputally(&place, "diff a b --fail-if time_ns>+5% --fail-if calls>+0").status, 1);
    assert_eq!(gputally(&place, "diff a b --fail-if time_ns>+200%").status, 0);
}

#[test]
fn two_binaries_are_compared_by_their_occupancy() {
    const KEY: &[u8] = b".vgpr_count";
    let place = profiles();
    let mut binary = include_bytes!("../../../occupancy/tests/fixtures/gfx90a.co").to_vec();
    std::fs::write(place.path("a.co"), &binary).unwrap();
    // MessagePack holds a number under 128 in the byte after its key.
    let key = binary.windows(KEY.len()).rposition(|bytes| bytes == KEY).unwrap();
    binary[key + KEY.len()] = 127;
    std::fs::write(place.path("b.co"), &binary).unwrap();
    assert_eq!(gputally(&place, "diff a.co a.co --fail-if occupancy<-10%").status, 0);
    let diff = gputally(&place, "diff a.co b.co --fail-if occupancy<-10% --format json");
    assert_eq!(diff.status, 1, "{diff:?}");
    // 512 VGPRs hold 4 waves of 128, in 8 slots.
    assert_eq!(diff.json()["rules"][0]["breaches"][0]["after"], 0.5);
    gputally(&place, "diff base b.co").assert_refused("two of a kind");
    gputally(&place, "diff a.co b.co --arch sm_90").assert_refused("it has gfx90a");
}

#[cfg(unix)]
#[test]
fn a_real_program_is_stopped_for_a_fifth_more_work_and_passes_with_the_same() {
    let place = Spool::new();
    for (name, repeats) in [("base", 5), ("same", 5), ("more", 6)] {
        let script = r#""$0" demo --workload;"#.repeat(repeats);
        let mut run = crate::command(&place);
        run.args(["run", "-o", name, "--", "sh", "-c", &script, env!("CARGO_BIN_EXE_gputally")]);
        let output = run.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let diff =
        |name| gputally(&place, &format!("diff base {name} --fail-if compute_invocations>+5%"));
    let (same, more) = (diff("same"), diff("more"));
    assert_eq!((same.status, more.status), (0, 1), "{same:?} {more:?}");
    assert!(more.stdout.contains("+20%"), "{more:?}");
}
