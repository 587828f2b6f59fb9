//! Each row's main line: one more column, or a block of its own where there is no room.

use std::collections::BTreeSet;
use std::io::{self, Write};

use gputally_profile::{ByCode, Row};

use super::Options;
use super::grid::{self, Column};
use super::legend::MISSING;
use crate::sites::{MainLine, why_no_line};
use crate::text::{fit, printable, wrap};
use crate::{Report, Rows, headings};

const MAX_COLUMNS: usize = 44;
const MAX_REASONS: usize = 3;

/// Writes the rows' columns, and their lines if any has one.
pub(super) fn write_with_lines(
    report: &Report,
    rows: &[&Row],
    (names, mut columns): (Column, Vec<Column>),
    width: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let lines: Vec<_> = rows.iter().map(|row| MainLine::of(report, row)).collect();
    let is_by_function = matches!(report.rows(), Rows::Code(ByCode::Function(_)));
    if is_by_function || lines.iter().all(Option::is_none) {
        return grid::write(out, &names, &columns, width);
    }
    let column = |heading: &str, cell: &dyn Fn(&MainLine) -> String| {
        let cell = |line: &Option<MainLine>| line.as_ref().map_or(MISSING.into(), cell);
        let cells = lines.iter().map(|line| fit(&printable(&cell(line)), MAX_COLUMNS).into());
        Column::text(heading, cells)
    };
    if report.rows() == Rows::Code(ByCode::Line) {
        columns.insert(0, column("In", &|line| crate::sites::name(line.frame)));
        if !grid::fits(&names, &columns, width) {
            columns.remove(0);
        }
        return grid::write(out, &names, &columns, width);
    }
    columns.push(column(headings::LINE, &|line| line.where_it_is()));
    if grid::fits(&names, &columns, width) {
        return grid::write(out, &names, &columns, width);
    }
    let line = columns.split_off(columns.len() - 1);
    grid::write(out, &names, &columns, width)?;
    let apart: Vec<_> =
        line.into_iter().chain([column("In", &|line| line.what_it_does())]).collect();
    let shown = if grid::fits(&names, &apart, width) { apart.len() } else { 1 };
    grid::write(out, &names, &apart[..shown], width)
}

/// Says why the busiest rows have no line, where the user can mend that.
pub(super) fn write_reasons(
    report: &Report,
    Options { top, width, .. }: Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let without = report
        .summary
        .work()
        .into_iter()
        .take(top)
        .filter(|row| MainLine::of(report, row).is_none());
    let reasons = without.filter_map(|row| why_no_line(report.sites_of(row).next()?.0));
    for reason in BTreeSet::from_iter(reasons).iter().take(MAX_REASONS) {
        writeln!(out, "{}", wrap(&format!("No lines: {}", printable(reason)), width, 2))?;
    }
    Ok(())
}
