//! The names of columns, the same in the terminal and on the page. A line break is where a
//! terminal folds one.

use gputally_profile::portable::*;
use gputally_profile::{ByCode, Metric, Portable, Row, Summary, WorkKind};

use crate::text::{fit, printable};
use crate::{Rows, glossary};

pub const LINE: &str = "Line";
pub const CALLS: &str = "Calls";
pub const TOTAL_TIME: &str = "Total\ntime";
pub const SHARE: &str = "Share";
pub const MEAN_TIME: &str = "Time";
pub const DRAM_TRAFFIC: &str = "DRAM\ntraffic";
pub const DRAM_SPEED: &str = "DRAM\nspeed";
pub const DRAM_OF_PEAK: &str = "DRAM\nspeed\n/peak";
pub const MOST_OCCUPANCY: &str = "Occupancy\nmax by";
pub const BOTH_OCCUPANCIES: &str = "Occupancy\ngot/max by";

/// The metrics that are shown unasked, after the time and the memory traffic.
pub const USUAL: [(&str, &str); 7] = [
    (INSTRUCTIONS, "Instr."),
    (TENSOR_ACTIVE, "Tensor\nactive"),
    (INPUT_VERTICES, "Vertices"),
    (INPUT_PRIMITIVES, "Primitives"),
    (FRAGMENT_INVOCATIONS, "Fragments"),
    (SAMPLES_PASSED, "Samples\npassed"),
    (COMPUTE_INVOCATIONS, "Compute\ninvoc."),
];

const OTHERS: [(&str, &str); 4] = [
    (TIME, MEAN_TIME),
    (DRAM_READ, "DRAM\nread"),
    (DRAM_WRITE, "DRAM\nwritten"),
    (ACHIEVED_OCCUPANCY, "Achieved\noccupancy"),
];

/// Any other heading is folded into lines of about this width.
const FOLDED_COLUMNS: usize = 16;

/// The heading of these rows' names.
pub fn of_names(rows: &[&Row], by: Rows) -> &'static str {
    let are_regions = rows.first().is_some_and(|row| row.kind == WorkKind::Region);
    match by {
        Rows::Code(ByCode::Line) => LINE,
        Rows::Code(_) if are_regions => "All that is launched within",
        Rows::Code(_) => "Your functions",
        _ if are_regions => "Region",
        _ if rows.iter().any(|row| row.symbol.is_some()) => "Kernel",
        _ => "Name",
    }
}

/// A metric stands under the name by which it was asked for, and a set's member under plain words.
pub fn of_metric(summary: &Summary, name: &str) -> String {
    let known = USUAL.iter().chain(&OTHERS).find(|(known, _)| known.eq_ignore_ascii_case(name));
    let in_words = || glossary::entry(name).heading.filter(|_| !is_named(summary, name));
    match known {
        Some(&(_, heading)) => heading.into(),
        None => folded(&in_words().unwrap_or_else(|| name.into())),
    }
}

/// Whether the run asked for this metric by its own name.
pub fn is_named(summary: &Summary, name: &str) -> bool {
    summary.run.counters.iter().any(|asked| asked.eq_ignore_ascii_case(name))
}

/// The metrics that a run has because it asked for a set: all that are worth a column, if it did.
pub fn members_of_sets(summary: &Summary) -> impl Iterator<Item = &Metric> {
    // A name that was asked for, and that no device declared, stands for a set.
    let unit = |name| summary.metric(name).map(|it| &*summary.metrics[it].unit);
    let has_set = summary.run.counters.iter().any(|name| unit(name).is_none_or(str::is_empty));
    let facts = [COMPUTE_INVOCATIONS, Portable::CopyBytes.name()];
    summary.metrics.iter().filter(move |it| has_set && !facts.contains(&&*it.name))
}

/// A heading without its folds.
pub fn in_one_line(heading: &str) -> String {
    heading.replace("\n/", "/").replace("_\n", "_").replace(".\n", ".").replace('\n', " ")
}

/// In several lines, broken after underscores and dots, and at spaces.
fn folded(name: &str) -> String {
    let mut lines = vec![String::new()];
    for piece in fit(&printable(name), 10 * FOLDED_COLUMNS).split_inclusive(['_', '.', ' ']) {
        match lines.last_mut() {
            Some(line) if line.is_empty() || line.len() + piece.len() <= FOLDED_COLUMNS => {
                *line += piece;
            }
            _ => lines.push(piece.into()),
        }
    }
    Vec::from_iter(lines.iter().map(|line| line.trim_end())).join("\n")
}
