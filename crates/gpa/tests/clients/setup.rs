//! Writes the libraries as `gputally gpa` does, and compiles and runs their clients.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use gputally_gpa::stamp::{Library, Release, Stamp};
use tempfile::TempDir;

/// A file of this crate.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder that holds one library.
pub fn folder_with(library: Library, release: Option<Release>) -> TempDir {
    let built = std::env::current_exe().unwrap().with_file_name("libgputally_gpa.so");
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    write_stamped(&built, library, release, &folder.path().join(library.file_name()));
    folder
}

/// Copies the library that Cargo built, as one of GPUPerfAPI's.
pub fn write_stamped(built: &Path, library: Library, release: Option<Release>, to: &Path) {
    let mut image = fs::read(built).unwrap();
    let place = Stamp::locate(&image).expect("the library has one marker");
    Stamp { library, release }.write(&mut image, place);
    fs::write(to, image).unwrap();
}

/// The system's C compiler, set up for our header as one release has it.
pub fn cc(release: Release) -> Command {
    compiler("cc", release)
}

/// Another C compiler, likewise.
pub fn compiler(program: &str, Release(major, minor): Release) -> Command {
    let mut cc = Command::new(program);
    cc.args(["-Wall", "-Werror", &format!("-DGPA_RELEASE={major}{minor:02}"), "-I"]);
    cc.arg(source("include"));
    cc
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}: {}\n{out}\n{err}", output.status);
    out.into_owned()
}
