//! The lines that `gputally run` gives the launches of C and Python programs, on Mesa and PoCL.

#![cfg(target_os = "linux")]

mod idle;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use gputally_testkit::{run, tool, tools};
use serde_json::Value as Json;
use tempfile::TempDir;

/// The calls of each line, with its function.
type Lines = BTreeMap<(u64, String), u64>;

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sites").join(name)
}

/// What a program's comments promise, such as `7 calls in step`.
fn planted(name: &str) -> Lines {
    let promise = |(text, line): (&str, u64)| {
        let (before, after) = text.split_once(" calls in ")?;
        let calls = before.rsplit(' ').next()?.parse().ok()?;
        Some(((line, after.split(' ').next()?.into()), calls))
    };
    fs::read_to_string(source(name)).unwrap().lines().zip(1..).filter_map(promise).collect()
}

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("GPUTALLY_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.env("POCL_CACHE_DIR", tools().join("pocl-cache"));
        command.env("VK_ICD_FILENAMES", gputally_test_layer::lavapipe()).current_dir(&self.0);
        command
    }

    fn compile(&self, name: &str, built: &str, flags: &str) {
        let mut compiler = self.command(if name.ends_with(".cpp") { "c++" } else { "cc" });
        compiler.arg(source(name)).args(["-o", built, "-lOpenCL", "-ldl", "-pthread"]);
        run(compiler.args(flags.split(' ')));
    }

    fn shell(&self, script: &str) {
        run(self.command("sh").args(["-ec", script]));
    }

    fn profile(&self, program: &[&str]) -> Json {
        let mut gputally = self.command(env!("CARGO_BIN_EXE_gputally"));
        run(gputally.args(["run", "-o", "profile", "--"]).args(program));
        serde_json::from_str(&self.report(&["--format", "json"])).unwrap()
    }

    fn report(&self, flags: &[&str]) -> String {
        run(self.command(env!("CARGO_BIN_EXE_gputally")).args(["report", "profile"]).args(flags))
    }

    /// Profiles a script, which launches through a library that has no lines of its own.
    fn profile_script(&self, python: &Path, script: &str, more: &[&str]) -> Json {
        self.compile("library.c", "library.so", "-shared -fPIC -O2");
        let script = source(script);
        let program = [python.to_str().unwrap(), script.to_str().unwrap(), "./library.so"];
        self.profile(&[&program, more].concat())
    }
}

/// The sites of all the rows, which must add up to each row's calls.
fn sites(report: &Json) -> Vec<&Json> {
    let rows = report["rows"].as_array().unwrap();
    for row in rows {
        let calls = row["sites"].as_array().unwrap().iter().map(|it| it["calls"].as_u64().unwrap());
        assert_eq!(calls.sum::<u64>(), row["calls"]);
    }
    rows.iter().flat_map(|row| row["sites"].as_array().unwrap()).collect()
}

fn lines_in(report: &Json, file: &str) -> Lines {
    let mut lines = Lines::new();
    for site in sites(report)
        .into_iter()
        .filter(|it| it["file"].as_str().is_some_and(|it| it.ends_with(file)))
    {
        let line = (site["line"].as_u64().unwrap(), site["function"].as_str().unwrap().into());
        *lines.entry(line).or_default() += site["calls"].as_u64().unwrap();
    }
    lines
}

/// The named functions of a site's stack, outermost first.
fn functions(site: &Json) -> Vec<&str> {
    site["stack"].as_array().unwrap().iter().filter_map(|it| it["function"].as_str()).collect()
}

fn deepest(report: &Json, function: &str) -> usize {
    let depth = |site| functions(site).iter().filter(|&&it| it == function).count();
    sites(report).into_iter().map(depth).max().unwrap()
}

#[test]
fn each_line_of_a_c_program_gets_its_calls_exactly() {
    for flags in
        ["-g -O0 -no-pie", "-g -O2 -fomit-frame-pointer -funroll-loops -Wl,--build-id=none"]
    {
        let scratch = Scratch::new();
        scratch.compile("lines.c", "program", flags);
        let report = scratch.profile(&["./program"]);
        assert_eq!(lines_in(&report, "/lines.c"), planted("lines.c"), "{flags}");
        assert_eq!(deepest(&report, "deep"), 1001);
        for function in ["inlined", "elastic"] {
            let sites: Vec<_> =
                sites(&report).into_iter().filter(|it| it["function"] == function).collect();
            assert_eq!(sites.len(), 1, "{function}, {flags}");
            assert!(
                functions(sites[0]).ends_with(&["main", function]),
                "{:?}",
                functions(sites[0])
            );
        }
        assert!(scratch.report(&[]).contains(" lines.c:"));
    }
}

#[test]
fn a_launch_through_nvccs_stubs_has_the_line_of_its_call() {
    let scratch = Scratch::new();
    scratch.compile("stubs.cpp", "program", "-g");
    assert_eq!(lines_in(&scratch.profile(&["./program"]), "/stubs.cpp"), planted("stubs.cpp"));
}

