//! Profiles, made from spools as the probes write them.

mod alarms;
/// The probe's own, so that simulated runs have their calls timed as real ones do.
#[allow(dead_code)]
#[path = "../../../probe/src/guest/budget.rs"]
mod budget;
mod building;
#[path = "../common/mod.rs"]
mod common;
mod dice;
mod diff;
mod faults;
mod format;
mod gate;
mod merging;
mod partly_timed;
mod properties;
mod secrets;
mod simulated;
mod steps;

use gputally_profile::{Cell, Row, Summary};

/// The one row whose name starts with `name`.
fn row<'a>(summary: &'a Summary, name: &str) -> &'a Row {
    let rows: Vec<_> = summary.rows.iter().filter(|row| row.name.starts_with(name)).collect();
    assert_eq!(rows.len(), 1, "{name} in {:#?}", summary.rows);
    rows[0]
}

/// A cell's number, and how it is known.
fn known(summary: &Summary, name: &str, metric: &str) -> (Option<f64>, String) {
    let cell: &Cell = summary.cell(row(summary, name), metric).unwrap();
    (cell.value.number(), cell.quality_text())
}
