//! `devices` and `check`.

use gputally_testkit::run;
use serde_json::{Value, json};

use crate::machine::{MI100, MI300X, Machine};

fn answer(machine: Machine, arguments: &[&str]) -> (Option<i32>, Value) {
    let rocm = gputally_testkit::tool("rocm").display().to_string();
    let machine = machine.set("ROCM_PATH", &rocm);
    let output = machine.gputally(arguments).args(["--format", "json"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    (output.status.code(), serde_json::from_slice(&output.stdout).expect(&said))
}

#[test]
#[ignore = "needs ROCm"]
fn each_gpu_is_listed_with_its_counters_as_untried() {
    let (_, listing) = answer(Machine::with(MI300X, 2), &["devices", "--device", "hip"]);
    let row = &listing["rows"][1];
    let found = json!([row["id"], row["name"], row["hardware_source"]]);
    assert_eq!(found, json!(["hip:1", "Simulated GPU (gfx942)", "aqlprofile"]));
    assert!(row["note"].as_str().unwrap().contains("has not run on AMD hardware"));

    let (_, listing) = answer(Machine::with(MI100, 1), &["devices", "--device", "hip"]);
    assert!(listing["rows"][0]["cannot"].to_string().contains("and not for gfx908"));
}

#[test]
#[ignore = "needs ROCm"]
fn no_permission_comes_with_its_fix() {
    let rocm = gputally_testkit::tool("rocm").display().to_string();
    let machine = Machine::with(MI300X, 1).set("SIMULATED_DENIAL", "1").set("ROCM_PATH", &rocm);
    assert!(run(&mut machine.gputally(&["devices"])).contains("usermod -aG render"));
}

#[test]
#[ignore = "needs ROCm"]
fn check_passes_a_gpu_that_counts_as_arithmetic_says_and_no_other() {
    // A workgroup has 4 waves, over 32 engines, and moves 4,096 bytes, over 128 channels.
    let waves = "SQ.25=1 SQ.4=0.125 SQ.57=0.125 SQ.58=0.125";
    let outcomes = |reads: f64| {
        let counts = format!("{waves} TCC.38={reads} TCC.26=0.5 TCC.27=0.5");
        let machine = Machine::with(MI300X, 2).set("SIMULATED_COUNTS", &counts);
        let (status, checked) = answer(machine, &["check", "--device", "hip:1"]);
        let scenarios = checked["rows"][0]["scenarios"].as_array().unwrap().iter();
        let scenarios = scenarios.map(|it| json!([it["outcome"], it["values"], it["details"]]));
        json!([status, Vec::from_iter(scenarios)])
    };
    assert_eq!(outcomes(0.5), json!([0, [["ok", 3, []], ["ok", 5, []]]]));
    let wrong = "dram_read_bytes is 1073741824, expected 456340275 to 617401548";
    assert_eq!(outcomes(1.0), json!([1, [["ok", 3, []], ["wrong", 5, [wrong]]]]));
}
