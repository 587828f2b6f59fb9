//! `gputally run` on OpenGL and OpenGL ES programs, with llvmpipe as the driver.

#![cfg(target_os = "linux")]

mod finding;
mod glmark2;
mod hardship;
mod live;
mod work;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use gputally_testkit::run as stdout;
use serde_json::Value as Json;
use tempfile::TempDir;

const LINKED: [&str; 3] = ["-lEGL", "-lOpenGL", "-pthread"];
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile("program", "linked", &LINKED));

/// Under another name, the driver is taken for a GPU's, whose results come some time later.
const AS_GPU: Variables = &[("force_gl_renderer", "some GPU")];

type Variables<'a> = &'a [(&'a str, &'a str)];

fn compile(source: &str, name: &str, flags: &[&str]) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/opengl/{source}.c"));
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("opengl").join(name);
    std::fs::create_dir_all(built.parent().unwrap()).unwrap();
    stdout(Command::new("cc").arg(source).args(["-g", "-o"]).arg(&built).args(flags));
    built
}

fn on_llvmpipe(program: impl AsRef<Path>, variables: Variables) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env("GPUTALLY_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env("LIBGL_ALWAYS_SOFTWARE", "1").envs(variables.iter().copied());
    command
}

fn gputally(variables: Variables) -> Command {
    on_llvmpipe(env!("CARGO_BIN_EXE_gputally"), variables)
}

struct Run {
    printed: String,
    report: Json,
    folder: TempDir,
}

impl Run {
    /// A scene of the test program's.
    #[track_caller]
    fn of(scene: &[&str], variables: Variables) -> Self {
        Self::unchanged(&[], &PROGRAM, scene, variables)
    }

    /// The program must print what it does without gputally.
    #[track_caller]
    fn unchanged(flags: &[&str], program: &Path, words: &[&str], variables: Variables) -> Self {
        let run = Self::with(flags, program, words, variables);
        assert_eq!(run.printed, stdout(on_llvmpipe(program, variables).args(words)));
        run
    }

    #[track_caller]
    fn with(flags: &[&str], program: &Path, words: &[&str], variables: Variables) -> Self {
        let (folder, mut run) = (TempDir::new().unwrap(), gputally(variables));
        run.args(["run", "-o"]).arg(folder.path().join("profile")).args(flags).arg("--");
        let printed = stdout(run.arg(program).args(words));
        Self { printed, report: report(&folder.path().join("profile"), &[]), folder }
    }

    fn report_with(&self, flags: &[&str]) -> Json {
        report(&self.folder.path().join("profile"), flags)
    }

    #[track_caller]
    fn row(&self, name: &str) -> &Json {
        let mut rows = self.report["rows"].as_array().unwrap().iter();
        let found = rows.find(|row| row["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} among {:?}", self.rows(&[])))
    }

    fn rows(&self, metrics: &[&str]) -> Vec<String> {
        rows(&self.report, metrics)
    }

    #[track_caller]
    fn assert_is_whole(&self) {
        assert_eq!(self.report["coverage"]["whole"], true, "{}", self.report["notices"]);
    }
}

fn report(profile: &Path, flags: &[&str]) -> Json {
    let mut command = gputally(&[]);
    command.args(["report", "--format", "json"]).args(flags).arg(profile);
    serde_json::from_str(&stdout(&mut command)).unwrap()
}

fn every_row(report: &Json) -> impl Iterator<Item = &Json> {
    ["rows", "regions"].into_iter().flat_map(|list| report[list].as_array().unwrap())
}

/// Each row's name without its hashes, its kind, its calls and some of its means, in their order.
fn rows(report: &Json, metrics: &[&str]) -> Vec<String> {
    let summary = |row: &Json| {
        let is_hash = |word: &&str| word.len() == 8 && u32::from_str_radix(word, 16).is_ok();
        let words = row["name"].as_str().unwrap().split(' ').filter(|word| !is_hash(word));
        let (name, kind) = (Vec::from_iter(words).join(" "), row["kind"].as_str().unwrap());
        let mean = |metric: &&str| row["metrics"][metric].as_f64().map(|it| format!(" {it}"));
        let means: String = metrics.iter().map(|it| mean(it).unwrap_or(" -".into())).collect();
        format!("{name}: {} {kind}{means}", row["calls"])
    };
    let mut rows: Vec<_> = every_row(report).map(summary).collect();
    rows.sort();
    rows
}
