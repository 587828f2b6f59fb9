//! The five libraries that `gputally.exe gpa` writes, driven by the C clients as MinGW builds them.

use std::process::Command;

use gputally_testkit::run;

use crate::setup::{Folder, source};

/// The libraries' folder. It has no Vulkan loader, so a client in it has Wine's own.
const LIBRARIES: &str = "new é";

fn with_libraries() -> Folder {
    let folder = Folder::new();
    assert_eq!(folder.windows(&["gpa", LIBRARIES]).lines().count(), 5);
    folder
}

/// Builds a client beside the libraries, as a release's header makes it.
fn build(folder: &Folder, release: u32, parts: &[&str]) {
    let mut cc = folder.mingw();
    cc.args(parts.iter().map(|part| source(&format!("gpa/tests/clients/c/{part}.c"))));
    cc.args(["vulkan-1.dll", "-lopengl32", "-lgdi32", "-ld3d11", "-ld3d12", "-ld3dcompiler"]);
    run(cc.arg(format!("-DGPA_RELEASE={release}")).arg(format!("-o{LIBRARIES}/client.exe")));
}

fn client(folder: &Folder, library: &str) -> Command {
    let mut client = folder.wine(&format!("{LIBRARIES}/client.exe"));
    client.arg(format!("GPUPerfAPI{library}-x64.dll"));
    client
}

#[test]
#[ignore = "needs MinGW and Wine: run scripts/test --all"]
fn both_families_of_table_drive_each_api() {
    let folder = with_libraries();
    for release in [317, 403] {
        build(&folder, release, &["main", "sessions", "random", "direct3d", "opengl", "vulkan"]);
        // The Vulkan client enables no transform feedback.
        for (library, workload, counters) in
            [("DX11", "d3d11", 29), ("DX12", "d3d12", 29), ("GL", "wgl", 29), ("VK", "vulkan", 14)]
        {
            let printed = run(client(&folder, library).args(["table", workload]));
            let lines: Vec<_> = printed.lines().collect();
            // On Windows a UUID has 16 bytes in every release.
            assert_eq!(lines[0], "counter GPUTIME 0 7 cbd338f2-de6c-7b14-92ad-ba724ca2e501");
            assert_eq!(lines[counters..], ["passed"], "{library} of {release}");
        }
    }
}

#[test]
#[ignore = "needs MinGW and Wine: run scripts/test --all"]
fn the_counter_library_tells_each_familys_form_of_opening() {
    let folder = with_libraries();
    for release in [317, 400, 403] {
        build(&folder, release, &["counters"]);
        assert_eq!(run(&mut client(&folder, "Counters")).trim(), "passed");
    }
}

#[test]
#[ignore = "needs MinGW and Wine: run scripts/test --all"]
fn a_library_loads_no_other_graphics_api_into_its_client() {
    let folder = with_libraries();
    let library = folder.join(&format!("{LIBRARIES}/GPUPerfAPIVK-x64.dll"));
    let headers = run(Command::new("x86_64-w64-mingw32-objdump").arg("-p").arg(library));
    let imports = |name| headers.to_lowercase().contains(&format!("dll name: {name}.dll"));
    assert!(imports("kernel32"));
    assert!(!["d3d11", "d3d12", "opengl32", "vulkan-1"].into_iter().any(imports));
}
