//! Builds the wheel, installs it into a fresh environment outside the checkout, and uses it there.

#![cfg(unix)]

use std::fs;
use std::path::Path;
use std::process::Command;

use gputally_testkit::{python, tool};

const HERE: &str = env!("CARGO_MANIFEST_DIR");

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {said}");
    said
}

#[test]
#[ignore = "needs maturin and pandas: run scripts/test --all"]
fn the_wheel_is_the_whole_set_up() {
    let folder = tempfile::tempdir().unwrap();
    let (wheels, venv) = (folder.path().join("wheels"), folder.path().join("venv"));
    let mut maturin = Command::new(tool("venv/bin/maturin"));
    maturin.current_dir(HERE).args(["build", "--profile", "dev", "--out"]).arg(&wheels);
    // Build scripts watch some of the variables that Cargo gives a test, and would run again.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|it| it.starts_with("CARGO_PKG_") || it.starts_with("CARGO_MANIFEST_"))
        {
            maturin.env_remove(name);
        }
    }
    succeed(&mut maturin);

    let wheel = fs::read_dir(&wheels).unwrap().next().unwrap().unwrap().path();
    succeed(python().args(["-m", "venv"]).arg(&venv));
    succeed(Command::new(venv.join("bin/pip")).args(["install", "--no-index"]).arg(wheel));

    // Only the tests that ask for them see pyarrow and pandas.
    let extras = succeed(python().args(["-c", "import site; print(site.getsitepackages()[0])"]));
    let mut checks = Command::new(venv.join("bin/python"));
    checks.arg(Path::new(HERE).join("tests/installed.py")).current_dir(folder.path());
    succeed(checks.env("EXTRAS", extras.trim()).env("GPUTALLY_CACHE", folder.path().join("cache")));
}
