//! Reports, made from spools as the probes write them.

#[path = "../../../profile/tests/common/mod.rs"]
mod common;
mod data;
mod diff;
mod exports;
mod names;
mod occupancy;
mod promises;
mod sites;
mod table;
mod uncertainty;

use std::io;

use gputally_report::Report;

/// What a writer gives for a report.
fn output(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn table_of(report: &Report) -> String {
    output(|out| gputally_report::table::write(report, Default::default(), out))
}

fn json_of(report: &Report) -> serde_json::Value {
    serde_json::from_str(&output(|out| gputally_report::json::write(report, out))).unwrap()
}
