//! Rows or launches as one Parquet file, for DuckDB, Spark and pandas. Each record names its host,
//! rank and process, so the files of a whole cluster can be read as one table.

mod sheet;

use std::collections::HashSet;
use std::io::{self, Write};

use gputally_profile::{Keyword, Launch, Metric, Profile, Reason, Row, Summary, WorkKind};

use self::sheet::{FLAG, Field, INTEGER, REAL, Sheet, TEXT, Text, Values};
use crate::names::ShortNames;
use crate::trust::Stated;
use crate::{Report, Rows, occupancy};

/// Where the work ran, and what it was. Both kinds of file begin with these.
const IDENTITY: [(&str, Values); 17] = [
    ("host", TEXT),
    ("rank", INTEGER),
    ("pid", INTEGER),
    ("device", TEXT),
    ("device_uuid", TEXT),
    ("kind", TEXT),
    ("name", TEXT),
    ("short_name", TEXT),
    ("symbol", TEXT),
    ("collective", FLAG),
    ("grid_x", INTEGER),
    ("grid_y", INTEGER),
    ("grid_z", INTEGER),
    ("block_x", INTEGER),
    ("block_y", INTEGER),
    ("block_z", INTEGER),
    ("run_start_ns", INTEGER),
];

const OF_A_ROW: [(&str, Values); 10] = [
    ("calls", INTEGER),
    ("calls_estimated", FLAG),
    ("total_time_ns", REAL),
    ("registers", INTEGER),
    ("scalar_registers", INTEGER),
    ("shared_bytes", INTEGER),
    ("dynamic_shared_bytes", INTEGER),
    ("scratch_bytes", INTEGER),
    ("occupancy", REAL),
    ("limited_by", TEXT),
];

const OF_A_LAUNCH: [(&str, Values); 6] = [
    ("range", TEXT),
    ("queue", INTEGER),
    ("start_ns", INTEGER),
    ("overlapped", FLAG),
    ("estimated_start_ns", INTEGER),
    ("estimated_time_ns", INTEGER),
];

/// Writes a record for each row but the regions, in each process; or for each range.
pub fn write_rows(report: &Report, out: impl Write + Send) -> io::Result<()> {
    let metrics = &report.summary.metrics;
    let means = metrics.iter().map(|it| (it.name.clone(), REAL));
    let qualities = metrics.iter().map(|it| (format!("{}_quality", it.name), TEXT));
    let uncertainties = metrics.iter().map(|it| (format!("{}_uncertainty", it.name), REAL));
    let mut sheet =
        Sheet::create(out, columns(&OF_A_ROW, means.chain(qualities).chain(uncertainties)))?;
    let names = ShortNames::new(&report.summary.rows);
    report.each_profile(|profile| {
        let summary = profile.summary();
        let places = places(metrics, summary);
        for (process, row) in rows(profile, report.rows())? {
            if row.kind != WorkKind::Region {
                let identity = Identity::of(summary, &row, &names);
                let fields = identity.fields(summary, process);
                sheet.push(fields.chain(row_fields(summary, &row, &places)))?;
            }
        }
        io::Result::Ok(())
    })?;
    sheet.finish()
}

/// Writes a record for each launch, with its time and its exact counts. Regions are left out.
pub fn write_launches(report: &Report, out: impl Write + Send) -> io::Result<()> {
    let metrics = &report.summary.metrics;
    let counts = metrics.iter().map(|metric| (metric.name.clone(), INTEGER));
    let mut sheet = Sheet::create(out, columns(&OF_A_LAUNCH, counts))?;
    let names = ShortNames::new(&report.summary.rows);
    report.each_profile(|profile| {
        let summary = profile.summary();
        let places = places(metrics, summary);
        let identities: Vec<_> =
            summary.rows.iter().map(|it| Identity::of(summary, it, &names)).collect();
        let ranges: Vec<Text> = profile.scope_paths()?.iter().map(|it| Text::from(&**it)).collect();
        for launch in profile.launches() {
            let launch = launch?;
            if summary.rows[launch.row].kind != WorkKind::Region {
                let fields = identities[launch.row].fields(summary, Some(launch.process));
                sheet.push(fields.chain(launch_fields(&launch, &ranges, &places)))?;
            }
        }
        io::Result::Ok(())
    })?;
    sheet.finish()
}

fn rows(profile: &Profile, rows: Rows) -> io::Result<Vec<(Option<usize>, Row)>> {
    Ok(match rows {
        Rows::Work(grouping) => profile.groups_by_process(grouping)?,
        Rows::Ranges(depth) => {
            let process = (profile.summary().processes.len() == 1).then_some(0);
            profile.by_range(depth)?.rows.into_iter().map(|row| (process, row)).collect()
        }
        Rows::Code(by) => {
            let process = (profile.summary().processes.len() == 1).then_some(0);
            profile.by_code(by).rows.into_iter().map(|row| (process, row)).collect()
        }
    })
}

