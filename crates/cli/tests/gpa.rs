//! `gputally gpa`.

#![cfg(unix)]

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

fn gpa(folder: &Path, flags: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_gputally"))
        .arg("gpa")
        .arg(folder)
        .args(flags)
        .output()
        .unwrap()
}

/// Prints the release that a library answers as, and what opening a context on it returns.
const CLIENT: &str = r#"
#include <stdio.h>
#include "gputally_gpa.h"
int main(void) {
    GpaUInt32 major, minor, rest;
    GpaContextId context;
    void* handles[3] = {0};
    GpaGetVersion(&major, &minor, &rest, &rest);
    GpaInitialize(0);
    printf("%u.%u %d", major, minor, GpaOpenContext(handles, 0, &context));
}
"#;

fn answer_of(folder: &Path, library: &str) -> String {
    let (source, client) = (folder.join("client.c"), folder.join("client"));
    fs::write(&source, CLIENT).unwrap();
    let mut cc = Command::new("cc");
    cc.arg(source).arg("-L").arg(folder).arg(format!("-lGPUPerfAPI{library}")).arg("-o");
    assert!(cc.arg(&client).status().unwrap().success());
    String::from_utf8(Command::new(client).env("LD_LIBRARY_PATH", folder).output().unwrap().stdout)
        .unwrap()
}

#[test]
fn each_library_knows_its_api_and_the_named_release() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("new folder é");
    let written = String::from_utf8(gpa(&folder, &[]).stdout).unwrap();
    let names =
        ["VK", "GL", "CL", "Counters"].map(|api| folder.join(format!("libGPUPerfAPI{api}.so")));
    assert_eq!(Vec::from_iter(written.lines().map(Path::new)), names);
    assert_eq!(folder.read_dir().unwrap().count(), names.len());

    assert!(gpa(&folder, &["--release", "v3.12", "--header"]).status.success());
    // Null Vulkan handles, no current OpenGL context, and no sessions at all.
    let answers = ["VK", "GL", "Counters"].map(|library| answer_of(&folder, library));
    assert_eq!(answers, ["3.12 -1", "3.12 -25", "3.12 -26"]);
}

#[test]
fn a_release_that_is_not_served_or_a_file_for_a_folder_is_refused_with_the_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (flags, cause) in
        [(&["--release", "5.0"][..], "3.0 to 3.17"), (&[], "cannot make the folder")]
    {
        let output = gpa(file.path(), flags);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause));
    }
}
