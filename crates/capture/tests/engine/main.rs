//! The engine, fed with events as the probes write them.

#[path = "../../../profile/tests/common/mod.rs"]
mod common;
mod coverage;
mod following;
mod joining;
mod long_runs;
mod overlap;
mod untimed;

use gputally_profile::{Cell, Profile};
use gputally_spool::*;

use crate::common::*;

const MS: u64 = 1_000_000;

/// A process with one GPU, and the kernels `a`, `b` and `c`.
fn head(pid: u32, api: Api) -> Vec<Record> {
    let kernels = (0..).zip(["a", "b", "c"]).map(|(id, name)| kernel(id, name, 1));
    [process(pid, None), gpu(api, 1)].into_iter().chain(kernels).collect()
}

fn spool_of(events: impl IntoIterator<Item = Record>) -> Spool {
    Spool::of([run(Mode::Sampled, &[])].into_iter().chain(head(41, Api::Cuda)).chain(events))
}

fn plain_call(id: u32, after_ns: u64, kind: CallKind) -> Call {
    let (id, span) = (CallId(id), span(after_ns, 2000));
    Call { id, thread: 5, span, kind, stack: None, scope: None, added_ns: 0 }
}

fn timed_call(id: u32, after_ns: u64) -> Record {
    Record::Call(plain_call(id, after_ns, CallKind::Timed(Some(1))))
}

fn untimed(issued: Issued, id: u32, after_ns: u64) -> Record {
    Record::Call(plain_call(id, after_ns, CallKind::Untimed { issued, queue: 7 }))
}

fn ran(call: u32, work: u32, queue: u32, after_ns: u64, duration_ns: u64) -> Record {
    Record::Ran(Ran {
        call: Some(CallId(call)),
        queue,
        ..plain_launch(work, after_ns, duration_ns)
    })
}

/// A call, and its launch on queue 7 just after it.
fn timed(id: u32, work: u32, after_ns: u64, duration_ns: u64) -> [Record; 2] {
    [timed_call(id, after_ns), ran(id, work, 7, after_ns + 2000, duration_ns)]
}

fn settled(after_ns: u64) -> Record {
    Record::Settled(START_NS + after_ns)
}

fn time_of<'a>(profile: &'a Profile, name: &str) -> &'a Cell {
    &profile.summary().rows.iter().find(|row| &*row.name == name).unwrap().cells[0]
}

fn launches(profile: &Profile) -> Vec<gputally_profile::Launch> {
    profile.launches().map(Result::unwrap).collect()
}
