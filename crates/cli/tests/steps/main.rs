//! Steps, `--step`, `--from` and `diff --per step` on a real program, with PoCL as the driver.

#![cfg(unix)]

use std::path::Path;
use std::process::Command;

use serde_json::{Value as Json, json};
use tempfile::TempDir;

/// The exit status and all that was printed. The arguments are split at spaces.
fn gputally(folder: &TempDir, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gputally"));
    command.env("GPUTALLY_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env("POCL_CACHE_DIR", gputally_testkit::tools().join("pocl-cache"));
    let output = command.current_dir(folder).args(arguments.split(' ')).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

fn report(folder: &TempDir, arguments: &str) -> Json {
    let (_, printed) = gputally(folder, &format!("report --format json {arguments}"));
    serde_json::from_str(&printed).expect(&printed)
}

fn calls(report: &Json, name: &str) -> Option<u64> {
    report["rows"].as_array()?.iter().find(|row| row["name"] == name)?["calls"].as_u64()
}

#[test]
fn a_planted_hitch_is_found_shown_and_gated() {
    let folder = &TempDir::new().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/steps/loop.c");
    let mut compile = Command::new("cc");
    compile.arg(source).args(["-o", "loop", "-lOpenCL"]).current_dir(folder);
    assert!(compile.status().unwrap().success());
    let (status, table) = gputally(folder, "run -o late -- ./loop 60 37");
    assert!(status == 0 && table.contains("60 steps of 10 launches"), "{table}");
    assert!(table.contains("The slowest, step 37"), "{table}");
    assert_eq!(gputally(folder, "run -o even -- ./loop 90 -1").0, 0);

    let whole = report(folder, "late");
    let (steps, hitch) = (&whole["steps"], &whole["steps"]["slowest"][0]);
    assert_eq!((&steps["count"], &steps["found_by"]), (&json!(60), &json!("repetition")));
    assert_eq!((&hitch["index"], &hitch["pause"]["before"]), (&json!(37), &json!("embed")));
    assert!(hitch["time_ns"].as_u64().unwrap() >= 2_000_000_000);
    assert!(whole["findings"].as_array().unwrap().iter().any(|it| it["rule"] == "hitches"));

    let step = report(folder, "late --step 37");
    assert_eq!(["clear", "embed", "feed"].map(|it| calls(&step, it)), [None, Some(1), Some(4)]);
    let start_ns = hitch["start_ns"].as_u64().unwrap() - whole["run"]["start_ns"].as_u64().unwrap();
    let asleep = format!("{}ms", start_ns / 1_000_000 + 1000);
    assert_eq!(calls(&report(folder, &format!("late --to {asleep}")), "head"), Some(37));
    assert_eq!(calls(&report(folder, &format!("late --from {asleep}")), "head"), Some(23));
    for output in ["a.html", "a.csv", "a.pftrace", "a.parquet"] {
        assert_eq!(gputally(folder, &format!("report late --step 37 -o {output}")), (0, "".into()));
    }

    for (arguments, expected) in [
        ("diff late even --fail-if calls>+0", 1),
        ("diff late even --per step --fail-if calls>+0", 0),
        ("diff even late --per step --fail-if step.max>1.9s", 1),
        ("diff even late --fail-if step.median>1.9s", 0),
        ("report late --step 60", 2),
        ("report late --from 2 --to 1", 2),
        ("report late --from 1h", 2),
    ] {
        let (status, printed) = gputally(folder, arguments);
        assert_eq!(status, expected, "{arguments}: {printed}");
    }
}
