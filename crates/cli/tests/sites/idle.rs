//! The lines that get the blame when C and Python programs leave their GPU without work.

use std::fs;
use std::path::Path;

use gputally_testkit::tool;
use serde_json::Value as Json;

use crate::{Scratch, functions, source};

/// The number of the line whose comment is this.
fn marked(name: &str, mark: &str) -> u64 {
    let is_marked = |line: &str| line.trim_end_matches(" */").ends_with(&format!(" {mark}"));
    fs::read_to_string(source(name)).unwrap().lines().position(is_marked).unwrap() as u64 + 1
}

/// The causes of the steady state, by falling time. PoCL may compile for long at a first launch.
fn causes(report: &Json) -> Vec<&Json> {
    let mut causes = Vec::from_iter(report["idle"].as_array().unwrap());
    causes.sort_by_key(|it| std::cmp::Reverse(it["steady_ns"].as_u64()));
    causes
}

fn assert_is_host_at(cause: &Json, name: &str, mark: &str, function: &str) {
    assert!(cause["file"].as_str().unwrap().ends_with(name), "{cause}");
    assert_eq!(
        (&cause["line"], &cause["function"]),
        (&marked(name, mark).into(), &function.into())
    );
    assert_eq!((&cause["cause"], &cause["before"]), (&"host".into(), &Json::Null));
}

#[test]
fn a_planted_sleep_in_c_is_the_first_cause_of_idle_time() {
    for flags in ["-g -O0", "-g -O2 -fomit-frame-pointer"] {
        let scratch = Scratch::new();
        scratch.compile("pauses.c", "program", flags);
        let report = scratch.profile(&["./program", "sleep"]);
        let (first, all) = (&report["idle"][0], causes(&report));
        assert_is_host_at(first, "pauses.c", "long sleep", "load_batch");
        assert!(all.iter().any(|it| it["line"] == marked("pauses.c", "short sleep")));
        // There are 39 gaps between 40 launches, and each holds a sleep of 7 ms.
        assert!((30..=39).contains(&first["gaps"].as_u64().unwrap()), "{first}");
        assert!(first["time_ns"].as_f64().unwrap() > 39.0 * 5e6, "{first}");
        let caller = first["stack"].as_array().unwrap().iter().find(|it| it["function"] == "main");
        assert_eq!(caller.expect(flags)["line"], marked("pauses.c", "caller"));
        let place = format!("pauses.c:{} in load_batch", first["line"]);
        assert!(scratch.report(&[]).contains(&place));
    }
}

#[test]
fn so_it_is_on_rhel_8s_kernel() {
    let scratch = Scratch::new();
    scratch.compile("pauses.c", "program", "-g");
    let report = scratch.profile(&["./program", "old-kernel", "sleep"]);
    assert_is_host_at(causes(&report)[0], "pauses.c", "long sleep", "load_batch");
}

#[test]
fn a_busy_loop_in_c_has_its_line_or_else_that_of_the_next_launch_and_says_which() {
    let scratch = Scratch::new();
    scratch.compile("pauses.c", "program", "-g");
    let may_sample = scratch.command("./program").arg("may-sample").status().unwrap().success();
    for (how, has_samples) in [("spin", may_sample), ("sandboxed", false)] {
        let report = scratch.profile(&["./program", how]);
        let first = causes(&report)[0];
        if has_samples {
            assert_is_host_at(first, "pauses.c", "spin", "decode");
        } else {
            assert_eq!(first["before"]["line"], marked("pauses.c", "launch"), "{first}");
            assert_eq!((&first["cause"], &first["line"]), (&"host".into(), &Json::Null));
        }
    }
}

#[test]
fn a_program_may_fork_while_it_is_sampled() {
    let scratch = Scratch::new();
    scratch.compile("pauses.c", "program", "-g -w");
    let report = scratch.profile(&["./program", "fork"]);
    assert_eq!(causes(&report)[0]["function"], "spawn");
}

fn assert_blames_python_lines(python: &Path) {
    let report = Scratch::new().profile_script(python, "pauses.py", &[]);
    let first = &report["idle"][0];
    assert_is_host_at(first, "pauses.py", "sleep", "load_batch");
    assert_eq!(functions(first)[..2], ["<module>", "load_batch"], "{python:?}");
    let spin = causes(&report).into_iter().find(|it| it["function"] == "tokenise").unwrap();
    assert_is_host_at(spin, "pauses.py", "spin", "tokenise");
}

#[test]
fn a_planted_sleep_in_python_is_the_first_cause_of_idle_time() {
    assert_blames_python_lines(&tool("venv/bin/python"));
}

#[test]
#[ignore = "needs each Python: run scripts/test --all"]
fn so_it_is_in_each_version_of_python() {
    for version in ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"] {
        assert_blames_python_lines(&tool(&format!("python-{version}/bin/python")));
    }
}

#[test]
fn so_it_is_on_vulkan() {
    let (python, script) = (tool("venv/bin/python"), source("pauses_vulkan.py"));
    let report = Scratch::new().profile(&[python.to_str().unwrap(), script.to_str().unwrap()]);
    assert_is_host_at(causes(&report)[0], "pauses_vulkan.py", "sleep", "<module>");
}
