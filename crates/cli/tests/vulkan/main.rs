//! `gputally run` and `gputally demo` on real Vulkan programs, under the validation layer.

#![cfg(unix)]

mod graphics;

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value as Json;
use tempfile::TempDir;

const GPUTALLY: &str = env!("CARGO_BIN_EXE_gputally");
const PROFILE: &str = "profile.gputally";
const SPOOL: &str = "profile.gputally.spool";

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).stdin(Stdio::null());
        command.env("GPUTALLY_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.env("VK_ICD_FILENAMES", gputally_test_layer::lavapipe());
        command.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
        command
    }

    /// `gputally run` on a script, in which `$0` is gputally.
    fn run(&self, script: &str) -> Command {
        let mut command = self.command(GPUTALLY);
        command.args(["run", "-o", PROFILE, "--", "sh", "-c", script, GPUTALLY]);
        command
    }

    fn report(&self, file: &str) -> Option<Json> {
        let report = self.command(GPUTALLY).args(["report", file, "--format", "json"]).output();
        serde_json::from_slice(&report.unwrap().stdout).ok()
    }

    fn rows_of_kind(&self, kind: &str) -> Vec<Json> {
        self.rows().into_iter().filter(|row| row["kind"] == kind).collect()
    }

    fn rows(&self) -> Vec<Json> {
        self.report(PROFILE).unwrap()["rows"].as_array().unwrap().clone()
    }

    /// Starts a program that copies for two seconds, and waits until its work is in the spool.
    fn start_copying(&self, script: &str) -> Child {
        let child = self.run(script).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually(|| self.copies(SPOOL) > 0);
        child
    }

    fn copies(&self, file: &str) -> u64 {
        self.report(file).and_then(|report| report["regions"][0]["calls"].as_u64()).unwrap_or(0)
    }
}

#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(50));
    }
}

fn text(output: &Output) -> String {
    (String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr)).into()
}

#[track_caller]
fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", text(&output));
    output
}

/// The kinds of error that the validation layer reported.
fn errors(output: &Output) -> Vec<String> {
    let text = text(output);
    let reports = text.split("Validation Error: [ ").skip(1);
    let mut kinds: Vec<_> =
        reports.filter_map(|rest| rest.split(' ').next()).map(String::from).collect();
    kinds.sort();
    kinds.dedup();
    kinds
}

#[test]
fn fifty_frames_of_vkcube_are_fifty_draws_of_a_cube() {
    let scratch = Scratch::new();
    let display = || {
        let mut command = scratch.command("xvfb-run");
        command.arg("--auto-servernum");
        command
    };
    let cube = ["vkcube", "--c", "50"];
    let native = succeed(display().args(cube));
    let profiled = succeed(display().args([GPUTALLY, "run", "-o", PROFILE, "--"]).args(cube));
    assert_eq!(errors(&profiled), errors(&native));

    let [row] = &scratch.rows_of_kind("draw")[..] else { panic!("{:?}", scratch.rows()) };
    assert_eq!((&row["kind"], &row["calls"]), (&"draw".into(), &50.into()));
    for (metric, count) in
        [("input_vertices", 36.0), ("input_primitives", 12.0), ("vertex_invocations", 36.0)]
    {
        assert_eq!(
            (row["metrics"][metric].as_f64(), &row["quality"][metric]),
            (Some(count), &"exact".into())
        );
    }
    assert!(row["metrics"]["time_ns"].as_f64() > Some(0.0));
    // The cube is convex and its back faces are culled, so it covers part of the window once.
    let samples = row["metrics"]["samples_passed"].as_f64().unwrap();
    let fragments = row["metrics"]["fragment_invocations"].as_f64().unwrap();
    assert!(0.0 < samples && samples <= fragments && fragments < 500.0 * 500.0, "{row}");
    assert!(row["metrics"]["dram_read_bytes"].is_null());
    assert!(row["quality"]["dram_read_bytes"].as_str().unwrap().starts_with("unavailable: "));
}

