//! A comparison for a terminal.

use std::io::{self, Write};

use super::Outcome;
use crate::table::grid::{self, Column};
use crate::text::{printable, wrap};

/// Writes what changed, then each rule's result.
pub fn write(outcome: Outcome, width: usize, out: &mut dyn Write) -> io::Result<()> {
    for warning in &outcome.comparison.warnings {
        writeln!(out, "{}", wrap(&format!("Warning: {}", printable(warning)), width, 9))?;
    }
    writeln!(out, "{}", wrap(&outcome.overview(), width, 0))?;
    write_changes(outcome, width, out)?;
    for verdict in outcome.verdicts {
        writeln!(out, "\n{} {}", printable(&verdict.rule.to_string()), Outcome::result(verdict))?;
        for (name, change) in outcome.breaches(verdict) {
            writeln!(out, "  {name}: {change}")?;
        }
    }
    Ok(())
}

fn write_changes(outcome: Outcome, width: usize, out: &mut dyn Write) -> io::Result<()> {
    let (lines, more) = outcome.lines();
    if lines.is_empty() {
        return Ok(());
    }
    let [name, kind, metric, before, after, change] = outcome.headings();
    let cells = |at: usize| lines.iter().map(move |line| line.cells[at].clone());
    let columns = [
        Column::text(kind, cells(0)),
        Column::text(metric, cells(1)),
        Column::numbers(before, cells(2)),
        Column::numbers(after, cells(3)),
        Column::text(change, cells(4)),
    ];
    grid::write(out, &Column::text(name, lines.iter().map(|it| it.name.clone())), &columns, width)?;
    if more > 0 {
        writeln!(out, "… and {more} more; --top 0 shows all")?;
    }
    if !outcome.comparison.of_binaries {
        writeln!(
            out,
            "\nValues are {}; ~ sampled, * shared with other work.",
            outcome.values_are()
        )?;
    }
    Ok(())
}
