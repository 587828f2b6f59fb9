//! Fills one of the timeline's tables, many records to a statement, which is several times faster
//! than one. A metric gets its column when its first value comes, so the unused ones cost no space.

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Result};

use super::METRIC_COLUMN;

/// SQLite allows 2,000 columns. Further metrics keep their means, but not their single values.
const MAX_METRIC_COLUMNS: usize = 1900;
/// About this many values go into one statement; SQLite allows 32,766.
const BATCH_FIELDS: usize = 2048;

pub(super) type Field = ValueRef<'static>;

pub(super) struct Appender {
    table: &'static str,
    fixed_columns: usize,
    /// For each metric that has a column, its place.
    metric_columns: Vec<Option<usize>>,
    width: usize,
    pending: Vec<Field>,
    batch_sql: String,
}

impl Appender {
    pub fn new(table: &'static str, fixed_columns: usize) -> Self {
        let (metric_columns, pending, batch_sql) = Default::default();
        Self { table, fixed_columns, metric_columns, width: fixed_columns, pending, batch_sql }
    }

    pub fn append(
        &mut self,
        database: &Connection,
        fixed: &[Field],
        metrics: impl Iterator<Item = (usize, Field)> + Clone,
    ) -> Result<()> {
        for (metric, _) in metrics.clone() {
            if self.column(metric).is_none() {
                self.add_column(database, metric)?;
            }
        }
        let start = self.pending.len();
        self.pending.extend_from_slice(fixed);
        self.pending.resize(start + self.width, Field::Null);
        for (metric, value) in metrics {
            if let Some(column) = self.column(metric) {
                self.pending[start + column] = value;
            }
        }
        if self.pending.len() >= BATCH_FIELDS {
            if self.batch_sql.is_empty() {
                self.batch_sql = self.insert_sql();
            }
            execute(database, &self.batch_sql, &self.pending)?;
            self.pending.clear();
        }
        Ok(())
    }

    pub fn flush(&mut self, database: &Connection) -> Result<()> {
        if !self.pending.is_empty() {
            execute(database, &self.insert_sql(), &self.pending)?;
            self.pending.clear();
        }
        Ok(())
    }

    fn column(&self, metric: usize) -> Option<usize> {
        self.metric_columns.get(metric).copied().flatten()
    }

    fn add_column(&mut self, database: &Connection, metric: usize) -> Result<()> {
        if self.width - self.fixed_columns >= MAX_METRIC_COLUMNS {
            return Ok(());
        }
        self.flush(database)?;
        let table = self.table;
        database
            .execute_batch(&format!("ALTER TABLE {table} ADD {METRIC_COLUMN}{metric} NUMERIC"))?;
        self.metric_columns.resize(self.metric_columns.len().max(metric + 1), None);
        self.metric_columns[metric] = Some(self.width);
        self.width += 1;
        self.batch_sql.clear();
        Ok(())
    }

    /// `OR FAIL` spares SQLite the journal that would undo a part of the statement.
    fn insert_sql(&self) -> String {
        let record = format!("({})", vec!["?"; self.width].join(","));
        let records = vec![record; self.pending.len() / self.width].join(",");
        format!("INSERT OR FAIL INTO {} VALUES {records}", self.table)
    }
}

fn execute(database: &Connection, sql: &str, fields: &[Field]) -> Result<()> {
    let mut statement = database.prepare_cached(sql)?;
    for (index, &field) in fields.iter().enumerate() {
        // Parameters start out as NULL.
        if field != Field::Null {
            statement.raw_bind_parameter(index + 1, ToSqlOutput::Borrowed(field))?;
        }
    }
    statement.raw_execute().map(drop)
}
