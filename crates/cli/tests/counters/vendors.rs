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