#[test]
fn a_stripped_program_has_addresses_and_the_reason_and_its_debug_file_gives_lines() {
    let scratch = Scratch::new();
    scratch.compile("lines.c", "program", "-g -Wl,--build-id");
    scratch.shell("objcopy --only-keep-debug program program.debug; strip program");
    let report = scratch.profile(&["./program"]);
    assert!(sites(&report).len() >= planted("lines.c").len());
    for site in sites(&report) {
        assert!(site["line"].is_null() && site["function"].is_null(), "{site}");
    }
    assert!(scratch.report(&[]).contains("No lines: program has no debug information"));
    assert!(scratch.report(&["--group-by", "line"]).contains("program+0x"));

    scratch.shell("objcopy --add-gnu-debuglink=program.debug program");
    assert_eq!(lines_in(&scratch.profile(&["./program"]), "/lines.c"), planted("lines.c"));
}

#[test]
fn a_program_that_is_rebuilt_during_the_run_gets_no_lines_from_the_new_build() {
    for build_id in ["sha1", "none"] {
        let scratch = Scratch::new();
        let flags = format!("-g -Wl,--build-id={build_id}");
        scratch.compile("host.c", "program", &flags);
        scratch.compile("lines.c", "other", &flags);
        scratch.shell("touch -d 2001-01-01 program");
        let report = scratch.profile(&["sh", "-c", "./program; mv other program"]);
        let site = sites(&report)[0];
        assert!(site["line"].is_null(), "{site}");
        assert!(site["why_no_line"].as_str().unwrap().contains("replaced by another build"));
    }
}

#[test]
fn a_plugin_in_the_place_of_another_has_its_own_lines() {
    let scratch = Scratch::new();
    scratch.compile("host.c", "program", "-g");
    scratch.compile("plugin.c", "a.so", "-g -shared -fPIC -DAT=100");
    scratch.compile("plugin.c", "b.so", "-g -shared -fPIC -DAT=200");
    let report = scratch.profile(&["./program", "./a.so", "./b.so", "./b.so", "./a.so", "./b.so"]);
    let expected = [((100, "work".into()), 2), ((200, "work".into()), 3)];
    assert_eq!(lines_in(&report, "/plugin.c"), Lines::from(expected));
}

#[test]
fn an_unknown_python_leaves_native_lines_and_the_reason() {
    let scratch = Scratch::new();
    scratch.compile("host.c", "program", r#"-g -rdynamic -DPYTHON="3.99.0""#);
    let report = scratch.profile(&["./program"]);
    assert_eq!(sites(&report)[0]["function"], "main");
    assert!(report["notices"].to_string().contains("Python 3.99.0 is not known"));
}

fn assert_gives_python_lines(python: &Path) {
    let report = Scratch::new().profile_script(python, "lines.py", &[]);
    assert_eq!(lines_in(&report, "/lines.py"), planted("lines.py"), "{python:?}");
    let cells = (1..=50).map(|line| ((line, "<module>".into()), 1));
    assert_eq!(lines_in(&report, "/cells.py"), cells.collect(), "{python:?}");
    assert_eq!(deepest(&report, "deep"), 1001, "{python:?}");
    let step = sites(&report).into_iter().find(|site| site["function"] == "step").unwrap();
    assert_eq!(functions(step)[..2], ["<module>", "step"], "{python:?}");
}

#[test]
fn each_line_of_a_python_program_gets_its_calls_exactly() {
    assert_gives_python_lines(&tool("venv/bin/python"));
}

#[test]
#[ignore = "needs each Python: run scripts/test --all"]
fn so_it_does_in_each_version_of_python() {
    for version in ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"] {
        assert_gives_python_lines(&tool(&format!("python-{version}/bin/python")));
    }
}

#[test]
fn a_backward_launch_has_its_node_and_its_forward_line_or_else_that_of_the_backward_call() {
    for binding in ["-Wl,-z,lazy", "-fno-plt -Wl,-z,now,-z,relro"] {
        let scratch = Scratch::new();
        scratch.compile("torch.c", "libtorch_cpu.so", &format!("-shared -fPIC {binding}"));
        let python = tool("venv/bin/python");
        let report = scratch.profile_script(&python, "backward.py", &["./libtorch_cpu.so"]);
        assert_eq!(lines_in(&report, "/backward.py"), planted("backward.py"), "{binding}");
        for site in sites(&report).into_iter().filter(|site| site["calls"] != 1) {
            assert!(site["backward"] == true && site["autograd_node"] == "MmBackward0", "{site}");
        }
    }
}

#[test]
fn a_vulkan_dispatch_has_the_python_line_that_made_its_command_buffer() {
    let (python, script) = (tool("venv/bin/python"), source("../vulkan/count.py"));
    let mut report = Scratch::new().profile(&[python.to_str().unwrap(), script.to_str().unwrap()]);
    report["rows"].as_array_mut().unwrap().retain(|row| row["kind"] == "dispatch");
    let text = fs::read_to_string(&script).unwrap();
    let finish =
        text.lines().position(|line| line.contains("encoder.finish()")).unwrap() as u64 + 1;
    assert_eq!(lines_in(&report, "/count.py")[&(finish, "<module>".into())], 10);
}