#[test]
fn a_wgpu_programs_invocations_are_what_its_shader_counts_and_its_output_is_unchanged() {
    let scratch = Scratch::new();
    let python = gputally_testkit::python().get_program().to_owned();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vulkan/count.py");
    let finish =
        |command: &mut Command| succeed(command.arg(&script).env("WGPU_BACKEND_TYPE", "Vulkan"));
    let native = finish(&mut scratch.command(&python));
    let profiled =
        finish(scratch.command(GPUTALLY).args(["run", "-o", PROFILE, "--"]).arg(&python));
    assert_eq!(errors(&profiled), errors(&native));
    let printed = |output: &Output, key: &str| {
        text(output).lines().find_map(|line| line.strip_prefix(key).map(String::from)).unwrap()
    };
    assert_eq!(printed(&profiled, "cells "), printed(&native, "cells "));

    let [row] = &scratch.rows_of_kind("dispatch")[..] else { panic!("{:?}", scratch.rows()) };
    assert_eq!((&row["kind"], &row["calls"]), (&"dispatch".into(), &10.into()));
    let counted: f64 = printed(&profiled, "invocations ").parse().unwrap();
    assert_eq!(row["metrics"]["compute_invocations"].as_f64(), Some(counted / 10.0));
}

#[test]
fn the_demo_counts_what_arithmetic_says() {
    let scratch = Scratch::new();
    let output = succeed(scratch.command(GPUTALLY).args(["demo", "-o", PROFILE]));
    assert_eq!(errors(&output), [""; 0]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("terrain"));
    let (rows, pixels) = (scratch.rows(), 512 * 512);
    let expected = [
        ("simulate", "compute_invocations", 1024 * 64),
        ("cull", "compute_invocations", 64 * 64),
        ("sky", "samples_passed", pixels),
        ("terrain", "samples_passed", pixels / 2),
        ("terrain", "input_primitives", 256),
        ("overlay", "samples_passed", pixels / 16),
        ("overlay", "input_vertices", 6 * 16),
    ];
    for (name, metric, count) in expected {
        let row = rows.iter().find(|row| row["name"] == name).unwrap();
        assert_eq!(
            (row["calls"].as_u64(), row["metrics"][metric].as_f64()),
            (Some(30), Some(count.into())),
            "{name}"
        );
    }
    assert_eq!(rows.len(), 5);
}

#[test]
fn without_a_driver_the_demo_names_the_package_and_other_programs_run() {
    let scratch = Scratch::new();
    let no_driver =
        |command: &mut Command| command.env("VK_ICD_FILENAMES", "none.json").output().unwrap();
    let demo = no_driver(scratch.command(GPUTALLY).args(["demo", "-o", PROFILE]));
    assert!(
        !demo.status.success() && text(&demo).contains("mesa-vulkan-drivers"),
        "{}",
        text(&demo)
    );
    assert!(!scratch.0.path().join(PROFILE).exists());
    let tolerant = no_driver(&mut scratch.run("vulkaninfo > /dev/null 2>&1 || echo fell back"));
    assert_eq!((tolerant.status.code(), &tolerant.stdout[..]), (Some(0), &b"fell back\n"[..]));
    assert!(text(&tolerant).contains("no GPU work"), "{}", text(&tolerant));
}

#[test]
fn a_program_that_is_killed_leaves_a_profile() {
    let scratch = Scratch::new();
    let copy =
        r#"while :; do "$0" demo --workload --copy 1 & echo $! > pid; wait $! || exit; done"#;
    let mut gputally = scratch.start_copying(copy);
    let before = scratch.copies(SPOOL);
    let kill =
        || scratch.command("sh").args(["-c", "kill -9 $(cat pid)"]).status().unwrap().success();
    eventually(kill);
    assert_eq!(gputally.wait().unwrap().code(), Some(128 + 9));
    assert!(scratch.copies(PROFILE) >= before);
}

#[test]
fn when_gputally_is_killed_the_program_runs_on_and_its_spool_is_a_profile() {
    let scratch = Scratch::new();
    let copy = r#""$0" demo --workload --copy 1"#;
    let script = format!(
        "{copy}; until [ -e go ]; do sleep 0.1; done; \"$0\" demo --workload; echo $? > status"
    );
    let mut gputally = scratch.start_copying(&script);
    gputally.kill().unwrap();
    gputally.wait().unwrap();
    fs::write(scratch.0.path().join("go"), "").unwrap();
    eventually(|| fs::read(scratch.0.path().join("status")).is_ok_and(|status| status == b"0\n"));
    let report = scratch.report(SPOOL).unwrap();
    let sky = report["rows"].as_array().unwrap().iter().find(|row| row["name"] == "sky");
    assert_eq!(sky.unwrap()["calls"], 30);
}
