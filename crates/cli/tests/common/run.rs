//! Builds a C program, profiles it on the CPU drivers of OpenGL and OpenCL, and reads its report.

use std::path::{Path, PathBuf};
use std::process::Command;

pub use gputally_testkit::run as stdout;
use serde_json::Value as Json;
use tempfile::TempDir;

pub type Variables<'a> = &'a [(&'a str, &'a str)];

/// Builds one of this test's sources under a name of its own.
pub fn compile(source: &str, name: &str, flags: &[&str]) -> PathBuf {
    let test = env!("CARGO_CRATE_NAME");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/{test}/{source}.c"));
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test).join(name);
    std::fs::create_dir_all(built.parent().unwrap()).unwrap();
    stdout(Command::new("cc").arg(source).args(["-g", "-o"]).arg(&built).args(flags));
    built
}

pub fn on_cpu(program: impl AsRef<Path>, variables: Variables) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env("GPUTALLY_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env("POCL_CACHE_DIR", gputally_testkit::tools().join("pocl-cache"));
    command.env("LIBGL_ALWAYS_SOFTWARE", "1").envs(variables.iter().copied());
    command
}

pub fn gputally(variables: Variables) -> Command {
    on_cpu(env!("CARGO_BIN_EXE_gputally"), variables)
}

pub fn report(profile: &Path, flags: &[&str]) -> Json {
    let mut command = gputally(&[]);
    command.args(["report", "--format", "json"]).args(flags).arg(profile);
    serde_json::from_str(&stdout(&mut command)).unwrap()
}

pub struct Run {
    pub printed: String,
    pub report: Json,
    pub folder: TempDir,
}

impl Run {
    #[track_caller]
    pub fn with(flags: &[&str], program: &Path, words: &[&str], variables: Variables) -> Self {
        let (folder, mut run) = (TempDir::new().unwrap(), gputally(variables));
        run.args(["run", "-o"]).arg(folder.path().join("profile")).args(flags).arg("--");
        let printed = stdout(run.arg(program).args(words));
        Self { printed, report: report(&folder.path().join("profile"), &[]), folder }
    }

    /// The program must print what it does without gputally.
    #[track_caller]
    pub fn unchanged(flags: &[&str], program: &Path, words: &[&str], variables: Variables) -> Self {
        let run = Self::with(flags, program, words, variables);
        assert_eq!(run.printed, stdout(on_cpu(program, variables).args(words)));
        run
    }

    pub fn profile(&self) -> PathBuf {
        self.folder.path().join("profile")
    }

    pub fn report_with(&self, flags: &[&str]) -> Json {
        report(&self.profile(), flags)
    }

    /// The first row that has this value.
    #[track_caller]
    pub fn row_with(&self, key: &str, value: impl Into<Json>) -> &Json {
        let (rows, value) = (self.report["rows"].as_array().unwrap(), value.into());
        let found = rows.iter().find(|row| row[key] == value);
        found.unwrap_or_else(|| {
            panic!("no {value} in {:?}", Vec::from_iter(rows.iter().map(|it| &it[key])))
        })
    }

    #[track_caller]
    pub fn assert_is_whole(&self) {
        assert_eq!(self.report["coverage"]["whole"], true, "{}", self.report["notices"]);
    }
}
