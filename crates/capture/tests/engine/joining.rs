//! How calls and their launches find each other.

use gputally_profile::HostCallKind;

use crate::*;

#[test]
fn a_launch_gets_its_calls_thread_time_and_range_whichever_record_comes_first() {
    let call = |id, after_ns| {
        let call = plain_call(id, after_ns, CallKind::Timed(Some(1)));
        Record::Call(Call { scope: Some(ScopeId(0)), thread: id, added_ns: 300, ..call })
    };
    let events = [call(1, 0), ran(1, 0, 7, 4000, 10), ran(2, 1, 7, 9000, 10), call(2, 5000)];
    let profile = spool_of([scope(0, None, "step")].into_iter().chain(events)).build();
    let seen =
        launches(&profile).into_iter().map(|it| (it.thread, it.issued_ns, it.scope, it.call_ns));
    let expected =
        [(1, 0), (2, 5000)].map(|(id, ns)| (Some(id), Some(START_NS + ns), Some(0), Some(2000)));
    assert_eq!(Vec::from_iter(seen), expected);
    assert_eq!(profile.calls().count(), 0);
    assert_eq!(profile.summary().processes[0].added_ns, Some(600));
}

#[test]
fn a_call_of_several_launches_and_a_wait_are_the_hosts_calls() {
    let profile = spool_of([
        Record::Call(plain_call(1, 0, CallKind::Timed(None))),
        Record::Call(plain_call(1, 3000, CallKind::Wait)),
        ran(1, 0, 7, 4000, 10),
        ran(1, 1, 7, 5000, 10),
        settled(MS),
    ])
    .build();
    let calls = profile.calls().flatten().map(|call| call.kind);
    assert!(calls.eq([HostCallKind::Launch, HostCallKind::Wait]));
    let issues = launches(&profile).into_iter().map(|it| (it.issued_ns, it.call_ns));
    assert!(issues.eq([(Some(START_NS), None); 2]));
    assert!(profile.summary().coverage.is_whole());
}

#[test]
fn an_id_may_be_used_again_while_earlier_calls_still_wait() {
    let repeats = (1..4).flat_map(|n| timed(9, 1, n * MS, 10));
    let events = [timed_call(1, 0)].into_iter().chain(repeats).chain([ran(1, 0, 8, 9 * MS, 10)]);
    let issues = launches(&spool_of(events).build()).into_iter().map(|it| it.issued_ns.unwrap());
    assert!(issues.eq([1, 2, 3, 0].map(|n| START_NS + n * MS)));
}

#[test]
fn a_record_that_comes_after_the_probe_has_settled_is_joined_and_no_loss() {
    let late_launch = [timed_call(1, 0), settled(MS), ran(1, 0, 7, 4000, 10)];
    let late_call = [ran(2, 1, 7, 2 * MS, 10), settled(3 * MS), timed_call(2, 2 * MS - 9)];
    let profile = spool_of([late_launch, late_call].concat()).build();
    assert_eq!(launches(&profile).len(), 2);
    assert_eq!(launches(&profile)[0].call_ns, Some(2000));
    assert_eq!(profile.summary().coverage.lacks, []);
}

#[test]
fn a_process_that_declares_one_gpu_twice_holds_the_sum() {
    let Record::Device(mut again) = gpu(Api::Cuda, 1) else { unreachable!() };
    again.id = DeviceId(1);
    let holds = |id, bytes| {
        Record::MemoryInUse(MemoryInUse { device: DeviceId(id), at_ns: START_NS, bytes })
    };
    let profile = spool_of([Record::Device(again), holds(0, 5), holds(1, 70), holds(0, 1)]).build();
    let levels = Vec::from_iter(profile.memory().flatten().map(|it| it.bytes));
    assert_eq!((&levels[..3], levels.last()), (&[5, 75, 71][..], Some(&0)));
}
