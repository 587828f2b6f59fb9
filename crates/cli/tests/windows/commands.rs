//! The commands, against the Linux build and against arithmetic.

use std::fs;

use gputally_testkit::run;
use serde_json::{Value, json};

use crate::setup::{Folder, source};

fn parse(printed: String) -> Value {
    serde_json::from_str(&printed).unwrap()
}

fn rows(printed: String) -> Vec<Value> {
    parse(printed)["rows"].as_array().unwrap().clone()
}

/// Each row's name, calls and counts.
fn counts(folder: &Folder, profile: &str) -> Vec<Value> {
    let counts = |row: &Value| {
        let names = ["input_vertices", "compute_invocations", "samples_passed"];
        json!([row["name"], row["calls"], names.map(|name| &row["metrics"][name])])
    };
    let rows = rows(folder.linux(&["report", profile, "--format", "json"]));
    let mut counts: Vec<_> = rows.iter().map(counts).collect();
    counts.sort_by_key(Value::to_string);
    counts
}

#[test]
#[ignore = "needs MinGW and Wine: run scripts/test --all"]
fn the_demo_counts_as_on_linux_and_each_command_prints_the_same_json() {
    let (folder, profile) = (Folder::new(), "démo ж 1.gputally");
    folder.linux(&["demo", "-o", "linux.gputally"]);
    folder.windows(&["demo", "-o", profile]);
    assert!(!counts(&folder, profile).is_empty());
    assert_eq!(counts(&folder, profile), counts(&folder, "linux.gputally"));

    for command in [
        &["report", "linux.gputally"][..],
        &["report", profile],
        &["diff", "linux.gputally", profile],
        &["counters", "--arch=gfx11"],
        &["plan", "--arch=gfx11", "--counters=time_ns,L2CacheHit"],
        &[
            "occupancy",
            "--arch=gfx942",
            "--workgroup=256",
            "--vgprs=96",
            "--sgprs=40",
            "--lds=8192",
        ],
    ] {
        let arguments = [command, &["--format=json"]].concat();
        assert_eq!(folder.windows(&arguments), folder.linux(&arguments), "{command:?}");
    }
}

#[test]
#[ignore = "needs MinGW and Wine: run scripts/test --all"]
fn a_program_that_calls_exit_process_keeps_its_records_and_its_whole_status() {
    let folder = Folder::new();
    let sources = ["cli/tests/windows/sudden.c", "gpa/tests/clients/c/vulkan.c"].map(source);
    run(folder.mingw().args(sources).args(["vulkan-1.dll", "-o", "sudden.exe"]));
    let batch = "@gputally run -o sudden.gputally -- sudden\r\n@echo %errorlevel%\r\n@exit 0\r\n";
    fs::write(folder.join("status.bat"), batch).unwrap();

    let status = run(folder.wine("cmd").args(["/c", "status.bat"]));
    assert_eq!(status.trim().parse(), Ok(0x1234_5600));
    let report = folder.linux(&["report", "sudden.gputally", "--format", "json"]);
    assert!(!report.contains("cut off"), "{report}");
    let rows = rows(report);
    assert_eq!(rows.len(), 1);
    assert_eq!(rows[0]["metrics"]["compute_invocations"].as_f64(), Some(5.0 * 8.0));
}

#[test]
#[ignore = "needs MinGW and Wine: run scripts/test --all"]
fn each_graphics_api_has_a_device_and_direct3d_says_what_it_lacks() {
    let folder = Folder::new();
    let devices = rows(folder.windows(&["devices", "--format=json"]));
    for id in ["vulkan:0", "opengl:0", "d3d11:0", "d3d12:0"] {
        let device = devices.iter().find(|row| row["id"] == id).expect(id);
        assert_eq!(device["can"][0]["software"], 29, "{device}");
        let says_so = device["cannot"].to_string().contains("do not work on Direct3D yet");
        assert_eq!(says_so, id.starts_with("d3d"), "{device}");
    }

    let counters = rows(folder.windows(&["counters", "--device=d3d12", "--format=json"]));
    assert_eq!(counters.len(), 29);
    let mut plan = folder.wine("gputally.exe");
    let refusal = plan.args(["plan", "--device=d3d11", "--counters=L2CacheHit"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("do not work on Direct3D yet"));
}

#[test]
#[ignore = "needs MinGW and Wine: run scripts/test --all"]
fn opengl_passes_the_check_through_wgl() {
    let checked = rows(Folder::new().windows(&["check", "--device=opengl", "--format=json"]));
    let scenarios = checked[0]["scenarios"].as_array().unwrap();
    let dispatch = scenarios.iter().find(|it| it["name"] == "dispatch").unwrap();
    assert_eq!(dispatch["outcome"], "ok");
}
