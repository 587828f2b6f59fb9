//! JSON and CSV.

use gputally_report::Report;
use gputally_spool::*;
use serde_json::json;

use crate::common::*;
use crate::{json_of, output};

fn csv_of(report: &Report) -> Vec<std::collections::HashMap<String, String>> {
    let text = output(|out| gputally_report::csv::write(report, out));
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn a_json_row_has_the_promised_fields() {
    let json = json_of(&Report::new(everything().build()));
    let row = &json["rows"][0];
    assert_eq!(row["name"], "blur(float*, int)");
    assert_eq!((&row["kind"], &row["calls"]), (&json!("kernel"), &json!(2)));
    assert_eq!(row["symbol"], "_Z4blurPfi");
    assert_eq!((&row["grid"], &row["block"]), (&json!([1024, 1, 1]), &json!([256, 1, 1])));
    assert_eq!(row["metrics"]["time_ns"], 1_000_000);
    assert_eq!(row["metrics"]["compute_invocations"], 1024 * 256);
    assert_eq!(row["metrics"]["lts__t_sector_hit_rate.pct"], 42);
    assert_eq!(row["metrics"].get("instructions"), Some(&json!(null)));
    assert_eq!(row["quality"]["time_ns"], "exact");
    assert_eq!(row["quality"]["dram_read_bytes"], "sampled");
    assert_eq!(row["quality"]["instructions"], "unavailable: this chip cannot sample it");
    assert_eq!(row["variants"][1]["metrics"]["dram_read_bytes"], 2_200_000_000_u64);
}

#[test]
fn regions_and_instructions_have_lists_of_their_own() {
    let json = json_of(&Report::new(everything().build()));
    let kinds: Vec<_> = json["rows"].as_array().unwrap().iter().map(|row| &row["kind"]).collect();
    assert_eq!(kinds, ["kernel", "copy", "kernel"]);
    assert_eq!(json["regions"][0]["name"], "step");
    assert_eq!(json["instructions"][0]["stalls"], json!({"long_scoreboard": 60, "selected": 10}));
    assert_eq!(json["source_lines"][0]["line"], 12);
    assert_eq!(json["source_lines"][0]["samples"], 80);
}

#[test]
fn csv_leaves_empty_what_was_not_measured() {
    let rows = csv_of(&Report::new(everything().build()));
    assert_eq!(rows.len(), 3);
    assert_eq!(rows[0]["name"], "blur(float*, int)");
    assert_eq!(rows[0]["total_time_ns"], "2000000");
    assert_eq!(rows[0]["tensor_active_percent"], "0");
    assert_eq!(rows[2]["tensor_active_percent"], "");
    assert!(rows[2]["tensor_active_percent_quality"].starts_with("unavailable: "));
}

#[test]
fn csv_tells_gpus_of_one_model_apart() {
    let spool = Spool::of([gpu(Api::Cuda, 1), kernel(0, "k", 1), launch(0, 0, 20)]);
    spool.file("second", [gpu(Api::Cuda, 2), kernel(0, "k", 1), launch(0, 0, 5)]);
    let by_device = gputally_report::Rows::Work(gputally_profile::Grouping::Device);
    let rows = csv_of(&Report::merged(spool.build(), &[], by_device).unwrap());
    let fields = |row: usize| [&rows[row]["device_uuid"][..2], &rows[row]["calls_estimated"]];
    assert_eq!([fields(0), fields(1)], [["01", "false"], ["02", "false"]]);
}

#[test]
fn a_label_stays_text_in_a_spreadsheet_and_whole_in_json() {
    let label = format!("=HYPERLINK(\"x\",\"y\")\n{}", "z".repeat(1 << 20));
    let records = [gpu(Api::Vulkan, 1), work(0, WorkKind::Draw, &label), launch(0, 0, 10)];
    let report = Report::new(Spool::of(records).build());
    let row = &csv_of(&report)[0];
    assert!(row["name"].starts_with("'=HYPERLINK(\"x\",\"y\")\\nzzz"));
    assert!(row["short_name"].starts_with("'="));
    assert!(row["name"].chars().count() < 32_767);
    assert_eq!(json_of(&report)["rows"][0]["name"], label);
}
