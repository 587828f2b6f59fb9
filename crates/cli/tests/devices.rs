//! `gputally devices` and `gputally check`.

use std::ffi::OsString;

use gputally_test_layer::{TestLayer, lavapipe};
use serde_json::{Value, json};

fn gputally(arguments: &[&str], environment: Vec<(String, OsString)>) -> (i32, String) {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_gputally"));
    let output = command.args(arguments).envs(environment).output().unwrap();
    let stream = if output.stdout.is_empty() { output.stderr } else { output.stdout };
    (output.status.code().unwrap(), String::from_utf8(stream).unwrap())
}

fn cpu_driver() -> Vec<(String, OsString)> {
    vec![("VK_ICD_FILENAMES".into(), lavapipe().into())]
}

fn vulkan_row(environment: Vec<(String, OsString)>) -> Value {
    let listing: Value =
        serde_json::from_str(&gputally(&["devices", "--format", "json"], environment).1).unwrap();
    listing["rows"].as_array().unwrap().iter().find(|row| row["id"] == "vulkan:0").unwrap().clone()
}

fn reason_for<'r>(row: &'r Value, what: &str) -> &'r str {
    let gap = row["cannot"]
        .as_array()
        .unwrap()
        .iter()
        .find(|gap| gap["what"].as_array().unwrap().contains(&json!(what)));
    gap.unwrap_or_else(|| panic!("{what} is not explained in {row}"))["reason"].as_str().unwrap()
}

#[test]
fn the_cpu_driver_has_29_counters_and_a_reason_for_each_thing_that_it_lacks() {
    let row = vulkan_row(cpu_driver());
    assert_eq!(
        row["can"],
        json!([{"samples": "discrete", "software": 29, "derived": 0, "hardware": 0}])
    );
    assert!(reason_for(&row, "hardware counters in discrete samples").contains("use a GPU"));
    assert!(reason_for(&row, "streaming samples").contains("NVIDIA's driver"));
    assert!(reason_for(&row, "instruction-level samples").contains("VK_AMD_gpa_interface"));
    let (status, table) = gputally(&["devices"], cpu_driver());
    assert!(status == 0 && table.contains("discrete samples: 29 software counters"), "{table}");
}

#[test]
fn with_no_driver_the_fix_is_printed() {
    let (status, table) =
        gputally(&["devices"], vec![("VK_ICD_FILENAMES".into(), "/nonexistent.json".into())]);
    assert!(status == 0 && table.contains("mesa-vulkan-drivers"), "{table}");
}

#[test]
fn a_counter_that_the_queue_lacks_is_explained() {
    let layer = TestLayer::plain().with("TIMESTAMP_BITS", 0);
    assert!(reason_for(&vulkan_row(layer.environment()), "time_ns").contains("no timestamps"));
}

#[test]
fn amds_paths_are_marked_as_untried_and_an_unknown_chip_is_named() {
    let layer = TestLayer::amd();
    let row = vulkan_row(layer.environment());
    assert_eq!(row["hardware_source"], "VK_AMD_gpa_interface");
    assert_eq!(row["can"].as_array().unwrap().len(), 3);
    assert!(row["note"].as_str().unwrap().contains("has not run on real hardware"));

    let unknown = TestLayer::amd().with("DEVICE", 0xbeef);
    let row = vulkan_row(unknown.environment());
    assert!(reason_for(&row, "hardware counters in discrete samples").contains("0xbeef"));
    assert_eq!(row["can"][0]["software"], 29);
}

#[test]
fn an_intel_gpu_without_permission_gets_the_command_that_grants_it() {
    let layer = TestLayer::plain().with("VENDOR", 0x8086).with("DEVICE_TYPE", 1);
    let row = vulkan_row(layer.environment());
    assert!(reason_for(&row, "hardware counters in discrete samples").contains("sudo sysctl"));
}

#[test]
fn a_device_is_chosen_by_id_api_number_or_name() {
    for selector in ["vulkan:0", " Vulkan ", "0", "LLVMpipe"] {
        let (status, text) = gputally(&["devices", "--device", selector], cpu_driver());
        assert_eq!(status, 0, "{selector}: {text}");
        // A machine's real GPU may be device 0 too.
        assert!(selector == "0" || text.starts_with("vulkan:0 "), "{selector}: {text}");
    }
    let (status, text) = gputally(&["check", "--device", "vulkan:7"], cpu_driver());
    assert!(status == 2 && text.contains("vulkan:0 (llvmpipe"), "{text}");
    let (status, text) = gputally(&["check", "--device", "opencl"], cpu_driver());
    assert!(status == 2 && text.contains("choose among hip, vulkan, opengl"), "{text}");
}

#[test]
fn every_device_that_matches_is_listed() {
    let (_, table) = gputally(&["devices", "--device", "llvmpipe"], cpu_driver());
    for api in ["on llvmpipe Mesa", "on OpenGL 4", "on OpenGL ES"] {
        assert!(table.contains(api), "{table}");
    }
    assert!(!table.contains("opencl"), "{table}");
}

#[test]
fn the_cpu_driver_passes_the_check() {
    let (status, table) = gputally(&["check", "--device", "vulkan"], cpu_driver());
    // Newer releases of lavapipe do not count the invocations that discard.
    let faults = table.matches("wrong    discarded fragments         PSINVOCATIONS is 0,").count();
    assert_eq!(status as usize, faults, "{table}");
    assert_eq!(table.matches("\n  ok ").count(), 18 - faults, "{table}");
}

#[test]
fn opengl_is_checked_too() {
    let (_, text) = gputally(&["check", "--device", "opengl:0", "--format", "json"], vec![]);
    let report: Value = serde_json::from_str(&text).unwrap();
    let scenarios = report["rows"][0]["scenarios"].as_array().unwrap();
    let dispatch = scenarios.iter().find(|it| it["name"] == "dispatch").unwrap();
    assert!(dispatch["outcome"] == "ok" && dispatch["values"].as_u64() > Some(10), "{text}");
}

#[test]
fn planted_values_fail_the_check_and_the_clocks_are_restored() {
    let layer = TestLayer::amd();
    let (status, text) =
        gputally(&["check", "--device", "vulkan:0", "--format", "json"], layer.environment());
    assert_eq!(status, 1, "{text}");
    let report: Value = serde_json::from_str(&text).unwrap();
    let scenario = |name: &str| {
        report["rows"][0]["scenarios"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .unwrap()
    };
    let wrong = scenario("dispatch")["details"].to_string();
    assert!(
        wrong.contains("CSThreadGroupsLaunched is ") && wrong.contains("expected 30"),
        "{wrong}"
    );
    assert!(!wrong.contains("CSINVOCATIONS"), "{wrong}");
    assert_eq!(scenario("a copy's bytes")["outcome"], "wrong");
    assert_eq!(scenario("a copy's bytes, streamed")["outcome"], "wrong");
    assert_eq!(scenario("a thread trace")["outcome"], "ok");
    let clocks: Vec<_> =
        layer.log().into_iter().filter(|line| line.starts_with("clocks")).collect();
    assert_eq!(clocks, ["clocks: profiling", "clocks: default"]);
}
