//! The report for a terminal: what ran, the rows that took the most time, and how each is known.

mod columns;
pub mod grid;
mod heading;
mod idle;
mod instructions;
mod legend;
mod ranks;
mod sites;

use std::io::{self, IsTerminal, Write};

use gputally_profile::{Notice, Row};

use self::columns::Columns;
use self::legend::Legend;
pub use self::legend::mark;
use crate::text::{counted, printable, wrap};
use crate::{Report, findings, units};

/// How much of a report is shown.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The terminal's columns.
    pub width: usize,
    /// The most rows in each list.
    pub top: usize,
    /// Whether every measured metric gets a column, and not only the usual and the asked ones.
    pub all_metrics: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { width: 120, top: 20, all_metrics: false }
    }
}

/// The width of the terminal that a stream goes to; if it goes elsewhere, the default width.
pub fn width_of(stream: &impl IsTerminal) -> usize {
    let size = stream.is_terminal().then(terminal_size::terminal_size).flatten();
    size.map_or(Options::default().width, |(width, _)| usize::from(width.0).clamp(60, 180))
}

/// Writes the table.
pub fn write(report: &Report, options: Options, out: &mut dyn Write) -> io::Result<()> {
    let summary = &report.summary;
    let (mut legend, idle) = (Legend::default(), crate::idle::IdleView::of(report)?);
    heading::write(report, options.width, out)?;
    write_rows(report, &summary.work(), options, &mut legend, out)?;
    write_rows(report, &summary.regions(), options, &mut legend, out)?;
    legend.write(options.width, out)?;
    sites::write_reasons(report, options, out)?;
    write_steps(report, options.width, out)?;
    idle.iter().try_for_each(|idle| idle::write(idle, options, out))?;
    ranks::write(summary, options, out)?;
    instructions::write(summary, options, out)?;
    let count =
        if options.top == usize::MAX { usize::MAX } else { findings::terminal::USUAL_COUNT };
    findings::terminal::write(&report.findings()?, count, options.width, out)?;
    write_notices(&summary.notices, options.width, out)
}

fn write_rows(
    report: &Report,
    rows: &[&Row],
    options: Options,
    legend: &mut Legend,
    out: &mut dyn Write,
) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let (shown, rest) = rows.split_at(rows.len().min(options.top));
    let columns =
        Columns::new(&report.summary, shown, legend).build(report.rows(), options.all_metrics);
    sites::write_with_lines(report, shown, columns, options.width, out)?;
    if !rest.is_empty() {
        let time_ns = rest.iter().filter_map(|row| row.total_time_ns()).reduce(|sum, ns| sum + ns);
        writeln!(
            out,
            "… and {}{}; `gputally report --top 0` shows all",
            counted(rest.len() as u64, "more row", "more rows"),
            time_ns.map(|ns| format!(", {} in all", units::time(ns))).unwrap_or_default(),
        )?;
    }
    Ok(())
}

fn write_steps(report: &Report, width: usize, out: &mut dyn Write) -> io::Result<()> {
    let Some(view) = crate::steps::StepView::of(report)? else { return Ok(()) };
    writeln!(out)?;
    view.sentences().iter().try_for_each(|it| writeln!(out, "{}", wrap(it, width, 0)))
}

fn write_notices(notices: &[Notice], width: usize, out: &mut dyn Write) -> io::Result<()> {
    if !notices.is_empty() {
        writeln!(out)?;
    }
    for notice in notices {
        writeln!(out, "{}", wrap(&format!("Note: {}", printable(&notice.cause)), width, 6))?;
        // A fix is often a command, which must stay whole.
        for (index, line) in notice.fix.iter().flat_map(|fix| fix.lines()).enumerate() {
            writeln!(out, "{:>5} {}", if index == 0 { "Fix:" } else { "" }, printable(line))?;
        }
    }
    Ok(())
}
