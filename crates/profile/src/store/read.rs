//! Reads a summary from its tables. Every reference is checked, so that reports can follow them.

use std::str::FromStr;
use std::sync::Arc;

use rusqlite::types::{FromSql, Type};
use rusqlite::{Connection, Error, Result, Row as Record};
use strum::IntoEnumIterator;

use super::{Keyword, migrate, tables};
use crate::portable::TIME;
use crate::{
    Cell, Device, Instruction, Metric, Notice, Process, Reason, Resources, Row, Run, Scope, Shape,
    Span, Summary, Variant,
};

/// A name and its symbol.
type Name = (Arc<str>, Option<Arc<str>>);

/// The summary, and the origin of the timeline.
pub(crate) fn summary(database: &Connection) -> Result<(Summary, u64)> {
    // rusqlite panics on a column's name that is not UTF-8.
    all(database, "SELECT sql FROM sqlite_schema", |record| record.get::<_, Option<String>>(0))?;
    let format = migrate::add_tables(database)?;
    let (run, origin_ns) = database.query_row("SELECT * FROM run", [], run)?;
    let processes = numbered(database, "processes", |record| process(record, &run))?;
    let devices = numbered(database, "devices", device)?;
    let metrics = numbered(database, "metrics", metric)?;
    if metrics.first().is_none_or(|metric| metric.name != TIME) {
        return Err(broken(1, "the first metric is not the time"));
    }
    let names = numbered(database, "names", |record| Ok((record.get(1)?, record.get(2)?)))?;
    let mut rows = numbered(database, "work", |record| row(record, &names, devices.len()))?;
    means(database, &mut rows, metrics.len(), format)?;
    let instructions = instructions(database, &names)?;
    let notices = all(database, "SELECT * FROM notices", |record| {
        Ok(Notice { cause: record.get(0)?, fix: record.get(1)? })
    })?;
    let coverage = tables::coverage::read(database, processes.len())?;
    let pipelines = tables::pipelines::read(database)?;
    let mut summary = Summary {
        run,
        processes,
        devices,
        metrics,
        rows,
        pipelines,
        instructions,
        notices,
        coverage,
    };
    if format == 1 {
        migrate::from_format_1(&mut summary);
    }
    Ok((summary, origin_ns))
}

pub(crate) fn scopes(database: &Connection) -> Result<Vec<Scope>> {
    numbered(database, "scopes", |record| {
        Ok(Scope { parent: optional_place(record, 1, record.get(0)?)?, name: record.get(2)? })
    })
}

/// A record, from a statement or from a scan.
pub(super) trait Fields {
    fn field<T: FromSql>(&self, column: usize) -> Result<T>;
    fn word(&self, column: usize) -> Option<&str>;
}

impl Fields for Record<'_> {
    fn field<T: FromSql>(&self, column: usize) -> Result<T> {
        self.get(column)
    }

    fn word(&self, column: usize) -> Option<&str> {
        self.get_ref(column).ok()?.as_str().ok()
    }
}

/// A column's value as a place in a list of this length.
#[inline(always)]
pub(super) fn place(record: &impl Fields, column: usize, length: usize) -> Result<usize> {
    optional_place(record, column, length)?.ok_or_else(|| broken(column, "a reference is missing"))
}

#[inline(always)]
pub(super) fn optional_place(
    record: &impl Fields,
    column: usize,
    length: usize,
) -> Result<Option<usize>> {
    match record.field(column)? {
        Some(place) if place >= length => Err(broken(column, "a reference leads nowhere")),
        place => Ok(place),
    }
}

/// A column that an earlier format lacks.
pub(super) fn added<T: FromSql>(record: &Record, column: usize) -> Result<Option<T>> {
    match record.get(column) {
        Err(Error::InvalidColumnIndex(_)) => Ok(None),
        other => other,
    }
}

