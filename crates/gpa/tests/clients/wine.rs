//! The C client built with MinGW, on the Direct3D libraries under Wine.

use std::path::Path;
use std::process::Command;

use gputally_gpa::stamp::{Library, Release};

use crate::setup::{compiler, run, source, write_stamped};

#[test]
#[ignore = "needs MinGW and Wine: run scripts/test --all"]
fn both_families_of_table_drive_direct3d_11_and_12() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("windows");
    let mut build = Command::new(source("../../scripts/windows-cargo"));
    run(build.args(["build", "--locked", "-p", "gputally-gpa", "--target-dir"]).arg(&target));
    let built = target.join("x86_64-pc-windows-gnu/debug/gputally_gpa.dll");

    let folder = tempfile::Builder::new().prefix("with space é ").tempdir_in(&target).unwrap();
    let client = folder.path().join("client.exe");
    for release in [Release(3, 17), Release::NEWEST] {
        let mut cc = compiler("x86_64-w64-mingw32-gcc", release);
        cc.args(
            ["main", "sessions", "direct3d"].map(|it| source(&format!("tests/clients/c/{it}.c"))),
        );
        run(cc.args(["-ld3d11", "-ld3d12", "-ld3dcompiler", "-o"]).arg(&client));
        for (library, version) in [(Library::Direct3D11, 11), (Library::Direct3D12, 12)] {
            let name = format!("GPUPerfAPIDX{version}-x64.dll");
            write_stamped(&built, library, None, &folder.path().join(&name));
            let mut wine = Command::new(source("../../scripts/wine"));
            let printed = run(wine.arg(&client).args([&name, "table", &format!("d3d{version}")]));
            // On Windows a UUID has 16 bytes in every release.
            assert!(printed.contains("counter GPUTIME 0 7 cbd338f2-de6c-7b14-92ad-ba724ca2e501"));
            assert!(printed.trim_end().ends_with("passed"), "{printed}");
        }
    }
}
