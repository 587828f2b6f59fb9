//! A C client under AddressSanitizer, built as each release's header makes it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use gputally_gpa::stamp::{Library, Release};
use gputally_test_layer::TestLayer;

use crate::setup::{cc, folder_with, run, source};

const RELEASES: [Release; 3] = [Release(3, 0), Release(3, 17), Release(4, 3)];
const PARTS: [&str; 7] = ["main", "sessions", "random", "amd", "opengl", "vulkan", "opencl"];

/// The client of a release, which is compiled once.
fn client(release: Release) -> PathBuf {
    static BUILT: Mutex<BTreeMap<Release, PathBuf>> = Mutex::new(BTreeMap::new());
    let compile = || {
        let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("client-{release}"));
        std::fs::create_dir_all(&folder).unwrap();
        let mut shader = Command::new("glslangValidator");
        shader.args(["-V", "--vn", "threads", "-o"]).arg(folder.join("threads.h"));
        run(shader.arg(source("tests/clients/c/threads.comp")));

        let mut cc = cc(release);
        cc.args(["-fsanitize=address", "-Wno-unused-function", "-I"]).arg(&folder);
        cc.args(PARTS.map(|part| source(&format!("tests/clients/c/{part}.c"))));
        cc.args(["-lEGL", "-lGL", "-lX11", "-lvulkan", "-lOpenCL", "-ldl", "-o"]);
        run(cc.arg(folder.join("client")));
        folder.join("client")
    };
    BUILT.lock().unwrap().entry(release).or_insert_with(compile).clone()
}

/// One run of the client.
struct Run {
    release: Release,
    /// What `gputally gpa --release` is given.
    named: Option<Release>,
    library: Library,
    way_in: &'static str,
    workload: &'static str,
}

impl Run {
    fn new(release: Release, library: Library, workload: &'static str) -> Self {
        Self { release, named: None, library, way_in: "table", workload }
    }

    /// Runs the client with `launcher`, which takes a command, and returns what it printed.
    fn under(self, launcher: &mut Command) -> String {
        let folder = folder_with(self.library, self.named);
        // The drivers leak, and are unloaded before a leak could be traced to them.
        launcher.env("ASAN_OPTIONS", "detect_leaks=0").env("LIBGL_ALWAYS_SOFTWARE", "1");
        launcher.arg(client(self.release)).arg(folder.path().join(self.library.file_name()));
        let printed = run(launcher.args([self.way_in, self.workload]));
        assert!(printed.ends_with("passed\n") && !printed.contains("Validation"), "{printed}");
        printed
    }

    fn alone(self) -> String {
        self.under(&mut Command::new("env"))
    }
}

/// The client's lines of `counter NAME DATA-TYPE USAGE UUID`.
fn counters(printed: &str) -> Vec<&str> {
    printed.lines().filter_map(|line| line.strip_prefix("counter ")).collect()
}

#[test]
fn each_table_drives_opengl_and_describes_the_same_counters() {
    let [oldest, last_of_3, newest] =
        RELEASES.map(|it| Run::new(it, Library::OpenGl, "egl").alone());
    assert_eq!(counters(&newest).len(), 29);
    assert_eq!(counters(&newest), counters(&last_of_3));
    assert_eq!(counters(&newest)[1..], counters(&oldest)[1..]);
    // GPUPerfAPI's own UUID, as a float of nanoseconds, or of milliseconds before there were any.
    assert_eq!(counters(&newest)[0], "GPUTIME 0 7 cbd338f2-de6c-7b14-92ad-ba724ca2e501");
    assert_eq!(counters(&oldest)[0], "GPUTIME 0 3 cbd338f2-de6c-7b14-92ad-ba724ca2e501");
}

#[test]
fn each_table_drives_vulkan_with_no_validation_error() {
    for release in RELEASES {
        let mut launcher = Command::new("env");
        launcher.env("VK_ICD_FILENAMES", gputally_test_layer::lavapipe());
        launcher.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
        let printed = Run::new(release, Library::Vulkan, "vulkan").under(&mut launcher);
        // The client enables no transform feedback.
        assert_eq!(counters(&printed).len(), 14);
    }
}

#[test]
fn amds_counters_streams_traces_and_clocks_come_through() {
    let layer = TestLayer::amd();
    Run::new(Release::NEWEST, Library::Vulkan, "amd")
        .under(Command::new("env").envs(layer.environment()));
    let log = layer.log();
    let seen = |start: &str| log.iter().filter(|line| line.starts_with(start)).collect::<Vec<_>>();
    assert_eq!(seen("clocks"), ["clocks: peak", "clocks: default"]);
    assert!(seen("stream")[0].starts_with("stream: every 512 clocks"), "{log:?}");
    assert!(seen("thread trace")[0].starts_with("thread trace: with instructions"), "{log:?}");
}

#[test]
fn the_tables_that_had_opencl_time_a_command() {
    for release in &RELEASES[..2] {
        Run::new(*release, Library::OpenCl, "opencl").alone();
    }
}

#[test]
fn exported_symbols_serve_as_the_table_does() {
    for release in RELEASES {
        let named = Some(release).filter(|it| *it != Release::NEWEST);
        Run { way_in: "symbols", named, ..Run::new(release, Library::OpenGl, "egl") }.alone();
    }
}

#[test]
fn the_named_release_settles_values_that_the_tables_size_cannot() {
    let release = Release(3, 12);
    Run { named: Some(release), ..Run::new(release, Library::OpenGl, "egl") }.alone();
}

#[test]
fn a_glx_context_is_found() {
    Run::new(Release::NEWEST, Library::OpenGl, "glx").under(Command::new("xvfb-run").arg("-a"));
}

#[test]
fn the_counter_library_tells_each_familys_form_of_opening() {
    let folder = folder_with(Library::Counters, None);
    let program = folder.path().join("counters");
    for release in [Release(3, 17), Release(4, 0), Release::NEWEST] {
        let mut cc = cc(release);
        cc.arg("-fsanitize=address").arg(source("tests/clients/c/counters.c"));
        run(cc.args(["-ldl", "-o"]).arg(&program));
        let library = folder.path().join(Library::Counters.file_name());
        assert_eq!(run(Command::new(&program).arg(library)), "passed\n");
    }
}

#[test]
fn the_example_counts_its_triangle() {
    let folder = folder_with(Library::OpenGl, None);
    let program = folder.path().join("triangle");
    let mut cc = cc(Release::NEWEST);
    cc.arg(source("examples/triangle.c")).arg("-L").arg(folder.path());
    run(cc.args(["-lGPUPerfAPIGL", "-lEGL", "-lGL", "-o"]).arg(&program));
    let printed = run(Command::new(program).env("LD_LIBRARY_PATH", folder.path()));
    assert_eq!(printed, "input_vertices 3\ninput_primitives 1\nsamples_passed 4096\n");
}

#[test]
fn a_client_with_a_longer_table_and_no_callback_yet_is_told_why_it_is_refused() {
    let folder = folder_with(Library::OpenGl, None);
    let mut client = Command::new(client(Release::NEWEST));
    client.arg(folder.path().join(Library::OpenGl.file_name())).args(["table", "egl"]);
    client.env("ASAN_OPTIONS", "detect_leaks=0").env("LIBGL_ALWAYS_SOFTWARE", "1");
    let said = String::from_utf8(client.output().unwrap().stderr).unwrap();
    assert!(said.contains("has 4096 bytes, and that of GPUPerfAPI 4.3"), "{said}");
}
