//! Work that the probe is kept from is recorded all the same, or else its cause is named.

use super::*;

/// Loads a library, starts its API's drivers, and stays for gputally to see that.
const LOADER: &str = r#"
import ctypes, sys, time
library = ctypes.CDLL(sys.argv[1])
if "libvulkan.so" in sys.argv[1]:
    info = (ctypes.c_uint32 * 16)(1)
    assert library.vkCreateInstance(info, None, ctypes.byref(ctypes.c_void_p())) == 0
time.sleep(1.5)
"#;

/// Runs a script in which `$DRAW` draws once, and `$LOAD LIBRARY` loads that.
fn run(scratch: &Scratch, script: &str) -> Command {
    fs::write(scratch.path("load.py"), LOADER).unwrap();
    let python = gputally_testkit::tool("venv/bin/python");
    let draw = format!("{} {}/tests/run/layers.py 1", python.display(), env!("CARGO_MANIFEST_DIR"));
    let mut run = scratch.run(&["-o", "out"], script);
    run.env("DRAW", draw).env("LOAD", format!("{} load.py", python.display()));
    run.env("GPUTALLY", GPUTALLY).env("WGPU_BACKEND_TYPE", "Vulkan");
    run.env("VK_ICD_FILENAMES", gputally_test_layer::lavapipe());
    run
}

fn calls(scratch: &Scratch, profile: &str, kind: &str) -> u64 {
    let report = scratch.report(&[profile]);
    let rows = report["rows"].as_array().unwrap().iter().filter(|row| row["kind"] == kind);
    rows.map(|row| row["calls"].as_u64().unwrap()).sum()
}

/// The words must be on the terminal, and in the profile.
#[track_caller]
fn assert_cause(scratch: &Scratch, script: &str, words: &str) {
    let said = stderr(&succeed(&mut run(scratch, script)));
    assert_says(&Vec::from_iter(said.split_whitespace()).join(" "), words);
    assert_says(&scratch.report(&["out"])["notices"].to_string(), words);
}

#[test]
fn work_is_recorded_where_the_environment_turns_layers_off() {
    let scratch = Scratch::new();
    succeed(run(&scratch, "$DRAW").env("VK_LOADER_LAYERS_DISABLE", "~all~"));
    assert_eq!(calls(&scratch, "out", "draw"), 1);
    succeed(&mut run(&scratch, "VK_LOADER_LAYERS_DISABLE='~implicit~' $DRAW"));
    assert_eq!(calls(&scratch, "out", "draw"), 1);
}

#[test]
fn the_work_of_a_program_that_daemonises_is_recorded() {
    let scratch = Scratch::new();
    succeed(&mut run(&scratch, "setsid --fork $DRAW >/dev/null 2>&1"));
    assert_eq!(calls(&scratch, "out", "draw"), 1);
    assert!(!scratch.report(&["out"])["notices"].to_string().contains("background"));
}

#[test]
fn an_idle_daemon_does_not_hold_the_run_up_and_is_named() {
    let scratch = Scratch::new();
    assert_cause(
        &scratch,
        "sleep 600 >/dev/null 2>&1 & echo $! > pid",
        "running in the background",
    );
    send(libc::SIGKILL, fs::read_to_string(scratch.path("pid")).unwrap().trim().parse().unwrap());
}

#[test]
fn a_cleared_environment_is_named_even_beside_other_work() {
    let scratch = Scratch::new();
    assert_cause(&scratch, "$DRAW; env -i $LOAD libvulkan.so.1", "a cleared environment");
    assert_eq!(calls(&scratch, "out", "draw"), 1);
}

#[test]
fn a_gate_does_not_pass_on_a_run_in_which_a_gpu_was_used_without_the_probe() {
    let scratch = Scratch::new();
    succeed(&mut run(&scratch, "$DRAW"));
    fs::rename(scratch.path("out"), scratch.path("before")).unwrap();
    for without_probe in ["env -i", "XDG_CONFIG_DIRS=/etc"] {
        succeed(&mut run(&scratch, &format!("$DRAW; {without_probe} $LOAD libvulkan.so.1")));
        assert_eq!(scratch.report(&["out"])["coverage"]["lacks"][0]["cause"], "unprobed");
        let mut diff = scratch.command(GPUTALLY);
        let output =
            diff.args(["diff", "before", "out", "--fail-if", "calls>+0"]).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert_says(&stderr(&output), "could not be recorded");
    }
}

#[test]
fn what_lost_no_work_is_not_named_beside_work() {
    let scratch = Scratch::new();
    succeed(&mut run(&scratch, "env -i sleep 0.3; $DRAW"));
    assert!(!scratch.report(&["out"])["notices"].to_string().contains("environment"));
    assert_eq!(scratch.report(&["out"])["coverage"]["whole"], true);
    succeed(&mut run(&scratch, "sleep 0.3"));
    assert_eq!(scratch.report(&["out"])["notices"], serde_json::json!([]));
}

#[test]
fn a_variable_that_keeps_the_layer_out_is_named() {
    let scratch = Scratch::new();
    assert_cause(&scratch, "XDG_CONFIG_DIRS=/etc $LOAD libvulkan.so.1", "part of XDG_CONFIG_DIRS");
    assert_cause(&scratch, "GPUTALLY_NO_VULKAN=1 $LOAD libvulkan.so.1", "unset GPUTALLY_NO_VULKAN");
}

#[test]
fn a_driver_without_a_loader_is_named() {
    let scratch = Scratch::new();
    assert_cause(&scratch, "$LOAD libpocl.so.2", "an OpenCL loader that has layers");
    assert_cause(&scratch, "$LOAD libEGL_mesa.so.0", "the system's libEGL or libGL");
}

#[test]
fn another_user_is_named() {
    // SAFETY: the call has no preconditions.
    if unsafe { libc::geteuid() } != 0 {
        return gputally_testkit::skipped("only root can start a process as another user");
    }
    assert_cause(&Scratch::new(), "setpriv --reuid 65534 sleep 1.5", "another user (65534)");
}

#[test]
fn a_program_that_has_its_command_started_elsewhere_is_named() {
    let scratch = Scratch::new();
    fs::copy("/bin/sh", scratch.path("docker")).unwrap();
    assert_cause(&scratch, "./docker -c 'sleep 1.5; :'", "started elsewhere");
}

#[test]
fn in_a_run_within_a_run_only_the_inner_probe_is_loaded() {
    let scratch = Scratch::new();
    let inner =
        "GPUTALLY_CACHE=inner-cache $GPUTALLY run -o inner -- sh -c '$DRAW; env > variables'";
    let mut outer = run(&scratch, inner);
    succeed(outer.env("GPUTALLY_CACHE", "outer-cache"));
    assert_eq!([calls(&scratch, "inner", "draw"), calls(&scratch, "out", "draw")], [1, 0]);
    let variables = fs::read_to_string(scratch.path("variables")).unwrap();
    assert!(variables.contains("/inner-cache/") && !variables.contains("/outer-cache/"));
    assert_says(&scratch.report(&["out"])["notices"].to_string(), "under another `gputally run`");
}

#[test]
fn a_process_that_outlives_its_run_stays_out_of_the_next_one() {
    let scratch = Scratch::new();
    let orphan = "echo ready; until [ -e go ]; do sleep 0.05; done; $DRAW; touch done";
    let mut first = Running::start(&mut run(&scratch, orphan));
    first.gputally.kill().unwrap();
    first.finish();
    succeed(&mut run(&scratch, "touch go; $DRAW; until [ -e done ]; do sleep 0.05; done"));
    assert_eq!(calls(&scratch, "out", "draw"), 1);
}
