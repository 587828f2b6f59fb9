//! On Linux, builds this crate's tests for Windows and runs them under Wine.

#![cfg(unix)]

use std::path::Path;
use std::process::Command;

#[test]
#[ignore = "needs MinGW and Wine: run scripts/test --all"]
fn the_tests_for_windows_pass_under_wine() {
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts");
    let mut cargo = Command::new(scripts.join("windows-cargo"));
    cargo.args(["test", "--locked", "-p", "gputally-d3d", "--test", "d3d", "--target-dir"]);
    let output =
        cargo.arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("windows")).output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && !out.contains(" 0 passed"), "{out}\n{err}");
}
