//! The page: its bounds, and its behaviour in Chromium, where `browser.py` makes the checks.

use std::fs;

use gputally_report::{Report, html};
use gputally_spool::*;
use serde_json::Value as Json;

use crate::common::*;

const MARKUP: &str = "</script><!--<script><img src=x onerror=alert(1)>/*DATA*/";

fn page_of(spool: &Spool) -> String {
    let mut page = Vec::new();
    html::write(&Report::new(spool.build()), &mut page).unwrap();
    String::from_utf8(page).unwrap()
}

fn data_of(page: &str) -> Json {
    let data = page.split_once(r#"type="application/json">"#).unwrap().1;
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

/// More launches than a page keeps one by one, on more queues than it has lanes.
fn long_run() -> Spool {
    let head =
        [run(Mode::Sampled, &[]), process(1, None), gpu(Api::Cuda, 1), kernel(0, "step", 4096)];
    let launches = (0..130_000).map(|call| {
        Record::Ran(Ran { queue: call as u32 % 20, ..plain_launch(0, call * 50_000, 20_000) })
    });
    Spool::of(head.into_iter().chain(launches))
}

fn hostile_run() -> Spool {
    let run = Start { command: vec![MARKUP.into()], host: MARKUP.into(), ..Start::default() };
    Spool::of([
        Record::Start(Box::new(run)),
        process(1, None),
        gpu(Api::Cuda, 1),
        metric(0, MARKUP, "count"),
        kernel(0, MARKUP, 1),
        kernel(1, &format!("huge<{}>", "int, ".repeat(200_000)), 1),
        scope(0, None, MARKUP),
        Record::Range(Range { scope: ScopeId(0), thread: 1, span: span(0, 1_000_000) }),
        launch(0, 0, 2_000_000),
        launch(1, 2_000_000, 1_000_000),
        instruction(MARKUP, 0, 1, &[(MARKUP, 1)]),
        Record::Notice(Notice::new(MARKUP, MARKUP)),
    ])
}

fn tensor_run() -> Spool {
    let head =
        [process(1, None), gpu(Api::Cuda, 1), kernel(0, "gemm", 132), launch(0, 0, 1_000_000)];
    let values =
        [("dram_read_bytes", 4e8), ("dram_write_bytes", 0.0), ("tensor_active_percent", 80.0)];
    let values = values.into_iter().zip(0..).flat_map(|((name, value), id)| {
        [metric(id, name, "count"), estimate(0, id, sampled(value), 1)]
    });
    Spool::of(head.into_iter().chain(values))
}

/// `attention` takes three quarters of the time at 10% of the DRAM peak, and the rest runs at 90%.
fn run_with_stacks() -> Spool {
    let ran = |work, stack, duration_ns| {
        Record::Ran(Ran { stack: Some(StackId(stack)), ..plain_launch(work, 0, duration_ns) })
    };
    let records = [
        process(1, None),
        gpu(Api::Cuda, 1),
        kernel(0, "gemm", 132),
        kernel(1, "gelu", 132),
        frame(0, None, "/app/train.py", 40, "step"),
        frame(1, Some(0), "/app/model.py", 7, "attention"),
        frame(2, Some(1), "/venv/site-packages/torch/nn/functional.py", 900, "linear"),
        frame(3, Some(0), "/app/<img src=x>.py", 12, MARKUP),
        ran(0, 2, 3_000_000),
        ran(1, 3, 1_000_000),
        metric(0, "dram_read_bytes", "bytes"),
        metric(1, "dram_write_bytes", "bytes"),
        metric(2, "tensor_active_percent", "percent"),
    ];
    let values = [(0, [1.2e9, 0.0, 80.0]), (1, [3.6e9, 0.0, 0.0])].map(|(work, values)| {
        [0, 1, 2].map(|metric| estimate(work, metric, sampled(values[metric as usize]), 1))
    });
    Spool::of(records.into_iter().chain(values.into_iter().flatten()))
}

fn empty_run() -> Spool {
    Spool::of([run(Mode::Sampled, &[])])
}

#[test]
fn a_long_runs_timeline_is_grouped_and_loses_no_launch_and_no_time() {
    let data = data_of(&page_of(&long_run()));
    let (mut launches, mut singles, mut time_ns) = (0, 0, 0);
    for lane in data["timeline"]["lanes"].as_array().unwrap() {
        for slice in lane["single"].as_array().unwrap().chunks(3) {
            (singles, time_ns) = (singles + 1, time_ns + slice[1].as_u64().unwrap());
        }
        for group in lane["grouped"].as_array().unwrap() {
            launches += group[3].as_u64().unwrap();
            time_ns += group[4].as_u64().unwrap();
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
fn users_text_cannot_end_the_datas_element() {
    let page = page_of(&hostile_run());
    assert_eq!(data_of(&page)["notices"][0]["cause"], MARKUP);
    assert!(!page.contains("<!--") && page.len() < 200_000);
}

#[test]
fn a_page_of_ranges_does_not_claim_that_nothing_stands_out() {
    let (spool, mut page) = (everything(), Vec::new());
    let report = Report::merged(spool.build(), &[], gputally_report::Rows::Ranges(1)).unwrap();
    html::write(&report, &mut page).unwrap();
    assert!(!String::from_utf8(page).unwrap().contains("Nothing stands out"));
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
    let folder = tempfile::tempdir().unwrap();
    let runs = [
        ("small", everything()),
        ("long", long_run()),
        ("hostile", hostile_run()),
        ("empty", empty_run()),
        ("flame", run_with_stacks()),
        ("roofline", tensor_run()),
    ];
    for (name, spool) in runs {
        fs::write(folder.path().join(format!("{name}.html")), page_of(&spool)).unwrap();
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/answers/browser.py");
    let output = gputally_testkit::python().arg(script).arg(folder.path()).output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&said));
}
