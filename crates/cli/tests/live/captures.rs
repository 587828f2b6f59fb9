//! `run --armed` and `gputally capture`.

use crate::*;

/// A `gputally capture`, and its first line.
struct Asker(Child, Lines<BufReader<ChildStderr>>, String);

impl Asker {
    fn start(server: &Server, pid: u32, name: &str, flags: &[&str]) -> Self {
        let mut command = gputally(server.folder.path());
        command.args(["capture", "--pid", &pid.to_string(), "-o", name]).args(flags);
        let mut child = command.spawn().unwrap();
        let mut messages = BufReader::new(child.stderr.take().unwrap()).lines();
        let first = messages.next().unwrap().unwrap();
        Self(child, messages, first)
    }

    #[track_caller]
    fn begun(server: &Server, pid: u32, name: &str) -> Self {
        let asker = Self::start(server, pid, name, &["--duration", "1h"]);
        assert!(asker.2.contains("capturing"), "{}", asker.2);
        asker
    }

    fn interrupt(self) {
        // SAFETY: the process is a child that has not been waited for.
        unsafe { libc::kill(self.0.id().cast_signed(), libc::SIGINT) };
        let (status, said) = self.wait();
        assert_eq!(status, 0, "{said}");
    }

    fn wait(mut self) -> (i32, String) {
        let said = self.1.fold(self.2, |said, line| said + "\n" + &line.unwrap());
        (self.0.wait().unwrap().code().unwrap(), said)
    }
}

#[test]
fn each_capture_holds_its_own_calls_with_their_line_whichever_process_is_named() {
    for (flags, in_the_run) in
        [(&["--armed"][..], 7 + 11), (&["--armed", "--light"], 5 + 7 + 5 + 11)]
    {
        let mut server = Server::start(flags);
        for (pid, name, count) in [(server.run.id(), "first", 7), (server.pid, "second", 11)] {
            server.launch(5);
            let asker = Asker::begun(&server, pid, name);
            server.launch(count);
            asker.interrupt();
            assert_eq!(server.calls(name), u64::from(count));
            let row = &server.report(name)["rows"][0];
            assert_eq!(row["quality"]["time_ns"], "exact");
            assert_eq!(row["sites"][0]["function"], "main");
        }
        let said = server.end();
        assert_eq!(server.calls("run.gputally"), in_the_run);
        assert_eq!(said.contains("holds only its captures"), !flags.contains(&"--light"), "{said}");

        let merge = |files: [&str; 2]| {
            gputally(server.folder.path())
                .args(["report", "--format=json"])
                .args(files)
                .output()
                .unwrap()
        };
        let both: Json = serde_json::from_slice(&merge(["first", "second"]).stdout).unwrap();
        assert_eq!(both["rows"][0]["calls"], 7 + 11);
        for files in [["run.gputally", "first"], ["second", "run.gputally"]] {
            assert!(String::from_utf8_lossy(&merge(files).stderr).contains("holds the same run"));
        }
    }
}

#[test]
fn a_second_capture_is_refused_and_a_killed_one_leaves_the_run_ready() {
    let mut server = Server::start(&["--armed"]);
    let mut first = Asker::begun(&server, server.pid, "first");
    let (status, said) = Asker::start(&server, server.pid, "second", &[]).wait();
    assert!(status == 2 && said.contains("another capture"), "{said}");
    first.0.kill().unwrap();
    first.0.wait().unwrap();

    let brief = || Asker::start(&server, server.pid, "third", &["--duration", "50ms"]).wait();
    eventually(|| (brief().0 == 0).then_some(()));
    assert_eq!(server.report("third")["run"]["duration_ns"], 50_000_000);
    server.end();
    let names = server.folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.count(), 2, "only the third and the run's own");
}

#[test]
fn a_run_that_ends_in_mid_capture_gives_the_part() {
    let mut server = Server::start(&["--armed"]);
    let asker = Asker::begun(&server, server.pid, "part");
    server.launch(3);
    server.end();
    let (status, said) = asker.wait();
    assert!(status == 0 && said.contains("ended in mid-capture"), "{said}");
    assert_eq!(server.calls("part"), 3);
}

#[test]
fn a_killed_gputally_keeps_what_was_captured_in_its_spool() {
    let mut server = Server::start(&["--armed"]);
    let asker = Asker::begun(&server, server.pid, "lost");
    server.launch(3);
    server.run.kill().unwrap();
    server.run.wait().unwrap();
    let (status, said) = asker.wait();
    assert!(status == 2 && said.contains("run.gputally.spool` reads"), "{said}");
    assert_eq!(server.report("run.gputally.spool")["rows"][0]["calls"], 3);
}

#[test]
fn a_wrong_process_is_told_apart_from_a_run_that_is_not_armed() {
    let mut server = Server::start(&[]);
    for (pid, why) in [
        (server.pid, "start it with --armed"),
        (std::process::id(), "no part of a run"),
        (u32::MAX, "there is no process"),
    ] {
        let (status, said) = Asker::start(&server, pid, "none", &[]).wait();
        assert!(status == 2 && said.contains(why), "{said}");
    }
    server.end();
}

#[test]
fn a_capture_covers_all_of_the_runs_processes() {
    let mut server = Server::start_with(&["--armed"], &["with a worker"]);
    server.launch(5);
    let asker = Asker::begun(&server, server.pid, "both");
    server.launch(7);
    asker.interrupt();
    server.end();
    let report = server.report("both");
    let calls = report["processes"].as_array().unwrap().iter().map(|it| it["calls"].as_u64());
    assert_eq!(Vec::from_iter(calls), [Some(7), Some(7)]);
}

#[test]
fn another_user_cannot_ask_for_a_capture() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::CommandExt;

    // SAFETY: the call has no preconditions.
    if unsafe { libc::geteuid() } != 0 {
        return gputally_testkit::skipped("only root can start a process as another user");
    }
    let mut server = Server::start(&["--armed"]);
    let (folder, copy) = (server.folder.path(), server.folder.path().join("gputally"));
    std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o777)).unwrap();
    assert!(
        Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_gputally"))
            .arg(&copy)
            .status()
            .unwrap()
            .success()
    );
    let mut capture = Command::new(copy);
    capture.args(["capture", "--duration", "1", "--pid", &server.pid.to_string()]);
    let output = capture.current_dir(folder).uid(65534).gid(65534).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && said.contains("only that user, or root"), "{said}");

    let desk = folder.join("run.gputally.spool/captures").metadata().unwrap();
    assert_eq!(desk.permissions().mode() & 0o077, 0, "nor can any other client of theirs");
    server.end();
}
