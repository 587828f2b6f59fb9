//! Writes a summary into its tables.

use std::hash::Hash;

use rusqlite::{Connection, Result, Statement, params};
use rustc_hash::FxHashMap;

use super::{Keyword, signed, tables};
use crate::{Cell, Instruction, Reason, Row, Run, Summary};

/// Gives each distinct text one id, so that the file holds it once.
struct Texts<T>(FxHashMap<T, usize>);

impl<T: Hash + Eq> Texts<T> {
    fn id(&mut self, text: T) -> usize {
        let next = self.0.len();
        *self.0.entry(text).or_insert(next)
    }
}

type Names<'a> = Texts<(&'a str, Option<&'a str>)>;
type Notes<'a> = Texts<(&'a str, Option<&'static str>)>;

pub(super) fn summary(database: &Connection, summary: &Summary, origin_ns: u64) -> Result<()> {
    let (mut names, mut notes) = (Texts(FxHashMap::default()), Texts(FxHashMap::default()));
    run(database, &summary.run, origin_ns)?;
    lists(database, summary)?;
    tables::coverage::write(database, &summary.coverage)?;
    tables::pipelines::write(database, &summary.pipelines)?;
    work(database, &summary.rows, &mut names)?;
    means(database, &summary.rows, &mut notes)?;
    instructions(database, &summary.instructions, &mut names)?;
    texts(database, names, notes)
}

pub(super) fn inserter<'a>(
    database: &'a Connection,
    table: &str,
    columns: usize,
) -> Result<Statement<'a>> {
    database.prepare(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; columns].join(",")))
}

fn run(database: &Connection, run: &Run, origin_ns: u64) -> Result<()> {
    let json = |list: &[String]| serde_json::Value::from(list).to_string();
    inserter(database, "run", 13)?.execute(params![
        run.version,
        json(&run.command),
        run.mode.keyword(),
        json(&run.counters),
        run.host,
        run.rank,
        run.start_ns.map(signed),
        run.end_ns.map(signed),
        run.exit_status,
        signed(run.dropped),
        signed(origin_ns),
        run.ranks,
        run.job,
    ])?;
    Ok(())
}

fn lists(database: &Connection, summary: &Summary) -> Result<()> {
    let mut insert = inserter(database, "processes", 11)?;
    for (id, process) in summary.processes.iter().enumerate() {
        insert.execute(params![
            id,
            process.pid,
            process.name,
            process.rank,
            signed(process.calls),
            process.time_ns,
            process.collective_ns,
            process.gpu_span.map(|span| signed(span.start_ns)),
            process.gpu_span.map(|span| signed(span.end_ns())),
            process.timed_calls.map(signed),
            process.added_ns.map(signed),
        ])?;
    }
    let mut insert = inserter(database, "devices", 10)?;
    for (id, device) in summary.devices.iter().enumerate() {
        insert.execute(params![
            id,
            device.api.keyword(),
            device.name,
            device.uuid,
            device.vendor_id,
            device.arch,
            device.driver,
            device.units,
            device.clock_hz.map(signed),
            device.peak_dram_bytes_per_s,
        ])?;
    }
    let mut insert = inserter(database, "metrics", 7)?;
    for (id, metric) in summary.metrics.iter().enumerate() {
        insert.execute(params![
            id,
            metric.name,
            metric.unit,
            metric.description,
            metric.additive,
            metric.follows_time,
            metric.formula,
        ])?;
    }
    let mut insert = inserter(database, "notices", 2)?;
    for notice in &summary.notices {
        insert.execute(params![notice.cause, notice.fix])?;
    }
    Ok(())
}

fn work<'a>(database: &Connection, rows: &'a [Row], names: &mut Names<'a>) -> Result<()> {
    let mut insert = inserter(database, "work", 24)?;
    for (id, row) in rows.iter().enumerate() {
        let grid = |axis: usize| row.shape.map(|shape| shape.grid[axis]);
        let block = |axis: usize| row.shape.map(|shape| shape.block[axis]);
        insert.execute(params![
            id,
            row.device,
            row.kind.keyword(),
            names.id((&row.name, row.symbol.as_deref())),
            signed(row.calls),
            row.calls_estimated,
            row.time_range_ns.map(|(shortest, _)| shortest),
            row.time_range_ns.map(|(_, longest)| longest),
            grid(0),
            grid(1),
            grid(2),
            block(0),
            block(1),
            block(2),
            row.resources.workgroup,
            row.resources.registers,
            row.resources.scalar_registers,
            row.resources.shared_bytes,
            row.resources.dynamic_shared_bytes,
            row.resources.shared_pool_bytes,
            row.resources.scratch_bytes,
            row.resources.wave_size,
            row.resources.code.map(u64::cast_signed),
            row.resources.pipeline.map(u64::cast_signed),
        ])?;
    }
    Ok(())
}

fn means<'a>(database: &Connection, rows: &'a [Row], notes: &mut Notes<'a>) -> Result<()> {
    let mut insert_cell = |insert: &mut Statement, owner: usize, metric: usize, cell: &'a Cell| {
        insert.execute(params![
            owner,
            metric,
            cell.value.number(),
            cell.value.quality().map(Keyword::keyword),
            note(cell).map(|note| notes.id(note)),
            signed(cell.launches),
            cell.deviation,
            cell.uncertainty,
        ])
    };
    let mut means = inserter(database, "means", 8)?;
    for (id, row) in rows.iter().enumerate() {
        for (metric, cell) in row.cells.iter().enumerate() {
            insert_cell(&mut means, id, metric, cell)?;
        }
    }
    let mut insert = inserter(database, "variants", 4)?;
    let mut means = inserter(database, "variant_means", 8)?;
    let variants = rows
        .iter()
        .enumerate()
        .flat_map(|(work, row)| row.variants.iter().map(move |variant| (work, variant)));
    for (id, (work, variant)) in variants.enumerate() {
        insert.execute(params![id, work, variant.share, variant.time_ns])?;
        for (metric, cell) in &variant.cells {
            insert_cell(&mut means, id, *metric, cell)?;
        }
    }
    Ok(())
}

fn note(cell: &Cell) -> Option<(&str, Option<&'static str>)> {
    match cell.value.why() {
        Some(Reason::Other(text)) => Some((text, None)),
        Some(reason) => Some((reason.text(), Some(reason.into()))),
        None => Some((cell.remark.as_deref()?, None)),
    }
}

fn instructions<'a>(
    database: &Connection,
    instructions: &'a [Instruction],
    names: &mut Names<'a>,
) -> Result<()> {
    let mut insert = inserter(database, "instructions", 6)?;
    for instruction in instructions {
        let name = names.id((&instruction.name, Some(&instruction.symbol)));
        let (file, line) = instruction.source.as_ref().map(|(file, line)| (file, line)).unzip();
        for (stall, samples) in &instruction.stalls {
            let offset = signed(instruction.offset);
            insert.execute(params![name, offset, file, line, stall, signed(*samples)])?;
        }
    }
    Ok(())
}

fn texts(database: &Connection, names: Names, notes: Notes) -> Result<()> {
    let mut insert = inserter(database, "names", 3)?;
    for ((name, symbol), id) in names.0 {
        insert.execute(params![id, name, symbol])?;
    }
    let mut insert = inserter(database, "notes", 3)?;
    for ((text, reason), id) in notes.0 {
        insert.execute(params![id, text, reason])?;
    }
    Ok(())
}
