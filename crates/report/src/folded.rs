//! GPU time by stack as folded stacks, which flame graph tools and speedscope read.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::names::ShortNames;
use crate::text::printable;
use crate::{Report, sites};

/// Writes a line for each stack: its frames from the outermost, the work's name, and nanoseconds.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let names = ShortNames::new(&report.summary.rows);
    let mut lines: BTreeMap<String, f64> = BTreeMap::new();
    for row in report.summary.work() {
        for (stack, part) in report.sites_of(row) {
            let Some(time_ns) = part.total_time_ns() else { continue };
            let labels = stack.frames.iter().map(|frame| sites::label(frame));
            let fields: Vec<_> = labels.chain([names.of(part)]).map(|it| field(&it)).collect();
            *lines.entry(fields.join(";")).or_default() += time_ns;
        }
    }
    lines.iter().try_for_each(|(stack, time_ns)| writeln!(out, "{stack} {time_ns:.0}"))
}

/// The format cannot quote its separator.
fn field(text: &str) -> String {
    printable(text).replace(';', r"\u{3b}")
}