/// Spark ignores the case of columns' names, so one that would then repeat gets an underscore.
fn columns(
    own: &[(&str, Values)],
    metrics: impl Iterator<Item = (String, Values)>,
) -> Vec<(String, Values)> {
    let fixed = IDENTITY.into_iter().chain(own.iter().cloned());
    let mut columns: Vec<_> =
        fixed.map(|(name, it)| (name.to_owned(), it)).chain(metrics).collect();
    let mut taken = HashSet::new();
    for (name, _) in &mut columns {
        while !taken.insert(name.to_lowercase()) {
            name.push('_');
        }
    }
    columns
}

/// The place of each of the report's metrics in one of its profiles.
fn places(metrics: &[Metric], summary: &Summary) -> Vec<Option<usize>> {
    metrics.iter().map(|metric| summary.metric(&metric.name)).collect()
}

/// What a row's records have in common, with the texts made once.
struct Identity<'a> {
    row: &'a Row,
    host: Text,
    texts: [Option<Text>; 6],
    is_collective: bool,
}

impl<'a> Identity<'a> {
    fn of(summary: &Summary, row: &'a Row, names: &ShortNames) -> Self {
        let (device, short_name) = (&summary.devices[row.device], names.of(row));
        let texts = [
            Some(device.name.as_str()),
            device.uuid.as_deref(),
            Some(row.kind.keyword()),
            Some(&row.name),
            Some(&short_name),
            row.symbol.as_deref(),
        ];
        let (host, texts) = (summary.run.host.as_str().into(), texts.map(|it| it.map(Text::from)));
        Self { row, host, texts, is_collective: row.is_collective() }
    }

    fn fields(&self, summary: &Summary, process: Option<usize>) -> impl Iterator<Item = Field> {
        let process = process.map(|process| &summary.processes[process]);
        let rank = process.map_or(summary.run.rank, |process| process.rank);
        let pid = process.map(|process| process.pid);
        let shape = self.row.shape.map(|shape| [shape.grid, shape.block]);
        [Field::Text(self.host.clone()), Field::integer(rank), Field::integer(pid)]
            .into_iter()
            .chain(self.texts.iter().map(|text| text.clone().map_or(Field::Null, Field::Text)))
            .chain([Field::Flag(self.is_collective)])
            .chain((0..6).map(move |at| Field::integer(shape.map(|it| it[at / 3][at % 3]))))
            .chain([Field::integer(summary.run.start_ns)])
    }
}

fn row_fields(summary: &Summary, row: &Row, metrics: &[Option<usize>]) -> Vec<Field> {
    let (uses, answer) = (row.resources, occupancy::of(summary, row));
    let mut fields = vec![
        Field::integer(Some(row.calls)),
        Field::Flag(row.calls_estimated),
        Field::real(row.total_time_ns().map(f64::round)),
        Field::integer(uses.registers),
        Field::integer(uses.scalar_registers),
        Field::integer(uses.shared_bytes),
        Field::integer(uses.dynamic_shared_bytes),
        Field::integer(uses.scratch_bytes),
        Field::real(answer.map(|answer| answer.fraction())),
        answer.map_or(Field::Null, |answer| Field::text(&occupancy::limiters(&answer))),
    ];
    let cells =
        || metrics.iter().map(|metric| metric.map(|metric| Stated::of(summary, row, metric)));
    fields.extend(cells().map(|cell| Field::real(cell.and_then(|cell| cell.number()))));
    fields.extend(cells().map(|cell| match cell {
        Some(cell) => Field::text(&cell.quality()),
        None => Field::text(&format!("unavailable: {}", Reason::NotCollected)),
    }));
    fields.extend(cells().map(|cell| Field::real(cell.and_then(|cell| cell.uncertainty()))));
    fields
}

fn launch_fields(
    launch: &Launch,
    ranges: &[Text],
    metrics: &[Option<usize>],
) -> impl Iterator<Item = Field> {
    let value = |metric: &Option<usize>| match (*metric)? {
        0 => launch.span.map(|span| span.duration_ns),
        metric => launch.counts.iter().find(|count| count.0 == metric).map(|count| count.1),
    };
    let own = [
        launch.scope.map_or(Field::Null, |scope| Field::Text(ranges[scope].clone())),
        Field::Integer(launch.queue.into()),
        Field::integer(launch.span.map(|span| span.start_ns)),
        Field::Flag(launch.overlapped),
        Field::integer(launch.estimated.map(|span| span.start_ns)),
        Field::integer(launch.estimated.map(|span| span.duration_ns)),
    ];
    own.into_iter().chain(metrics.iter().map(value).map(Field::integer))
}
