//! The program must not notice gputally in its streams, signals, status or environment.

use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use super::*;

/// Prints each signal that it gets, until its input ends.
const LISTENER: &str = r#"
import os, signal, sys
for name in ("SIGHUP", "SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGRTMIN"):
    signal.signal(getattr(signal, name), lambda *_, name=name: os.write(1, f"{name}\n".encode()))
os.write(1, b"ready\n")
sys.stdin.read()
"#;

fn listen(scratch: &Scratch) -> (Running, i32) {
    let mut run = scratch.command(GPUTALLY);
    run.args(["run", "--", "python3", "-c", LISTENER]).process_group(0);
    // SAFETY: the call is async-signal-safe. SIGHUP is as under `nohup`.
    unsafe {
        run.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_IGN);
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
fn gputally_dies_of_the_programs_signal_after_writing_the_profile_and_dumps_no_core() {
    let scratch = Scratch::new();
    for signal in [libc::SIGKILL, libc::SIGSEGV, libc::SIGPIPE] {
        let script = format!(
            r#"ulimit -c hard; exec "$0" run -o out -- sh -c 'ulimit -c 0; kill -{signal} $$'"#
        );
        let status =
            scratch.command("bash").args(["-c", &script, GPUTALLY]).output().unwrap().status;
        assert_eq!((status.signal(), status.core_dumped()), (Some(signal), false));
        assert_eq!(scratch.report(&["out"])["run"]["exit_status"], 128 + signal);
    }
    assert_eq!(scratch.run(&[], "exit 130").output().unwrap().status.code(), Some(130));
}

#[test]
fn a_script_without_an_interpreter_line_runs_in_the_shell() {
    let scratch = Scratch::new();
    succeed(scratch.command("sh").args(["-c", r#"echo 'echo "$0 $1"' > job; chmod +x job"#]));
    let output = succeed(scratch.command(GPUTALLY).args(["run", "--", "./job", "a b"]));
    assert_eq!(stdout(&output), "./job a b\n");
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
    for (signal, name) in [
        (libc::SIGINT, "SIGINT"),
        (libc::SIGTERM, "SIGTERM"),
        (libc::SIGHUP, "SIGHUP"),
        (libc::SIGXCPU, "SIGXCPU"),
        (libc::SIGRTMIN(), "SIGRTMIN"),
    ] {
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
    assert_eq!(running.gputally.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!(scratch.report(&["out"])["run"]["exit_status"], 143);
}

#[test]
fn the_program_starts_in_the_state_that_gputally_was_started_in() {
    const ODD_PARENT: &str = r#"
import os, resource, signal, sys
for name in ("SIGPIPE", "SIGCHLD", "SIGHUP", "SIGXFSZ"):
    signal.signal(getattr(signal, name), signal.SIG_IGN if sys.argv[1] == "odd" else signal.SIG_DFL)
if sys.argv[1] == "odd":
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGTERM, signal.SIGRTMIN])
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
    os.umask(0o027)
    os.dup2(1, 9)
    os.close(0)
    os.close(2)
os.execvp(sys.argv[2], sys.argv[2:])
"#;
    let scratch = Scratch::new();
    let programs: [&[&str]; 4] = [
        &["grep", "-E", "^(SigIgn|SigBlk|Umask)", "/proc/self/status"],
        &["cat", "/proc/self/limits", "/proc/self/cmdline"],
        &["ls", "/proc/self/fd"],
        &["sleep", "0.1"],
    ];
    for (state, program) in
        ["odd", "plain"].into_iter().flat_map(|it| programs.map(|program| (it, program)))
    {
        let shown = |launcher: &[&str]| {
            let mut parent = scratch.command(gputally_testkit::tool("venv/bin/python"));
            // SAFETY: it does nothing. Without it, glibc starts the parent with its own signals ignored.
            unsafe { parent.pre_exec(|| Ok(())) };
            stdout(&succeed(parent.args(["-c", ODD_PARENT, state]).args(launcher).args(program)))
        };
        assert_eq!(shown(&[GPUTALLY, "run", "--"]), shown(&[]), "{state} {program:?}");
    }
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
