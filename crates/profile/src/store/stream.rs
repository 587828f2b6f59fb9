//! Reads the timeline's tables a page at a time, so that memory does not grow with the run.

use rusqlite::types::FromSql;
use rusqlite::{Connection, Result, Row as Record};

use super::METRIC_COLUMN;
use super::read::{optional_place, place};
use crate::{Activity, Launch, Range, Sample, Span, Summary};

const PAGE_RECORDS: usize = 4096;

/// What decoding a table's records needs. A record's first column is its `rowid`.
pub(crate) struct Table<'a> {
    database: &'a Connection,
    summary: &'a Summary,
    origin_ns: u64,
    scopes: usize,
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
        let metric_columns = (database.prepare_cached(&sql)?.column_names().into_iter())
            .enumerate()
            .filter_map(|(column, name)| Some((column, metric(name)?)))
            .filter(|&(_, metric)| metric < summary.metrics.len())
            .collect();
        let scopes = database.query_row("SELECT count(*) FROM scopes", [], |it| it.get(0))?;
        Ok(Self { database, summary, origin_ns, scopes, sql, metric_columns, next_rowid: 0 })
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

    pub fn launch(&self, record: &Record) -> Result<Launch> {
        let times = Option::zip(record.get(5)?, record.get(6)?);
        Ok(Launch {
            row: place(record, 1, self.summary.rows.len())?,
            process: place(record, 2, self.summary.processes.len())?,
            queue: record.get(3)?,
            scope: optional_place(record, 4, self.scopes)?,
            span: times.map(|(start, duration)| self.span(start, duration)),
            overlapped: record.get(7)?,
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
        })
    }

    fn span(&self, start_ns: i64, duration_ns: u64) -> Span {
        Span { start_ns: self.origin_ns.wrapping_add_signed(start_ns), duration_ns }
    }

    fn metrics<T: FromSql>(&self, record: &Record) -> Result<Vec<(usize, T)>> {
        let mut values = Vec::new();
        for &(column, metric) in &self.metric_columns {
            values.extend(record.get::<_, Option<T>>(column)?.map(|value| (metric, value)));
        }
        Ok(values)
    }
}
