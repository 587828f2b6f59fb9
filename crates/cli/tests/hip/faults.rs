//! What is not known or not there: the program runs, and gets what can be had.

use serde_json::json;

use crate::exact::reason;
use crate::machine::{MI100, MI300X, Machine};
use crate::tracing::{assert_launches, profile};

#[test]
#[ignore = "needs ROCm"]
fn what_amds_opencl_driver_issues_is_left_to_the_opencl_layer() {
    let run = profile(&[], "cp direct libamdocl64-stand-in && ./libamdocl64-stand-in once");
    assert!(run.stdout.starts_with("its last took 3000 ns") && run.rows("fill").is_empty());
}

#[test]
#[ignore = "needs ROCm"]
fn with_no_catalog_or_no_aqlprofile_the_launches_are_still_timed() {
    let without_library = Machine::counting(MI300X).set("LD_LIBRARY_PATH", "");
    for (machine, words) in [
        (Machine::counting(MI100), "and not for gfx908"),
        (without_library, "install ROCm's package hsa-amd-aqlprofile"),
    ] {
        let run = machine.profile(&["--exact"], "./program loop 5");
        run.assert_said(words);
        assert!(reason(run.row("fill"), "instructions").contains(words));
        assert_launches(run.row("fill"), 5, 128);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn an_unknown_packet_goes_on_and_is_told_of() {
    let run = profile(&[], "./direct unknown");
    run.assert_said("packets of type 0 and format 9");
    assert_eq!(run.rows("fill").len(), 2);
}

#[test]
#[ignore = "needs ROCm"]
fn an_unknown_runtime_is_left_alone_and_named() {
    profile(&[], "./direct future").assert_said("table for tools has the version 99");
}

#[test]
#[ignore = "needs ROCm"]
fn a_runtime_that_does_not_load_the_probe_is_explained() {
    let script = "HSA_TOOLS_LIB= ./program loop 5000";
    profile(&[], script).assert_said("lost gputally's part of HSA_TOOLS_LIB");
    let script = "HSA_TOOLS_LIB= ./program steps 3";
    profile(&[], script).assert_said("ROCm's runtime never loaded the probe");
    let machine = Machine::with(MI300X, 1).set("SIMULATED_DENIAL", "1");
    let run = machine.profile(&[], "./direct patient; echo done");
    run.assert_said("this user may not open /dev/kfd");
    run.assert_said("usermod -aG render");
}

#[test]
#[ignore = "needs ROCm"]
fn another_tool_sees_all_that_it_would_and_never_spoils_a_time() {
    let beside_tool = || Machine::counting(MI300X).set("HSA_TOOLS_LIB", "./other_tool.so");
    let run = beside_tool().profile(&["--exact"], "./program loop 20");
    run.assert_said("the other tool saw 40 dispatches");
    assert_launches(run.row("fill"), 20, 128);
    assert_eq!(run.row("fill")["metrics"]["instructions"], 3 * 32 * 128);

    let run =
        beside_tool().set("OTHER_TOOL_TRACES", "1").profile(&["--exact"], "./program loop 20");
    run.assert_said("the other tool saw 40 dispatches");
    run.assert_said("another tool was tracing ROCm's kernels");
    let row = run.row("fill");
    let found = json!([row["calls"], row["metrics"]["time_ns"], row["metrics"]["instructions"]]);
    assert_eq!(found, json!([20, null, null]));
}

#[test]
#[ignore = "needs ROCm"]
fn a_tool_that_takes_the_queues_from_us_is_told_of() {
    let run = profile(&[], "HSA_TOOLS_LIB=\"$HSA_TOOLS_LIB ./other_tool.so\" ./program loop 20");
    run.assert_said("another tool has taken over some of the program's ROCm queues");
}
