//! The program must not notice gputally in its streams, signals, status or environment.

use std::io::Write;
use std::os::unix::process::CommandExt;

use super::*;

/// Prints each signal that it gets, until its input ends.
const LISTENER: &str = r#"
import os, signal, sys
for name in ("SIGHUP", "SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2"):
    signal.signal(getattr(signal, name), lambda *_, name=name: os.write(1, f"{name}\n".encode()))
os.write(1, b"ready\n")
sys.stdin.read()
"#;

fn listen(scratch: &Scratch) -> (Running, i32) {
    let mut run = scratch.command(GPUTALLY);
    run.args(["run", "--", "python3", "-c", LISTENER]).process_group(0);
    // SAFETY: the call is async-signal-safe. The tests may have been started with these ignored.
    unsafe {
        run.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        });
    }
    let running = Running::start(&mut run);
    let pid = running.gputally.id() as i32;
    (running, pid)
}

#[test]
fn input_output_and_status_pass_through_and_all_else_goes_to_stderr() {
    let scratch = Scratch::new();
    let mut run = scratch.run(&["-o", "out"], "cat; echo complaint >&2; exit 7");
    let mut child =
        run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"\xff bytes\0").unwrap();
    let output = child.wait_with_output().unwrap();

    assert_eq!(output.stdout, b"\xff bytes\0");
    assert_eq!(output.status.code(), Some(7));
    assert!(stderr(&output).starts_with("complaint\n"));
    assert_says(&stderr(&output), "the program did no GPU work");
    assert_eq!(scratch.report(&["out"])["run"]["exit_status"], 7);
}

#[test]
fn the_programs_own_flags_are_not_taken_for_ours() {
    let scratch = Scratch::new();
    let mut run = scratch.command(GPUTALLY);
    let output = succeed(run.args(["run", "printf", "%s|", "-o", "--exact", "--", "a b", ""]));
    assert_eq!(stdout(&output), "-o|--exact|--|a b||");
}

#[test]
fn death_by_signal_n_gives_128_plus_n_and_a_profile() {
    let scratch = Scratch::new();
    let output = scratch.run(&["-o", "out"], "kill -9 $$").output().unwrap();
    assert_eq!(output.status.code(), Some(137));
    assert_eq!(scratch.report(&["out"])["run"]["exit_status"], 137);
}

#[test]
fn a_program_that_cannot_start_gets_a_shells_status_and_leaves_nothing() {
    let scratch = Scratch::new();
    fs::write(scratch.path("data"), "").unwrap();
    for (program, status) in [("./absent", 127), ("./data", 126)] {
        let output = scratch.command(GPUTALLY).args(["run", "--", program]).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert_says(&stderr(&output), &format!("cannot start {program}"));
    }
    assert_eq!(scratch.names(), ["data"]);
}

#[test]
fn a_signal_for_gputally_reaches_the_program() {
    let scratch = Scratch::new();
    let (mut running, pid) = listen(&scratch);
    for (signal, name) in
        [(libc::SIGINT, "SIGINT"), (libc::SIGTERM, "SIGTERM"), (libc::SIGHUP, "SIGHUP")]
    {
        send(signal, pid);
        assert_eq!(running.line(), name);
    }
    assert_eq!(running.finish(), Some(0));
}

#[test]
fn a_signal_for_the_whole_group_reaches_the_program_only_once() {
    let scratch = Scratch::new();
    let (mut running, pid) = listen(&scratch);
    // Once this has come through, gputally has settled down to wait.
    send(libc::SIGUSR1, pid);
    assert_eq!(running.line(), "SIGUSR1");

    send(libc::SIGINT, -pid);
    assert_eq!(running.line(), "SIGINT");
    send(libc::SIGUSR2, pid);
    assert_eq!(running.line(), "SIGUSR2");
    assert_eq!(running.finish(), Some(0));
    assert_eq!(running.line(), "");
}

#[test]
fn a_terminated_run_still_writes_its_profile() {
    let scratch = Scratch::new();
    let mut running = Running::start(&mut scratch.run(&["-o", "out"], "echo ready; exec sleep 60"));
    send(libc::SIGTERM, running.gputally.id() as i32);
    assert_eq!(running.finish(), Some(143));
    assert_eq!(scratch.report(&["out"])["run"]["exit_status"], 143);
}

#[test]
fn the_program_inherits_the_same_ignored_and_blocked_signals() {
    let scratch = Scratch::new();
    let masks = |launcher: &[&str]| {
        let mut nohup = scratch.command("nohup");
        let output = succeed(nohup.args(launcher).args(["grep", "^Sig[IB]", "/proc/self/status"]));
        let mask = |line: &str| u64::from_str_radix(&line[8..], 16).unwrap() as u32 & 0x7fff_ffff;
        stdout(&output).lines().map(mask).collect::<Vec<_>>()
    };
    assert_eq!(masks(&[GPUTALLY, "run", "--"]), masks(&[]));
}

#[test]
fn after_gputally_is_killed_the_program_runs_on_and_the_spool_makes_a_profile() {
    let scratch = Scratch::new();
    let script = "echo ready; read word; echo $word; touch ended";
    let mut running = Running::start(&mut scratch.run(&["-o", "out"], script));
    let mut input = running.gputally.stdin.take().unwrap();
    running.gputally.kill().unwrap();
    assert_eq!(running.finish(), None);

    writeln!(input, "alive").unwrap();
    assert_eq!(running.line(), "alive");
    wait_until(|| scratch.path("ended").exists());
    assert_eq!(scratch.names(), ["ended", "out.spool"]);
    assert_eq!(scratch.report(&["out.spool"])["run"]["command"][2], script);
}

#[test]
fn the_users_own_layers_and_folders_are_kept() {
    let scratch = Scratch::new();
    let mut run = scratch.run(&[], r#"echo "$OPENCL_LAYERS $XDG_CONFIG_DIRS $VK_INSTANCE_LAYERS""#);
    run.env("OPENCL_LAYERS", "/my/layer.so").env_remove("XDG_CONFIG_DIRS");
    let output = stdout(&succeed(run.env("VK_INSTANCE_LAYERS", "mine")));
    let [opencl, folders, vulkan] = output.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{output}")
    };
    assert!(opencl.starts_with("/my/layer.so:") && opencl.ends_with("libgputally_probe.so"));
    assert!(folders.starts_with("/etc/xdg:"));
    assert_eq!(vulkan, "mine");
}

#[test]
fn without_a_vulkan_driver_the_program_runs_and_the_fix_is_named() {
    let scratch = Scratch::new();
    let mut run = scratch.run(&[], "echo ran");
    let output =
        succeed(run.env("VK_ICD_FILENAMES", "absent.json").env("VK_DRIVER_FILES", "absent.json"));
    assert_eq!(stdout(&output), "ran\n");
    assert_says(&stderr(&output), "no Vulkan driver");
    assert_says(&stderr(&output), "mesa-vulkan-drivers");

    assert!(!stderr(&succeed(&mut scratch.run(&[], "true"))).contains("no Vulkan driver"));
}
