//! The hottest source lines and instructions, and what their warps were waiting for.

use std::io::{self, Write};

use gputally_profile::{Instruction, Summary};

use super::Options;
use super::grid::{self, Column};
use crate::names::{Identity, ShortNames};
use crate::text::{fit, printable};
use crate::{hotspots, units};

const SOURCE_COLUMNS: usize = 28;
const STALL_COLUMNS: usize = 42;

pub(super) fn write(summary: &Summary, options: Options, out: &mut dyn Write) -> io::Result<()> {
    let total = hotspots::total(summary);
    if total == 0.0 {
        return Ok(());
    }
    let top = options.top.div_ceil(2);
    let lines = hotspots::lines(summary);
    let lines: Vec<_> = lines.iter().take(top).collect();
    if !lines.is_empty() {
        let sources = Column::text("Source", lines.iter().map(|line| source(line)));
        write_list("Hottest lines", &lines, vec![sources], total, options.width, out)?;
    }
    let mut hottest = hotspots::instructions(summary);
    hottest.truncate(top);
    let offsets = hottest.iter().map(|instruction| format!("{:#x}", instruction.offset));
    let mut places = vec![Column::numbers("Offset", offsets)];
    if !lines.is_empty() {
        places.push(Column::text("Source", hottest.iter().map(|it| source(it))));
    }
    write_list("Hottest instructions", &hottest, places, total, options.width, out)?;
    if lines.is_empty() {
        writeln!(out, "For source lines, compile the kernels with -lineinfo.")?;
    }
    Ok(())
}

fn write_list(
    title: &str,
    list: &[&Instruction],
    mut columns: Vec<Column>,
    total: f64,
    width: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let shares = list.iter().map(|it| units::percent(100.0 * it.samples() as f64 / total));
    columns.push(Column::numbers("Samples", shares));
    columns.push(Column::text("Warp states", list.iter().map(|it| stalls(it))));
    let kernels = || list.iter().map(|it| Identity::of_kernel(&it.name));
    let names = ShortNames::new(kernels());
    let names = Column::text(title, kernels().map(|it| names.of(it)));
    grid::write(out, &names, &columns, width)
}

fn source(instruction: &Instruction) -> String {
    let Some((path, line)) = &instruction.source else { return String::new() };
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
    fit(&format!("{}:{line}", printable(file)), SOURCE_COLUMNS).into()
}

/// The commonest states, as many as fit.
fn stalls(instruction: &Instruction) -> String {
    let mut text = String::new();
    for (state, samples) in instruction.stalls.iter().filter(|(_, samples)| *samples > 0) {
        let share = units::percent(100.0 * *samples as f64 / instruction.samples() as f64);
        let comma = if text.is_empty() { "" } else { ", " };
        let next = format!("{comma}{} {share}", printable(state));
        if !text.is_empty() && text.len() + next.len() > STALL_COLUMNS {
            break;
        }
        text += &fit(&next, STALL_COLUMNS);
    }
    text
}
