//! Sessions on Direct3D 11 and 12. On Linux, `wine.rs` builds these tests and runs them.

#![cfg(windows)]
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call on the test's own device")]

mod conformance;
mod dxbc;
mod faults;
mod lists;
mod rig11;
mod rig12;
mod scene;
mod times;

use std::time::Duration;

use gputally_conformance::{Rig, Workload};
use gputally_core::{Context, ListKind, SampleId, Value};

const TIMEOUT: Duration = Duration::from_secs(20);
const TRIANGLES: Workload = Workload::Triangles { count: 2, scissor: [8, 4] };

/// The object that a call writes through its last argument.
#[track_caller]
fn made<T>(create: impl FnOnce(*mut Option<T>) -> windows::core::Result<()>) -> T {
    let mut object = None;
    create(&mut object).unwrap();
    object.unwrap()
}

/// These counters' values for one workload, on a context of the rig's device.
fn measure<R: Rig>(
    rig: &R,
    context: &Context<R::Api>,
    counters: &[&str],
    work: Workload,
) -> Vec<Value> {
    let session = context.session(&context.plan(counters).unwrap()).unwrap();
    let commands = rig.begin(ListKind::Primary).unwrap();
    let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
    list.sample(SampleId(0), || rig.record(commands, &work)).unwrap();
    list.end().and(rig.end(commands)).and(rig.submit(commands)).unwrap();
    let results = session.end().unwrap().wait(TIMEOUT).unwrap();
    results.sample(SampleId(0)).unwrap().values()
}
