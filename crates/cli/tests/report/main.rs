//! `gputally report` and `gputally diff`, as a user runs them.

#[path = "../../../profile/tests/common/mod.rs"]
mod common;
mod diff;
mod report;

use std::path::Path;
use std::process::Command;

use common::Spool;

/// How a command ended.
#[derive(Debug)]
struct Ended {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Ended {
    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).expect(&self.stderr)
    }

    #[track_caller]
    fn assert_refused(&self, words: &str) {
        assert!(self.status == 2 && self.stderr.contains(words), "{self:?}");
    }
}

/// gputally, in the folder that holds a spool.
fn command(place: &Spool) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gputally"));
    command.current_dir(place.path(""));
    command.env("GPUTALLY_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command
}

/// Runs it. The arguments are split at spaces.
fn gputally(place: &Spool, arguments: &str) -> Ended {
    let output = command(place).args(arguments.split(' ')).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Ended { status: output.status.code().unwrap(), stdout, stderr }
}
