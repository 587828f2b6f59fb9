//! `gputally run` as a launcher: what passes through it, what it refuses, and what it leaves.

#![cfg(unix)]

mod answers;
mod flags;
mod kept_files;
mod missing_work;
mod outputs;
mod passing_through;
mod ranks;
mod unpacking;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value as Json;
use tempfile::TempDir;

const GPUTALLY: &str = env!("CARGO_BIN_EXE_gputally");

/// An empty folder to work in.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command.env("GPUTALLY_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command
    }

    /// `gputally run FLAGS -- sh -c SCRIPT`
    fn run(&self, flags: &[&str], script: &str) -> Command {
        let mut command = self.command(GPUTALLY);
        command.arg("run").args(flags).args(["--", "sh", "-c", script]);
        command
    }

    /// The message with which a run is refused. The program must not have started.
    #[track_caller]
    fn refusal(&self, flags: &[&str]) -> String {
        let before = self.names();
        let output = self.run(flags, "touch started").output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{}", stderr(&output));
        assert_eq!(self.names(), before);
        stderr(&output)
    }

    #[track_caller]
    fn report(&self, files: &[impl AsRef<Path>]) -> Json {
        let mut report = self.command(GPUTALLY);
        report.args(["report", "--format", "json"]).args(files.iter().map(AsRef::as_ref));
        serde_json::from_slice(&succeed(&mut report).stdout).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// A run whose program has printed its first line.
struct Running {
    gputally: Child,
    stdout: BufReader<ChildStdout>,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut gputally = command.spawn().unwrap();
        let stdout = BufReader::new(gputally.stdout.take().unwrap());
        let mut running = Self { gputally, stdout };
        assert_eq!(running.line(), "ready");
        running
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    /// Closes the program's input, and returns gputally's exit status.
    fn finish(&mut self) -> Option<i32> {
        self.gputally.wait().unwrap().code()
    }
}

fn send(signal: i32, pid: i32) {
    // SAFETY: the call has no preconditions, and the id is that of a process that the test started.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, stderr(&output));
    output
}

fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "`{words}` is not in: {text}");
}
