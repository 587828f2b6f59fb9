//! A folder with `gputally.exe` in it, and MinGW's compiler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use gputally_testkit::{run, script};
use tempfile::TempDir;

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("windows");
    let mut cargo = script("windows-cargo");
    run(cargo.args(["build", "--locked", "-p", "gputally-cli", "--target-dir"]).arg(&target));
    target.join("x86_64-pc-windows-gnu/debug/gputally.exe")
});

/// A file of the workspace's `crates`.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A folder whose name has a space and letters of no single code page. It holds `gputally.exe`,
/// and a Vulkan loader that has layers.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let mut named = tempfile::Builder::new();
        let folder = Self(named.prefix("with space é ж ").tempdir().unwrap());
        fs::copy(&*BUILT, folder.join("gputally.exe")).unwrap();

        // MinGW must see Vulkan's headers, and none of the system's others.
        fs::create_dir(folder.join("include")).unwrap();
        for headers in ["include/vulkan", "include/vk_video"] {
            std::os::unix::fs::symlink(Path::new("/usr").join(headers), folder.join(headers))
                .unwrap();
        }
        let mut shader = Command::new("glslangValidator");
        shader.args(["-V", "--vn", "threads", "-o"]).arg(folder.join("include/threads.h"));
        run(shader.arg(source("gpa/tests/clients/c/threads.comp")));
        let loader = source("cli/tests/windows/loader.c");
        run(folder.mingw().args(["-shared", "-o", "vulkan-1.dll"]).arg(loader));
        folder
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The C compiler, set up for the GPUPerfAPI clients.
    pub fn mingw(&self) -> Command {
        let mut cc = Command::new("x86_64-w64-mingw32-gcc");
        cc.current_dir(&self.0).args(["-Wall", "-Werror", "-Wno-unused-function", "-Iinclude"]);
        cc.arg("-I").arg(source("gpa/include")).arg("-I").arg(source("gpa/tests/clients/c"));
        cc
    }

    /// A Windows program that starts here. Its cache is here too.
    pub fn wine(&self, program: &str) -> Command {
        let mut wine = script("wine");
        wine.current_dir(&self.0).env("LC_ALL", "C.UTF-8").env("GPUTALLY_CACHE", "cache");
        wine.arg(program);
        wine
    }

    /// What `gputally.exe` prints.
    #[track_caller]
    pub fn windows(&self, arguments: &[&str]) -> String {
        run(self.wine("gputally.exe").args(arguments))
    }

    /// What the Linux build prints.
    #[track_caller]
    pub fn linux(&self, arguments: &[&str]) -> String {
        let mut gputally = Command::new(env!("CARGO_BIN_EXE_gputally"));
        gputally.env("VK_ICD_FILENAMES", gputally_test_layer::lavapipe());
        run(gputally.current_dir(&self.0).args(arguments))
    }
}
