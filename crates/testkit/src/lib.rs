//! Where gputally's tests find their tools and reference data. This crate is internal.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The folder into which `scripts/test` installs tools.
pub fn tools() -> PathBuf {
    path_in("GPUTALLY_TEST_TOOLS").unwrap_or_else(|| {
        let cache = path_in("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        cache.expect("set HOME or GPUTALLY_TEST_TOOLS").join("gputally-test-tools")
    })
}

/// A file or folder under [`tools`].
///
/// # Panics
/// If it has not been installed.
#[track_caller]
pub fn tool(relative: &str) -> PathBuf {
    let path = tools().join(relative);
    assert!(path.exists(), "{} is missing: run scripts/test --all", path.display());
    path
}

/// The Python that has the packages which `scripts/test` installs.
#[track_caller]
pub fn python() -> Command {
    Command::new(tool("venv/bin/python"))
}

/// One of the repository's `scripts/`.
pub fn script(name: &str) -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts").join(name))
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}: {}\n{out}\n{err}", output.status);
    out.into_owned()
}

/// The folder of conformance data, which is not part of the project. Without it, this says that
/// the calling test is skipped.
///
/// # Panics
/// If `GPUTALLY_REFERENCE` names something that is not a folder.
#[track_caller]
pub fn reference() -> Option<PathBuf> {
    let Some(folder) = path_in("GPUTALLY_REFERENCE") else {
        skipped("GPUTALLY_REFERENCE does not name the conformance data");
        return None;
    };
    assert!(folder.is_dir(), "GPUTALLY_REFERENCE is {}, which is no folder", folder.display());
    Some(folder)
}

/// Says that the calling test is skipped, even while the harness captures output.
pub fn skipped(reason: &str) {
    let thread = std::thread::current();
    let line = format!("SKIPPED {}: {reason}\n", thread.name().unwrap_or("a test"));
    // The harness captures `eprintln!`, but not writes to the handle.
    io::stderr().write_all(line.as_bytes()).expect("stderr is open");
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
