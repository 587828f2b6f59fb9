//! Mesa's real driver for AMD, under the shim that lets it start with no GPU. Nothing executes
//! there, so this goes as far as recording.

use std::process::Command;

use gputally_conformance::opengl::OpenGlRig;
use gputally_conformance::{Rig, Workload};
use gputally_core::SampleId;
use gputally_opengl::Flavour;

#[test]
#[ignore = "needs Mesa's backports: run scripts/test --all"]
fn every_monitor_group_is_listed_planned_and_recorded() {
    if std::env::var_os("AMDGPU_GPU_ID").is_some() {
        return [Flavour::Desktop, Flavour::Embedded].into_iter().for_each(record_every_group);
    }
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args(["--ignored", "--nocapture", "every_monitor_group"]);
    let output = test.envs(gputally_test_layer::radv_environment()).output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(out.contains("1 passed") && !err.contains("perfcounter"), "{out}\n{err}");
}

fn record_every_group(flavour: Flavour) {
    let rig = OpenGlRig::new(0, flavour).unwrap();
    assert!(rig.context.info().name.contains("radeonsi"));
    let catalog = rig.context.catalog().unwrap();
    let blocks = &catalog.hardware().blocks;
    assert_eq!(blocks.len(), 73);

    // One event more than each group counts at once, and every query counter.
    let events = blocks.iter().flat_map(|block| {
        (0..block.events.min(block.counters + 1))
            .map(move |event| format!("{}.{event}", block.name))
    });
    let queries = catalog.counters().iter().map(|counter| counter.name().to_owned());
    let plan = rig.context.plan(events.chain(queries)).unwrap();
    // Each of the 8 stage masks takes two.
    assert_eq!(plan.passes().len(), 16);

    let session = rig.context.session(&plan).unwrap();
    for pass in session.passes() {
        let mut list = pass.command_list(()).unwrap();
        let draw = || rig.record((), &Workload::Triangles { count: 1, scissor: [8, 8] });
        list.sample(SampleId(0), draw).and(list.end()).unwrap();
        rig.check_errors().unwrap();
    }
    session.end().unwrap().poll().unwrap();
    rig.check_errors().unwrap();
}
