//! Lays out columns of text. Those that do not fit go on in a further block, under the same names.

use std::io::{self, Write};

use crate::names;
use crate::text::width;

const GAP: usize = 2;
/// The names are never cut shorter than this to make room for another column.
const MIN_NAME_COLUMNS: usize = 30;

/// A heading, which may have several lines, and a cell for each row.
pub struct Column {
    heading: String,
    cells: Vec<String>,
    is_text: bool,
}

impl Column {
    /// A column that is aligned to the right.
    pub fn numbers(heading: impl Into<String>, cells: impl IntoIterator<Item = String>) -> Self {
        Self { heading: heading.into(), cells: cells.into_iter().collect(), is_text: false }
    }

    /// A column that is aligned to the left.
    pub fn text(heading: impl Into<String>, cells: impl IntoIterator<Item = String>) -> Self {
        Self { is_text: true, ..Self::numbers(heading, cells) }
    }

    fn width(&self) -> usize {
        let lines = self.heading.lines().chain(self.cells.iter().map(String::as_str));
        lines.map(width).max().unwrap_or(0)
    }
}

/// Whether the columns take just one block.
pub fn fits(names: &Column, columns: &[Column], limit: usize) -> bool {
    let used: usize = columns.iter().map(|column| GAP + column.width()).sum();
    names.width().min(MIN_NAME_COLUMNS) + used <= limit
}

/// Writes `names`, cut to fit, with `columns` beside them. Each block begins with an empty line.
pub fn write(
    out: &mut dyn Write,
    names: &Column,
    mut columns: &[Column],
    limit: usize,
) -> io::Result<()> {
    let name_width = names.width();
    let room = limit.saturating_sub(name_width.min(MIN_NAME_COLUMNS));
    while !columns.is_empty() {
        let mut used = 0;
        let fits = |column: &&Column| {
            used += GAP + column.width();
            used <= room
        };
        let (block, rest) = columns.split_at(columns.iter().take_while(fits).count().max(1));
        let spare = limit.saturating_sub(block.iter().map(|column| GAP + column.width()).sum());
        let sized = block.iter().map(|column| (column, column.width()));
        let name_width = name_width.min(spare.max(MIN_NAME_COLUMNS));
        let cut = names::fitted_apart(&names.cells, name_width).into_iter().map(String::from);
        let cut = Column { cells: cut.collect(), heading: names.heading.clone(), ..*names };
        write_block(out, &[(&cut, name_width)].into_iter().chain(sized).collect::<Vec<_>>())?;
        columns = rest;
    }
    Ok(())
}

fn write_block(out: &mut dyn Write, columns: &[(&Column, usize)]) -> io::Result<()> {
    writeln!(out)?;
    let heading_lines = columns.iter().map(|(it, _)| it.heading.lines().count()).max().unwrap_or(0);
    for above in (0..heading_lines).rev() {
        write_line(out, columns, |column| column.heading.lines().nth_back(above).unwrap_or(""))?;
    }
    (0..columns[0].0.cells.len())
        .try_for_each(|row| write_line(out, columns, |column| &column.cells[row]))
}

fn write_line<'a>(
    out: &mut dyn Write,
    columns: &[(&'a Column, usize)],
    cell: impl Fn(&'a Column) -> &'a str,
) -> io::Result<()> {
    let mut line = String::new();
    for &(column, columns) in columns {
        let text = names::fitted(cell(column), columns);
        let padding = " ".repeat(columns.saturating_sub(width(&text)));
        line.extend(if column.is_text { [&*text, &padding] } else { [&*padding, &text] });
        line += &" ".repeat(GAP);
    }
    writeln!(out, "{}", line.trim_end())
}
