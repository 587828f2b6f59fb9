//! Programs that go on running: windows, captures on demand, and metrics. PoCL is the driver.

#![cfg(unix)]

mod captures;
mod metrics;
mod windows;

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value as Json;
use tempfile::TempDir;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/server.c");
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("live-server");
    let status = Command::new("cc").arg(source).args(["-g", "-lOpenCL", "-o"]).arg(&built).status();
    assert!(status.unwrap().success());
    built
});

fn gputally(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gputally"));
    command.env("GPUTALLY_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env("POCL_CACHE_DIR", gputally_testkit::tools().join("pocl-cache"));
    command.current_dir(folder).stdin(Stdio::null()).stderr(Stdio::piped());
    command
}

/// `server.c` under `gputally run -o run.gputally`.
struct Server {
    run: Child,
    answers: Lines<BufReader<ChildStdout>>,
    messages: Lines<BufReader<ChildStderr>>,
    /// The program's.
    pid: u32,
    folder: TempDir,
}

impl Server {
    fn start(flags: &[&str]) -> Self {
        Self::start_with(flags, &[])
    }

    fn start_with(flags: &[&str], arguments: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = gputally(folder.path());
        command
            .args(["run", "-o", "run.gputally"])
            .args(flags)
            .arg("--")
            .arg(&*PROGRAM)
            .args(arguments);
        let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(run.stdout.take().unwrap()).lines();
        let messages = BufReader::new(run.stderr.take().unwrap()).lines();
        let pid = answers.next().expect("the program starts").unwrap().parse().unwrap();
        Self { run, answers, messages, pid, folder }
    }

    fn launch(&mut self, count: u32) {
        writeln!(self.run.stdin.as_ref().unwrap(), "{count}").unwrap();
        assert_eq!(self.answers.next().unwrap().unwrap(), "done");
    }

    /// Ends the program, and returns what gputally had yet to say.
    fn end(&mut self) -> String {
        drop(self.run.stdin.take());
        let said = self.messages.by_ref().map(|line| line.unwrap() + "\n").collect();
        assert!(self.run.wait().unwrap().success(), "{said}");
        assert!(!self.folder.path().join("run.gputally.spool").exists());
        said
    }

    fn report(&self, name: &str) -> Json {
        let output =
            gputally(self.folder.path()).args(["report", "--format", "json", name]).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The calls in a profile that lacks none.
    #[track_caller]
    fn calls(&self, name: &str) -> u64 {
        let report = self.report(name);
        assert_eq!(report["coverage"]["whole"], true, "{}", report["notices"]);
        report["rows"].as_array().unwrap().iter().map(|row| row["calls"].as_u64().unwrap()).sum()
    }
}

/// What gputally says when it refuses to start a program.
#[track_caller]
fn refusal(flags: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    let output = gputally(folder.path()).arg("run").args(flags).args(["--", "touch", "x"]).output();
    let output = output.unwrap();
    assert_eq!((output.status.code(), folder.path().read_dir().unwrap().count()), (Some(2), 0));
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(Instant::now() < deadline, "it did not come about");
        std::thread::sleep(Duration::from_millis(20));
    }
}
