//! The rows for a spreadsheet. A value that was not measured is an empty field.

use std::io::{self, Write};

use gputally_profile::{Keyword, Row, Summary};

use crate::names::ShortNames;
use crate::text::{fit, printable};
use crate::trust::Stated;
use crate::{Report, occupancy};

/// Spreadsheets hold 32,767 characters in a cell, and spill the rest into further rows.
const MAX_FIELD_CHARACTERS: usize = 32_000;

const HEADINGS: &str = "name kind calls calls_estimated total_time_ns short_name symbol \
                        device device_uuid grid_x grid_y grid_z block_x block_y block_z \
                        registers scalar_registers shared_bytes dynamic_shared_bytes \
                        scratch_bytes occupancy limited_by";

/// Writes a line of headings, then the rows but the regions, by falling total time.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let summary = &report.summary;
    let metrics =
        |suffix: &'static str| summary.metrics.iter().map(move |it| text(&it.name) + suffix);
    let headings = HEADINGS
        .split(' ')
        .map(String::from)
        .chain(metrics(""))
        .chain(metrics("_quality"))
        .chain(metrics("_uncertainty"));
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(headings).map_err(plain)?;
    let names = ShortNames::new(&summary.rows);
    for row in summary.work() {
        writer.write_record(fields(summary, row, &names)).map_err(plain)?;
    }
    writer.flush()
}

fn fields(summary: &Summary, row: &Row, names: &ShortNames) -> Vec<String> {
    let mut fields = vec![
        text(&row.name),
        row.kind.keyword().into(),
        row.calls.to_string(),
        row.calls_estimated.to_string(),
        number(row.total_time_ns().map(f64::round)),
        text(&names.of(row)),
        text(row.symbol.as_deref().unwrap_or_default()),
        text(&summary.devices[row.device].name),
        text(summary.devices[row.device].uuid.as_deref().unwrap_or_default()),
    ];
    fields.extend((0..3).map(|axis| number(row.shape.map(|shape| shape.grid[axis]))));
    fields.extend((0..3).map(|axis| number(row.shape.map(|shape| shape.block[axis]))));
    let (uses, answer) = (row.resources, occupancy::of(summary, row));
    let shared = [uses.shared_bytes, uses.dynamic_shared_bytes];
    let amounts = [[uses.registers, uses.scalar_registers], shared].concat();
    fields.extend(amounts.into_iter().chain([uses.scratch_bytes]).map(number));
    fields.push(number(answer.map(|answer| answer.fraction())));
    fields.push(answer.as_ref().map(occupancy::limiters).unwrap_or_default());
    let cells = || (0..row.cells.len()).map(|metric| Stated::of(summary, row, metric));
    fields.extend(cells().map(|cell| number(cell.number())));
    fields.extend(cells().map(|cell| text(&cell.quality())));
    fields.extend(cells().map(|cell| number(cell.uncertainty())));
    fields
}

fn number(number: Option<impl ToString>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

/// A leading apostrophe keeps a spreadsheet from running the text as a formula.
pub fn text(text: &str) -> String {
    let text = printable(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", fit(&text, MAX_FIELD_CHARACTERS))
}

/// Keeps the kind of an I/O error, by which a closed pipe is known.
fn plain(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
