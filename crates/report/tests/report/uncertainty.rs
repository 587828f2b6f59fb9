//! Intervals, from a spool to each output. The GPU has a peak of 4 TB/s.

use gputally_profile::{Grouping, Quality};
use gputally_report::{Report, Rows};
use gputally_spool::*;
use serde_json::{Value as Json, json};

use crate::common::*;
use crate::{json_of, output, table_of};

const METRICS: [(&str, &str); 4] = [
    ("dram_read_bytes", "bytes"),
    ("dram_write_bytes", "bytes"),
    ("instructions", "count"),
    ("lts__t_sector_hit_rate.pct", "percent"),
];

/// One launch of 100 µs, with the first few metrics, each as its value and uncertainty.
fn measured(work: u32, values: &[(f64, f64)]) -> Vec<Record> {
    let estimates = (0..).zip(values).map(|(metric, &(value, uncertainty))| {
        let (work, metric, value) = (WorkId(work), MetricId(metric), sampled(value));
        let uncertainty = Some(uncertainty);
        Record::Estimate(Estimate { work, metric, value, launches: 1, uncertainty, remark: None })
    });
    let launch = launch(work, u64::from(work) * 100_000, 100_000);
    [kernel(work, "scale", 1000 + work), launch].into_iter().chain(estimates).collect()
}

fn report_of(records: Vec<Record>, grouping: Grouping) -> Report {
    let head = [run(Mode::Sampled, &[METRICS[3].0]), process(1, None), gpu(Api::Cuda, 1)];
    let metrics = (0..).zip(METRICS).map(|(id, (name, unit))| metric(id, name, unit));
    let profile = Spool::of(head.into_iter().chain(metrics).chain(records)).build();
    Report::merged(profile, &[], Rows::Work(grouping)).unwrap()
}

/// The JSON's row, the table's fields for it, and the table with its lines joined.
fn shown(records: Vec<Record>) -> (Json, Vec<String>, String) {
    let report = report_of(records, Grouping::Name);
    let table = table_of(&report);
    let line = table.lines().find(|line| line.starts_with("scale")).expect(&table);
    let fields = line.split("  ").map(str::trim).filter(|it| !it.is_empty()).map(String::from);
    let words = table.split_whitespace().collect::<Vec<_>>().join(" ");
    (json_of(&report)["rows"][0].clone(), fields.collect(), words)
}

#[track_caller]
fn assert_has(fields: &[String], expected: &[&str]) {
    assert!(fields.windows(expected.len()).any(|it| it == expected), "{fields:?}");
}

#[test]
fn a_bandwidth_carries_the_intervals_of_its_reads_and_writes() {
    let values = [(100e6, 0.03), (100e6, 0.04), (5e6, 0.25)];
    let (row, fields, table) = shown(measured(0, &values));
    let expected = json!({"dram_read_bytes": 0.03, "dram_write_bytes": 0.04, "instructions": 0.25});
    assert_eq!(row["uncertainty"], expected);
    // 3 and 4 MB make 5 MB, of 200.
    assert_eq!(row["dram_speed_uncertainty"], 0.025);
    assert_eq!(row["quality"]["instructions"], "sampled: rough, within 25%");
    assert_has(&fields, &["~200 MB", "~50%", "?5.00M"]);
    assert!(table.contains("? rough"), "{table}");

    let report = report_of(measured(0, &values), Grouping::Shape);
    let csv = output(|out| gputally_report::csv::write(&report, out));
    let mut lines = csv.lines().map(|line| line.replace("rough,", "rough"));
    let (headings, record) = (lines.next().unwrap(), lines.next().unwrap());
    let place = headings.split(',').position(|it| it == "dram_write_bytes_uncertainty").unwrap();
    assert_eq!(record.split(',').nth(place), Some("0.04"));
}

#[test]
fn a_value_that_may_be_off_by_half_is_only_a_bound() {
    let (row, fields, table) = shown(measured(0, &[(100e6, 0.01), (1e5, 9.0), (5e6, 0.6)]));
    assert_eq!(row["metrics"]["instructions"], Json::Null);
    assert_eq!(row["at_most"], json!({"dram_write_bytes": 1e6, "instructions": 8e6}));
    let reason = "unavailable: it may be off by half or more, and is at most 8.00M";
    assert_eq!(row["quality"]["instructions"], reason);
    assert_eq!(
        row["metrics"]["dram_write_bytes"], 100_000,
        "it is next to nothing beside the reads"
    );
    assert_has(&fields, &["~100 MB", "~25%", "<8.00M"]);
    assert!(table.contains("< only a bound"), "{table}");
}

#[test]
fn a_value_past_the_hardwares_peak_is_withheld_even_if_it_is_exact() {
    let mut records = measured(0, &[(1440e6, 0.01), (1e6, 0.01)]);
    records.push(estimate(0, 3, Value::Measured(104.0, Quality::Exact), 1));
    let (row, _, table) = shown(records);
    for metric in ["dram_read_bytes", METRICS[3].0] {
        assert_eq!(row["metrics"][metric], Json::Null);
        assert!(row["quality"][metric].as_str().unwrap().contains("past the hardware's peak"));
    }
    assert_eq!(row["dram_percent_of_peak"], Json::Null);
    assert_eq!(row["metrics"]["dram_write_bytes"], 1_000_000);
    assert!(!table.contains("360%") && !table.contains("104%"), "{table}");
    assert!(table.contains("past the hardware's peak") && !table.contains("Bound by memory"));
}

#[test]
fn a_sum_weighs_its_parts_intervals_and_doubts_what_it_fills_in() {
    let parts = [measured(0, &[(90e6, 0.02)]), measured(1, &[(10e6, 0.6)])];
    // 1.8 and 6 MB, of 100.
    assert_eq!(shown(parts.concat()).0["uncertainty"]["dram_read_bytes"], 0.078);
    let rows = (0..4).flat_map(|work| measured(work, if work < 3 { &[(90e6, 0.0)] } else { &[] }));
    assert_eq!(shown(rows.collect()).0["uncertainty"]["dram_read_bytes"], 0.25);
}

#[test]
fn a_finding_needs_the_whole_interval_on_its_side() {
    let rules = |uncertainty: f64| {
        // 65% of the peak, where 60% is near it.
        let records = measured(0, &[(260e6, uncertainty), (0.0, 0.0), (1e6, 0.0)]);
        let findings = report_of(records, Grouping::Shape).findings().unwrap();
        findings.iter().map(|finding| finding.rule).collect::<Vec<_>>()
    };
    assert_eq!((rules(0.05), rules(0.1)), (vec!["memory-bound"], vec![]));
}
