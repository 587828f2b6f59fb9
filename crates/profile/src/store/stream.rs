//! Decodes the timeline's tables a record at a time, so that memory does not grow with the run.

use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Result};

use super::read::{optional_place, place};
use super::scan::{Pages, Record, Scan};
use super::{LATE_COLUMNS, METRIC_COLUMN};
use crate::{Activity, Launch, Range, Sample, Span, Summary};

/// One table being read.
pub(crate) struct Stream<'a> {
    scan: Scan<'a>,
    table: Table<'a>,
}

impl<'a> Stream<'a> {
    pub fn open(
        (database, pages): (&Connection, &'a Pages),
        summary: &'a Summary,
        origin_ns: u64,
        name: &str,
    ) -> Result<Self> {
        let sql = "SELECT rootpage FROM sqlite_schema WHERE type = 'table' AND name = ?";
        let root = database.prepare_cached(sql)?.query_row([name], |it| it.get(0)).optional()?;
        let table = Table::open(database, summary, origin_ns, name)?;
        Ok(Self { scan: Scan::new(pages, root), table })
    }

    /// That of the next record; `None` at the table's end.
    pub fn next_rowid(&mut self) -> Result<Option<i64>> {
        self.scan.next_rowid()
    }

    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<(&Table<'a>, Record<'_>)>> {
        Ok(self.scan.next()?.map(|record| (&self.table, record)))
    }
}

/// What decoding a table's records needs. A record's first column is its `rowid`.
pub(crate) struct Table<'a> {
    pub summary: &'a Summary,
    origin_ns: u64,
    /// How many scopes there are.
    pub scopes: usize,
    /// How many stacks there are.
    pub stacks: usize,
    /// The place of each of the [`LATE_COLUMNS`]; past any record's end if the table lacks it.
    late_columns: [usize; LATE_COLUMNS.len()],
    /// Each metric's column, and its place in the summary.
    metric_columns: Vec<(usize, usize)>,
}

impl<'a> Table<'a> {
    fn open(
        database: &Connection,
        summary: &'a Summary,
        origin_ns: u64,
        name: &str,
    ) -> Result<Self> {
        let sql = format!("SELECT rowid, * FROM {name}");
        let metric = |column: &str| column.strip_prefix(METRIC_COLUMN)?.parse().ok();
        let statement = database.prepare_cached(&sql)?;
        let late_columns =
            LATE_COLUMNS.map(|name| statement.column_index(name).unwrap_or(usize::MAX));
        let metric_columns = (statement.column_names().into_iter())
            .enumerate()
            .filter_map(|(column, name)| Some((column, metric(name)?)))
            .filter(|&(_, metric)| metric < summary.metrics.len())
            .collect();
        let scopes = database.query_row("SELECT count(*) FROM scopes", [], |it| it.get(0))?;
        let stacks = database.query_row("SELECT count(*) FROM stacks", [], |it| it.get(0))?;
        Ok(Self { summary, origin_ns, scopes, stacks, late_columns, metric_columns })
    }

    #[inline(always)]
    pub fn launch(&self, record: &Record) -> Result<Launch> {
        let [expected, expected_duration, queued, thread, stack, call, added] = self.late_columns;
        let row = place(record, 1, self.summary.rows.len())?;
        let times = Option::zip(record.get(5)?, record.get(6)?);
        let span = times.map(|(start, duration)| self.span(start, duration));
        let expected_ns = record.get::<Option<_>>(expected)?.map(|ns| self.time(ns));
        let start_ns = span.map(|span| span.start_ns).or(expected_ns);
        let mut estimated = None;
        if let Some(start_ns) = expected_ns {
            let of_row = || Some(self.summary.rows[row].time_ns()?.round() as u64);
            let duration_ns = record.get::<Option<_>>(expected_duration)?.or_else(of_row);
            estimated = duration_ns.map(|duration_ns| Span { start_ns, duration_ns });
        }
        let issued = |(start_ns, queued_ns): (u64, i64)| start_ns.wrapping_sub(queued_ns as u64);
        Ok(Launch {
            row,
            process: place(record, 2, self.summary.processes.len())?,
            queue: record.get(3)?,
            scope: optional_place(record, 4, self.scopes)?,
            span,
            estimated,
            overlapped: record.get(7)?,
            issued_ns: start_ns.zip(record.get(queued)?).map(issued),
            thread: record.get(thread)?,
            stack: optional_place(record, stack, self.stacks)?,
            call_ns: record.get(call)?,
            added_ns: record.get::<Option<_>>(added)?.unwrap_or(0),
            counts: self.metrics(record)?,
        })
    }

    pub fn range(&self, record: &Record) -> Result<Range> {
        Ok(Range {
            scope: place(record, 1, self.scopes)?,
            process: place(record, 2, self.summary.processes.len())?,
            thread: record.get(3)?,
            span: self.span(record.get(4)?, record.get(5)?),
        })
    }

    pub fn sample(&self, record: &Record) -> Result<Sample> {
        Ok(Sample {
            device: place(record, 1, self.summary.devices.len())?,
            span: self.span(record.get(2)?, record.get(3)?),
            values: self.metrics(record)?,
        })
    }

    pub fn activity(&self, record: &Record) -> Result<Activity> {
        Ok(Activity {
            device: place(record, 1, self.summary.devices.len())?,
            span: self.span(record.get(2)?, record.get(3)?),
            launches: record.get(4)?,
            busy_ns: record.get(5)?,
            estimated_ns: record.get::<Option<_>>(6)?.unwrap_or(0),
            ours_ns: record.get::<Option<_>>(7)?.unwrap_or(0),
        })
    }

    pub fn span(&self, start_ns: i64, duration_ns: u64) -> Span {
        Span { start_ns: self.time(start_ns), duration_ns }
    }

    pub fn time(&self, from_origin_ns: i64) -> u64 {
        self.origin_ns.wrapping_add_signed(from_origin_ns)
    }

    #[inline(always)]
    pub fn metrics<T: FromSql>(&self, record: &Record) -> Result<Vec<(usize, T)>> {
        let mut values = Vec::new();
        for &(column, metric) in self.metric_columns.iter().take_while(|it| it.0 < record.width()) {
            values.extend(record.get::<Option<T>>(column)?.map(|value| (metric, value)));
        }
        Ok(values)
    }
}
