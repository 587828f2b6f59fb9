//! Counters for a person to read.

use std::io::{self, Write};
use std::sync::Arc;

use gputally_core::{Catalog, Counter, Hardware};
use gputally_report::table::width_of;
use gputally_report::text::{counted, printable, width, wrap};

use super::Found;

/// Longer names get a line of their own.
const MAX_NAME_COLUMNS: usize = 34;
const UNIT_COLUMNS: usize = 12;

pub(super) fn write(found: &Found, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let columns = width_of(&io::stdout());
    let catalog = &found.target.catalog;
    let count = counted(found.counters.len() as u64, "counter", "counters");
    writeln!(out, "{}: {count}", printable(&found.target.name))?;
    let in_full = if verbose { found.counters.len() } else { found.is_named.into() };
    let (described, listed) = found.counters.split_at(in_full);
    for counter in described {
        describe(catalog, counter, columns, out)?;
    }
    list(listed, columns, out)?;
    if found.with_blocks && !catalog.hardware().blocks.is_empty() {
        blocks(catalog.hardware(), out)?;
    }
    if described.is_empty() && !listed.is_empty() {
        writeln!(out, "\nName a counter, or add --verbose, for its formula and inputs.")?;
    }
    Ok(())
}

fn describe(
    catalog: &Catalog,
    counter: &Counter,
    columns: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "\n{}", printable(counter.name()))?;
    if !counter.description().is_empty() {
        writeln!(out, "  {}", wrap(&printable(counter.description()), columns - 2, 2))?;
    }
    let other_name = counter.gpa_name().filter(|name| *name != counter.name());
    let fields = [
        ("GPUPerfAPI", other_name.unwrap_or_default().to_owned()),
        ("group", counter.group().to_owned()),
        ("unit", format!("{}, as {}", counter.unit(), counter.data_type())),
        ("source", counter.source().to_string()),
        ("formula", counter.formula().to_owned()),
        ("inputs", catalog.inputs(counter).join(", ")),
        ("uuid", counter.uuid().to_string()),
    ];
    for (label, text) in fields.iter().filter(|(_, text)| !text.is_empty()) {
        writeln!(out, "{}", wrap(&format!("  {label:<12}{}", printable(text)), columns, 14))?;
    }
    Ok(())
}

fn list(counters: &[Arc<Counter>], columns: usize, out: &mut dyn Write) -> io::Result<()> {
    let widths = counters.iter().map(|counter| width(&printable(counter.name())));
    let name_columns = widths.max().unwrap_or(0).min(MAX_NAME_COLUMNS);
    let indent = 2 + name_columns + 2 + UNIT_COLUMNS + 1;
    for group in by_group(counters) {
        writeln!(out, "\n{}", printable(group[0].group()))?;
        for counter in group {
            let name = printable(counter.name());
            let gap = match name_columns.checked_sub(width(&name)) {
                Some(room) => " ".repeat(room),
                None => format!("\n{:1$}", "", 2 + name_columns),
            };
            let about =
                wrap(&printable(counter.description()), columns.saturating_sub(indent).max(24), 0);
            let about = about.replace('\n', &format!("\n{:indent$}", ""));
            let line = format!("  {name}{gap}  {:UNIT_COLUMNS$} {about}", counter.unit());
            writeln!(out, "{}", line.trim_end())?;
        }
    }
    Ok(())
}

/// The groups in the order in which they first appear.
fn by_group(counters: &[Arc<Counter>]) -> Vec<Vec<&Counter>> {
    let mut places = rustc_hash::FxHashMap::default();
    let mut groups: Vec<Vec<&Counter>> = Vec::new();
    for counter in counters {
        let place = *places.entry(counter.group()).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(counter);
    }
    groups
}

fn blocks(hardware: &Hardware, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "\nAny event counts by number: TA.15 is summed over the instances, TA.15[3] is one."
    )?;
    writeln!(out, "\n{:<12}{:>10}{:>8}{:>10}", "block", "instances", "events", "at a time")?;
    for block in &hardware.blocks {
        writeln!(
            out,
            "{:<12}{:>10}{:>8}{:>10}",
            block.name, block.instances, block.events, block.counters
        )?;
    }
    Ok(())
}
