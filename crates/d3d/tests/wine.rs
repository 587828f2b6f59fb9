//! On Linux, builds this crate's tests for Windows and runs them under Wine.

#![cfg(unix)]

use std::path::Path;

use gputally_testkit::{run, script};

#[test]
#[ignore = "needs MinGW and Wine: run scripts/test --all"]
fn the_tests_for_windows_pass_under_wine() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("windows");
    let mut cargo = script("windows-cargo");
    cargo.args(["test", "--locked", "-p", "gputally-d3d", "--test", "d3d", "--target-dir"]);
    let printed = run(cargo.arg(target));
    assert!(printed.contains("test result: ok") && !printed.contains(" 0 passed"), "{printed}");
}
