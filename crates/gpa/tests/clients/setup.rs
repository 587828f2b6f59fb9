//! Writes the libraries as `gputally gpa` does, and compiles and runs their clients.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use gputally_gpa::stamp::{Library, Release, Stamp};
pub use gputally_testkit::run;
use tempfile::TempDir;

/// A file of this crate.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder that holds one library.
pub fn folder_with(library: Library, release: Option<Release>) -> TempDir {
    let built = std::env::current_exe().unwrap().with_file_name("libgputally_gpa.so");
    let mut image = fs::read(built).unwrap();
    let place = Stamp::locate(&image).expect("the library has one marker");
    Stamp { library, release }.write(&mut image, place);
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::write(folder.path().join(library.file_name()), image).unwrap();
    folder
}

/// The system's C compiler, set up for our header as one release has it.
pub fn cc(Release(major, minor): Release) -> Command {
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Werror", &format!("-DGPA_RELEASE={major}{minor:02}"), "-I"]);
    cc.arg(source("include"));
    cc
}
