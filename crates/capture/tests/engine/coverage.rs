//! What a profile says that it lacks.

use gputally_profile::{Lack, LackCause};

use crate::*;

/// The profile of a process that leaves without a word after these events.
fn after_sudden_exit(events: impl IntoIterator<Item = Record>) -> Profile {
    let spool = Spool::of([run(Mode::Sampled, &[])]);
    spool.writer("worker").write(head(41, Api::Cuda).into_iter().chain(events)).unwrap();
    spool.build()
}

fn gap(cause: GapCause, from_ms: u64, to_ms: Option<u64>) -> Record {
    let at = |ms| START_NS + ms * MS;
    Record::Gap(Gap { cause, from_ns: at(from_ms), to_ns: to_ms.map(at), missing: None })
}

#[test]
fn a_process_that_leaves_suddenly_with_nothing_unfinished_lost_nothing() {
    let profile = after_sudden_exit(timed(1, 0, 0, 10));
    assert_eq!((profile.summary().rows[0].calls, &profile.summary().notices), (1, &vec![]));
    assert_eq!(profile.summary().coverage.lacks, []);
}

#[test]
fn one_whose_calls_were_not_seen_may_have_lost_its_first_launches_unless_its_gate_was_closed() {
    let unhooked = || Record::TraceSource(TraceSource::Unhooked);
    assert!(after_sudden_exit([unhooked()]).summary().coverage.has(LackCause::CutOff));
    let armed = after_sudden_exit([gap(GapCause::GateClosed, 0, None), unhooked()]);
    assert!(!armed.summary().coverage.has(LackCause::CutOff));
}

#[test]
fn one_with_unfinished_launches_says_how_many() {
    let three = Record::Call(plain_call(2, 1500 * MS, CallKind::Timed(Some(3))));
    let profile = after_sudden_exit([three, ran(2, 0, 7, 1501 * MS, 10), timed_call(3, 1600 * MS)]);
    let summary = profile.summary();
    let (process, from_ns) = (Some(0), Some(START_NS + 1500 * MS));
    let lack = Lack { process, from_ns, missing: Some(3), ..Lack::of(LackCause::Unfinished) };
    assert_eq!((summary.rows[0].calls, &summary.coverage.lacks), (1, &vec![lack]));
    let said = &summary.notices[0].cause;
    assert!(
        said.starts_with("3 launches of process 41 (python) are missing from 1.50 s on"),
        "{said}"
    );
}

#[test]
fn a_loss_keeps_its_stretch_and_a_closed_gate_is_none() {
    let closed = [gap(GapCause::GateClosed, 0, None), gap(GapCause::GateClosed, 0, Some(100))];
    let full = [gap(GapCause::NoRoom, 200, None), gap(GapCause::NoRoom, 200, Some(4200))];
    let profile = spool_of([closed, timed(1, 0, 150 * MS, 10), full].concat()).build();
    let summary = profile.summary();
    assert_eq!(
        summary.coverage.lacks.iter().map(|it| it.process).collect::<Vec<_>>(),
        [Some(0); 2]
    );
    assert!(summary.coverage.losses().map(|it| it.cause).eq([LackCause::NoRoom]));
    let [notice] = &summary.notices[..] else { panic!("{:?}", summary.notices) };
    assert!(notice.cause.contains("missing between 0.20 s and 4.20 s"), "{}", notice.cause);
}

#[test]
fn ranges_past_their_limits_are_told_and_lose_no_launch() {
    let profile = spool_of([launch(0, 0, 10), gap(GapCause::TooManyScopes, 5, None)]).build();
    assert!(profile.summary().coverage.is_whole());
    assert!(profile.summary().notices[0].cause.starts_with("ranges or labels of process 41"));
}

#[test]
fn a_live_spool_is_called_running_and_not_cut_off() {
    let spool = Spool::new();
    let mut writer = spool.writer("probe");
    writer
        .write(head(41, Api::Cuda).into_iter().chain(timed(1, 0, 0, 10)).chain([timed_call(2, MS)]))
        .unwrap();
    assert!(gputally_capture::is_live(&spool.folder()));
    let profile = spool.build();
    assert!(
        profile.summary().coverage.lacks.iter().map(|it| it.cause).eq([LackCause::StillRunning])
    );
    drop(writer);
    assert!(!gputally_capture::is_live(&spool.folder()));
}
