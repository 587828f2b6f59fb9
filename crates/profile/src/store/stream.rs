//! Reads the timeline's tables a page at a time, so that memory does not grow with the run.

use rusqlite::types::FromSql;
use rusqlite::{Connection, Result, Row as Record};

use super::read::{added, optional_place, place};
use super::{LATE_COLUMNS, METRIC_COLUMN};
use crate::{Activity, Launch, Range, Sample, Span, Summary};

const PAGE_RECORDS: usize = 4096;

/// What decoding a table's records needs. A record's first column is its `rowid`.
pub(crate) struct Table<'a> {
    database: &'a Connection,
    pub summary: &'a Summary,
    origin_ns: u64,
    /// How many scopes there are.
    pub scopes: usize,
    /// How many stacks there are.
    pub stacks: usize,
    /// The place of each of the [`LATE_COLUMNS`] that the table has.
    late_columns: [Option<usize>; LATE_COLUMNS.len()],
    sql: String,
    /// Each metric's column, and its place in the summary.
    metric_columns: Vec<(usize, usize)>,
    next_rowid: i64,
}

impl<'a> Table<'a> {
    pub fn open(
        database: &'a Connection,
        summary: &'a Summary,
        origin_ns: u64,
        name: &str,
    ) -> Result<Self> {
        let sql = format!("SELECT rowid, * FROM {name} WHERE rowid >= ? LIMIT {PAGE_RECORDS}");
        let metric = |column: &str| column.strip_prefix(METRIC_COLUMN)?.parse().ok();
        let statement = database.prepare_cached(&sql)?;
        let late_columns = LATE_COLUMNS.map(|name| statement.column_index(name).ok());
        let metric_columns = (statement.column_names().into_iter())
            .enumerate()
            .filter_map(|(column, name)| Some((column, metric(name)?)))
            .filter(|&(_, metric)| metric < summary.metrics.len())
            .collect();
        let scopes = database.query_row("SELECT count(*) FROM scopes", [], |it| it.get(0))?;
        let stacks = database.query_row("SELECT count(*) FROM stacks", [], |it| it.get(0))?;
        Ok(Self {
            database,
            summary,
            origin_ns,
            scopes,
            stacks,
            late_columns,
            sql,
            metric_columns,
            next_rowid: 0,
        })
    }

    /// The next records; none at the table's end.
    pub fn page<T>(&mut self, decode: fn(&Self, &Record) -> Result<T>) -> Result<Vec<T>> {
        let mut statement = self.database.prepare_cached(&self.sql)?;
        let mut records = statement.query([self.next_rowid])?;
        let mut page = Vec::with_capacity(PAGE_RECORDS);
        while let Some(record) = records.next()? {
            // A damaged tree may give ids out of order, and must not send us round in circles.
            let rowid: i64 = record.get(0)?;
            if !(self.next_rowid..i64::MAX).contains(&rowid) {
                return Err(rusqlite::Error::IntegralValueOutOfRange(0, rowid));
            }
            self.next_rowid = rowid + 1;
            page.push(decode(self, record)?);
        }
        Ok(page)
    }

    /// With its `rowid`.
    pub fn launch(&self, record: &Record) -> Result<(i64, Launch)> {
        fn late<T: FromSql>(record: &Record, column: Option<usize>) -> Result<Option<T>> {
            column.map_or(Ok(None), |column| record.get(column))
        }
        let [expected, expected_duration, queued, thread, stack, call, added] = self.late_columns;
        let row = place(record, 1, self.summary.rows.len())?;
        let times = Option::zip(record.get(5)?, record.get(6)?);
        let span = times.map(|(start, duration)| self.span(start, duration));
        let expected_ns = late(record, expected)?.map(|ns| self.time(ns));
        let start_ns = span.map(|span| span.start_ns).or(expected_ns);
        let estimate = |start_ns| {
            let of_row = || Some(self.summary.rows[row].time_ns()?.round() as u64);
            let duration_ns = late(record, expected_duration)?.or_else(of_row);
            Ok::<_, rusqlite::Error>(duration_ns.map(|duration_ns| Span { start_ns, duration_ns }))
        };
        let issued = |(start_ns, queued_ns): (u64, i64)| start_ns.wrapping_sub(queued_ns as u64);
        let launch = Launch {
            row,
            process: place(record, 2, self.summary.processes.len())?,
            queue: record.get(3)?,
            scope: optional_place(record, 4, self.scopes)?,
            span,
            estimated: expected_ns.map_or(Ok(None), estimate)?,
            overlapped: record.get(7)?,
            counts: self.metrics(record)?,
            issued_ns: start_ns.zip(late(record, queued)?).map(issued),
            thread: late(record, thread)?,
            stack: stack.map_or(Ok(None), |it| optional_place(record, it, self.stacks))?,
            call_ns: late(record, call)?,
            added_ns: late(record, added)?.unwrap_or(0),
        };
        Ok((record.get(0)?, launch))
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
            estimated_ns: added(record, 6)?.unwrap_or(0),
            ours_ns: added(record, 7)?.unwrap_or(0),
        })
    }

    pub fn span(&self, start_ns: i64, duration_ns: u64) -> Span {
        Span { start_ns: self.time(start_ns), duration_ns }
    }

    pub fn time(&self, from_origin_ns: i64) -> u64 {
        self.origin_ns.wrapping_add_signed(from_origin_ns)
    }

    pub fn metrics<T: FromSql>(&self, record: &Record) -> Result<Vec<(usize, T)>> {
        let mut values = Vec::new();
        for &(column, metric) in &self.metric_columns {
            values.extend(record.get::<_, Option<T>>(column)?.map(|value| (metric, value)));
        }
        Ok(values)
    }
}
