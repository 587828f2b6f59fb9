//! Counters that come from a driver: a device that is present, and NVIDIA's chips through CUPTI.

use std::process::Command;

use serde_json::{Value, json};

use crate::{json, names, refusal};

fn with_cupti(arguments: &[&str]) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gputally"));
    command.env("GPUTALLY_CUPTI", gputally_testkit::tool("cupti/13.0/lib"));
    let output = command.args(arguments).args(["--format", "json"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_device_lists_what_it_has_and_plans_it() {
    assert!(names(&["--device", "llvmpipe"]).contains(&"fragment_invocations".into()));
    let plan = json(&["plan", "--device", "llvmpipe", "--counters", "time_ns,samples_passed"]);
    assert_eq!(plan["pass_count"], 1);
    assert!(refusal(&["counters", "--device", "no such GPU"]).contains("llvmpipe"));
}

#[test]
fn a_device_and_an_architecture_do_not_go_together() {
    assert!(
        refusal(&["counters", "--device", "0", "--arch", "gfx11"]).contains("cannot be used with")
    );
}

#[test]
fn an_nvidia_chip_has_the_portable_metrics_over_its_own() {
    let listing = with_cupti(&["counters", "dram_read_bytes", "--arch", "sm_90"]);
    assert_eq!(listing["rows"][0]["inputs"], json!(["dram__bytes_read.sum"]));
}

#[test]
fn cupti_says_how_many_passes_nvidias_metrics_take() {
    let plan = |counters| with_cupti(&["plan", "--arch", "GH100", "--counters", counters]);
    assert_eq!(plan("dram__bytes_read.sum,dram_write_bytes,instructions")["pass_count"], 1);
    assert_eq!(plan("stalls,memory")["passes"][1]["limit"], "driver");
}

#[test]
fn plan_and_counters_know_every_name_that_run_takes() {
    let names = "dram__bytes.sum,launch__grid_size,device__attribute_warp_size";
    let plan = with_cupti(&["plan", "--arch", "sm_90", "--counters", names]);
    assert_eq!((plan["counters"].as_array().unwrap().len(), &plan["pass_count"]), (3, &json!(1)));
    let listing = with_cupti(&["counters", "launch__registers_per_thread", "--arch", "sm_90"]);
    assert_eq!(listing["rows"][0]["group"], "Launch");
    let twin = ["plan", "--arch", "sm_90", "--streaming", "--counters", "smsp__inst_executed.sum"];
    assert_eq!(with_cupti(&twin)["pass_count"], 1);
}

#[test]
fn the_oldest_cupti_plans_the_dram_traffic_that_a_run_samples() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gputally"));
    command.env("GPUTALLY_CUPTI", gputally_testkit::tool("cupti/12.6/lib"));
    let plan = command.args(["plan", "--arch", "sm_90", "--streaming", "--counters", "default"]);
    let shown = String::from_utf8(plan.output().unwrap().stdout).unwrap();
    assert!(shown.contains("in 1 pass") && shown.contains("dram_read_bytes"), "{shown}");
}

#[test]
fn a_cupti_that_needs_a_driver_gives_a_plan_or_says_that() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gputally"));
    command.env("GPUTALLY_CUPTI", gputally_testkit::tool("cupti/13.5/lib"));
    let output = command.args(["plan", "--arch", "sm_90", "--counters", "instructions"]).output();
    let output = output.unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() || said.contains("works only where NVIDIA's driver"), "{said}");
}