pub(super) fn parsed<T: FromStr>(record: &impl Fields, column: usize) -> Result<T> {
    let word = record.word(column);
    word.and_then(|word| word.parse().ok()).ok_or_else(|| broken(column, "a word is unknown"))
}

#[cold]
pub(super) fn broken(column: usize, why: &str) -> Error {
    Error::FromSqlConversionFailure(column, Type::Integer, why.into())
}

pub(super) fn all<T>(
    db: &Connection,
    sql: &str,
    read: impl FnMut(&Record) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare(sql)?.query_map([], read)?.collect()
}

/// A table whose ids are places in the list.
pub(super) fn numbered<T>(
    database: &Connection,
    table: &str,
    mut read: impl FnMut(&Record) -> Result<T>,
) -> Result<Vec<T>> {
    let mut ids = 0..;
    all(database, &format!("SELECT * FROM {table} ORDER BY id"), |record| {
        if ids.next() != Some(record.get::<_, u64>(0)?) {
            return Err(broken(0, "an id is missing"));
        }
        read(record)
    })
}

pub(super) fn keyword<T: Keyword>(record: &impl Fields, column: usize) -> Result<T> {
    record.word(column).and_then(T::from_keyword).ok_or_else(|| broken(column, "a word is unknown"))
}

fn run(record: &Record) -> Result<(Run, u64)> {
    let list = |column| -> Result<Vec<String>> {
        serde_json::from_str(&record.get::<_, String>(column)?)
            .map_err(|_| broken(column, "a list is not JSON"))
    };
    let run = Run {
        version: record.get(0)?,
        command: crate::mask_secrets(&list(1)?),
        mode: keyword(record, 2)?,
        counters: list(3)?,
        host: record.get(4)?,
        rank: record.get(5)?,
        start_ns: record.get(6)?,
        end_ns: record.get(7)?,
        exit_status: record.get(8)?,
        dropped: record.get(9)?,
        ranks: added(record, 11)?,
        job: added(record, 12)?,
    };
    Ok((run, record.get(10)?))
}

fn process(record: &Record, run: &Run) -> Result<Process> {
    let ends = Option::zip(record.get(7)?, record.get(8)?);
    Ok(Process {
        pid: record.get(1)?,
        name: record.get(2)?,
        host: run.host.clone(),
        rank: record.get(3)?,
        calls: record.get(4)?,
        time_ns: record.get(5)?,
        collective_ns: record.get(6)?,
        timed_calls: added(record, 9)?,
        added_ns: added(record, 10)?,
        gpu_span: ends.map(|(first, last)| Span::between(first, last)),
    })
}

fn device(record: &Record) -> Result<Device> {
    Ok(Device {
        api: keyword(record, 1)?,
        name: record.get(2)?,
        uuid: record.get(3)?,
        vendor_id: record.get(4)?,
        arch: record.get(5)?,
        driver: record.get(6)?,
        units: record.get(7)?,
        clock_hz: record.get(8)?,
        peak_dram_bytes_per_s: record.get(9)?,
        count: 1,
    })
}

fn metric(record: &Record) -> Result<Metric> {
    Ok(Metric {
        name: record.get(1)?,
        unit: record.get(2)?,
        description: record.get(3)?,
        additive: record.get(4)?,
        follows_time: added(record, 5)?.unwrap_or(false),
        formula: added(record, 6)?,
    })
}

