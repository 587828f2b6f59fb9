//! The page: its bounds, and its behaviour in Chromium, where `browser/` makes the checks.

mod recordings;
mod runs;

use std::fs;
use std::path::Path;

use gputally_report::{Report, Rows, html, table};
use gputally_spool::*;
use serde_json::Value as Json;

use self::runs::*;
use crate::common::*;

fn page_of(spool: &Spool) -> String {
    written(&Report::new(spool.build()))
}

fn written(report: &Report) -> String {
    let mut page = Vec::new();
    html::write(report, &mut page).unwrap();
    String::from_utf8(page).unwrap()
}

fn data_of(page: &str) -> Json {
    let data = page.split_once(r#"type="application/json">"#).unwrap().1;
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

/// The numbers of a packed list.
fn unpacked(text: &Json) -> Vec<i64> {
    const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let digits = Vec::from_iter(text.as_str().unwrap().chars().map(|it| DIGITS.find(it).unwrap()));
    let number = |digits: &[usize]| {
        let doubled = digits.iter().rev().fold(0, |sum, digit| 32 * sum + (digit % 32) as i64);
        if doubled % 2 == 1 { -(doubled / 2) } else { doubled / 2 }
    };
    digits.split_inclusive(|&digit| digit < 32).map(number).collect()
}

#[test]
fn a_long_runs_timeline_is_grouped_and_loses_no_launch_and_no_time() {
    let data = data_of(&page_of(&long_run()));
    let (mut launches, mut singles, mut time_ns) = (0, 0, 0);
    for lane in
        data["timeline"]["lanes"].as_array().unwrap().iter().filter(|it| it[0]["kind"] == "queue")
    {
        for slice in unpacked(&lane[1]["single"]).chunks(4) {
            (singles, time_ns) = (singles + 1, time_ns + slice[1]);
        }
        for group in unpacked(&lane[1]["grouped"]).chunks(7) {
            (launches, time_ns) = (launches + group[3], time_ns + group[4]);
        }
    }
    assert_eq!((launches + singles, time_ns), (130_000, 130_000 * 20_000));
    assert!(launches > 0 && singles > 0);
    assert_eq!(data["busy_percent"].as_f64().unwrap().round(), 40.0);
}

#[test]
fn rows_past_the_budget_are_left_out_and_counted() {
    let head = [run(Mode::Sampled, &[]), process(1, None), gpu(Api::Cuda, 1)];
    let rows = (0..600).flat_map(|id| {
        [kernel(id, &format!("k{id}_{}", "x".repeat(4000)), 1), launch(id, 0, 1000 + u64::from(id))]
    });
    let page = page_of(&Spool::of(head.into_iter().chain(rows)));
    let data = data_of(&page);
    let shown = data["rows"].as_array().unwrap().len() as u64;
    assert!(page.len() < 2_500_000 && shown < 600);
    assert_eq!(data["omitted_rows"], 600 - shown);
    assert!(data["names"][0]["full"].as_str().unwrap().starts_with("k599_"));
}

#[test]
#[ignore = "takes 40 s: run scripts/test --all"]
fn with_every_budget_spent_the_page_is_under_10_mb() {
    let page = page_of(&overfull_run());
    let data = data_of(&page);
    assert!(page.len() < 10_000_000, "{}", page.len());
    assert!(data["omitted_rows"].as_u64() > Some(0));
    assert_ne!(data["timeline"]["detailed"], Json::Array(Vec::new()));
}

#[test]
fn users_text_cannot_end_the_datas_element() {
    let page = page_of(&hostile_run());
    assert_eq!(data_of(&page)["notices"][0]["cause"], MARKUP);
    assert!(!page.contains("<!--") && page.len() < 200_000);
}

#[test]
fn a_page_of_ranges_does_not_claim_that_nothing_stands_out() {
    let spool = everything();
    let report = Report::merged(spool.build(), &[], Rows::Ranges(1)).unwrap();
    assert!(!written(&report).contains("Nothing stands out"));
}

#[test]
fn exact_times_without_timestamps_are_not_called_untimed() {
    let data = data_of(&page_of(&run_without_timestamps()));
    assert_eq!(data["total_time_ns"], 5000.0);
    assert!(data["timeline"].is_null());
    assert!(data["why_no_timeline"].as_str().unwrap().contains("but not when each one ran"));
}

#[test]
fn the_page_and_the_terminal_have_the_same_words_for_a_sets_columns() {
    let spool = crowded_run();
    let (report, mut text) = (Report::new(spool.build()), Vec::new());
    table::write(&report, table::Options { width: 1000, ..Default::default() }, &mut text).unwrap();
    let (text, data) = (String::from_utf8(text).unwrap(), data_of(&written(&report)));
    let heading = |name| {
        let metrics = data["metrics"].as_array().unwrap();
        metrics.iter().find(|it| it["name"] == name).unwrap()["heading"].as_str().unwrap()
    };
    let barrier = "smsp__warp_issue_stalled_barrier_per_warp_active.pct";
    let headings = ["instructions", "lts__t_sector_hit_rate.pct", barrier].map(heading);
    assert_eq!(headings, ["Instr.", "L2 hit rate", "Warps in barrier"]);
    assert!(headings.iter().all(|heading| text.contains(heading)), "{text}");
}

#[test]
fn counter_tracks_hold_rates() {
    let data = data_of(&page_of(&everything()));
    let track = &data["timeline"]["tracks"][0];
    assert_eq!(
        data["metrics"][track["metric"].as_u64().unwrap() as usize]["name"],
        "dram_read_bytes"
    );
    // 1.5 GB and then 0.5 GB, in a millisecond each.
    assert_eq!(
        [track["points"][2].as_f64(), track["points"][5].as_f64()],
        [Some(1.5e12), Some(0.5e12)]
    );
}

#[test]
#[ignore = "needs Chromium: run scripts/test --all"]
fn the_page_works_in_chromium() {
    // The pages stay, to be looked at after a failure.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pages");
    fs::create_dir_all(&folder).unwrap();
    let keep = |name: &str, page| fs::write(folder.join(format!("{name}.html")), page).unwrap();
    let runs = [
        ("small", everything()),
        ("long", long_run()),
        ("hostile", hostile_run()),
        ("empty", empty_run()),
        ("flame", run_with_stacks()),
        ("roofline", tensor_run()),
        ("crowded", crowded_run()),
        ("steps", stepping_run()),
        ("doubts", doubtful_run()),
        ("gpus", two_gpus()),
    ];
    for (name, spool) in runs {
        keep(name, page_of(&spool));
    }
    let spool = everything();
    keep("ranges", written(&Report::merged(spool.build(), &[], Rows::Ranges(2)).unwrap()));
    recordings::each(|name, report| keep(&format!("recorded-{name}"), written(report)));

    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/answers/page/browser");
    let mut python = gputally_testkit::python();
    python.args(["-B", "-m", "unittest", "discover", "-s", tests]).env("PAGES", folder);
    gputally_testkit::run(&mut python);
}
