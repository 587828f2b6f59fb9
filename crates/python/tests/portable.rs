//! The guard by which `scripts/package` refuses a file that RHEL 8 could not load.

#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;

use gputally_testkit::{run, script};

/// What the guard says of a library, if it refuses it.
fn refusal(source: &str, flags: &[&str]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("library.c"), source).unwrap();
    let mut compiler = Command::new("cc");
    compiler.current_dir(&folder).args(["-shared", "-fPIC", "library.c", "-o", "library.so"]);
    run(compiler.args(flags));
    let output = script("check-portable").arg(folder.path().join("library.so")).output().unwrap();
    (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())
}

fn calling(function: &str) -> String {
    format!("int {function}(); int call(void) {{ return {function}(); }}")
}

#[test]
fn a_library_may_need_glibc_2_28_and_no_later() {
    assert_eq!(refusal(&calling("getpid"), &[]), None);
    assert_eq!(refusal(&calling("statx"), &[]), None);
    assert!(refusal(&calling("getcpu"), &[]).unwrap().contains("needs GLIBC_2.29"));
}

#[test]
fn a_function_that_the_linker_did_not_find_is_refused_unless_it_is_weak() {
    assert!(refusal(&calling("novelty"), &[]).unwrap().contains("needs novelty"));
    assert_eq!(refusal(&format!("#pragma weak novelty\n{}", calling("novelty")), &[]), None);
}

#[test]
fn another_library_or_a_folder_of_the_builders_is_refused() {
    let linked = refusal("", &["-Wl,--no-as-needed", "-l:libvulkan.so.1"]);
    assert!(linked.unwrap().contains("needs [libvulkan.so.1]"));
    assert!(refusal("", &["-Wl,-rpath,/opt/build"]).unwrap().contains("[/opt/build]"));
}