fn row(record: &Record, names: &[Name], devices: usize) -> Result<Row> {
    let triple = |first: usize| -> Result<Option<[u32; 3]>> {
        let Some(x) = record.get(first)? else { return Ok(None) };
        Ok(Some([x, record.get(first + 1)?, record.get(first + 2)?]))
    };
    let (name, symbol) = names[place(record, 3, names.len())?].clone();
    Ok(Row {
        device: place(record, 1, devices)?,
        kind: keyword(record, 2)?,
        name,
        symbol,
        calls: record.get(4)?,
        calls_estimated: record.get(5)?,
        time_range_ns: Option::zip(record.get(6)?, record.get(7)?),
        shape: triple(8)?.zip(triple(11)?).map(|(grid, block)| Shape { grid, block }),
        resources: Resources {
            workgroup: record.get(14)?,
            registers: record.get(15)?,
            scalar_registers: record.get(16)?,
            shared_bytes: record.get(17)?,
            dynamic_shared_bytes: record.get(18)?,
            shared_pool_bytes: record.get(19)?,
            scratch_bytes: record.get(20)?,
            wave_size: record.get(21)?,
            code: added(record, 22)?.map(i64::cast_unsigned),
            pipeline: added(record, 23)?.map(i64::cast_unsigned),
        },
        cells: Vec::new(),
        variants: Vec::new(),
    })
}

/// Gives the rows their cells and variants.
fn means(database: &Connection, rows: &mut [Row], metrics: usize, format: u32) -> Result<()> {
    let notes = numbered(database, "notes", |record| note(record, format))?;
    all(database, "SELECT * FROM means ORDER BY work, metric", |record| {
        let cells = &mut rows[place(record, 0, rows.len())?].cells;
        if place(record, 1, metrics)? == cells.len() {
            cells.reserve_exact(metrics - cells.len());
            cells.push(cell(record, &notes)?);
        }
        Ok(())
    })?;
    if rows.iter().any(|row| row.cells.len() != metrics) {
        return Err(broken(1, "a mean is missing"));
    }
    let mut variants = numbered(database, "variants", |record| {
        let variant = Variant { share: record.get(2)?, time_ns: record.get(3)?, cells: Vec::new() };
        Ok((place(record, 1, rows.len())?, variant))
    })?;
    all(database, "SELECT * FROM variant_means", |record| {
        let variant = place(record, 0, variants.len())?;
        variants[variant].1.cells.push((place(record, 1, metrics)?, cell(record, &notes)?));
        Ok(())
    })?;
    for (row, variant) in variants {
        rows[row].variants.push(variant);
    }
    Ok(())
}

/// A note's text, and what it means where it is the reason for a missing value.
fn note(record: &Record, format: u32) -> Result<(Arc<str>, Reason)> {
    let text: Arc<str> = record.get(1)?;
    let word: Option<String> = added(record, 2)?;
    let word = if format == 1 { migrate::word_for(&text) } else { word.as_deref() };
    let reason = Reason::iter().find(|reason| word == Some(reason.into()));
    Ok((text.clone(), reason.unwrap_or(Reason::Other(text))))
}

fn cell(record: &Record, notes: &[(Arc<str>, Reason)]) -> Result<Cell> {
    let Some(mean) = record.get(2)? else {
        return Ok(Cell::unavailable(notes[place(record, 4, notes.len())?].1.clone()));
    };
    Ok(Cell {
        deviation: record.get(6)?,
        uncertainty: added(record, 7)?,
        is_rough: false,
        remark: optional_place(record, 4, notes.len())?.map(|note| notes[note].0.clone()),
        ..Cell::measured(mean, keyword(record, 3)?, record.get(5)?)
    })
}

fn instructions(database: &Connection, names: &[Name]) -> Result<Vec<Instruction>> {
    let mut instructions: Vec<Instruction> = Vec::new();
    all(database, "SELECT * FROM instructions", |record| {
        let (name, symbol) = names[place(record, 0, names.len())?].clone();
        let (symbol, offset) = (symbol.unwrap_or_else(|| name.clone()), record.get(1)?);
        let stall = (record.get(4)?, record.get(5)?);
        match instructions.last_mut() {
            Some(last) if last.offset == offset && last.symbol == symbol => last.stalls.push(stall),
            _ => {
                let source = Option::zip(record.get(2)?, record.get(3)?);
                instructions.push(Instruction {
                    symbol,
                    name,
                    offset,
                    source,
                    stalls: vec![stall],
                });
            }
        }
        Ok(())
    })?;
    Ok(instructions)
}
