//! Fills one of the timeline's tables, many records to a statement, which is several times faster
//! than one. A metric gets its column when its first value comes, so the unused ones cost no space.

use std::borrow::Cow;

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Result};
use serde::{Deserialize, Serialize};

use super::{LATE_COLUMNS, METRIC_COLUMN};

/// SQLite allows 2,000 columns. Further metrics keep their means, but not their single values.
const MAX_METRIC_COLUMNS: usize = 1900;
/// About this many values go into one statement; SQLite allows 32,766.
const BATCH_FIELDS: usize = 2048;

pub(super) type Field = ValueRef<'static>;

/// A column that is added when first used: one of the [`LATE_COLUMNS`], or after them a metric's.
#[derive(Clone, Copy)]
pub(super) struct Column(usize);

impl Column {
    pub fn late(place: usize) -> Self {
        Self(place)
    }

    pub fn metric(metric: usize) -> Self {
        Self(LATE_COLUMNS.len() + metric)
    }

    fn definition(self) -> String {
        match LATE_COLUMNS.get(self.0) {
            Some(name) => format!("{name} INTEGER"),
            None => format!("{METRIC_COLUMN}{} NUMERIC", self.0 - LATE_COLUMNS.len()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Appender {
    pub table: Cow<'static, str>,
    fixed_columns: usize,
    /// The place of each column that was added, by its [`Column`].
    added_columns: Vec<Option<usize>>,
    width: usize,
    #[serde(skip)]
    pending: Vec<Field>,
    #[serde(skip)]
    batch_sql: String,
}

impl Appender {
    pub fn new(table: &'static str, fixed_columns: usize) -> Self {
        let (added_columns, pending, batch_sql) = Default::default();
        Self {
            table: table.into(),
            fixed_columns,
            added_columns,
            width: fixed_columns,
            pending,
            batch_sql,
        }
    }

    pub fn append(
        &mut self,
        database: &Connection,
        fixed: &[Field],
        further: impl Iterator<Item = (Column, Field)> + Clone,
    ) -> Result<()> {
        further.clone().try_for_each(|(column, _)| self.ensure(database, column))?;
        let start = self.pending.len();
        self.pending.extend_from_slice(fixed);
        self.pending.resize(start + self.width, Field::Null);
        for (column, value) in further {
            if let Some(place) = self.place(column) {
                self.pending[start + place] = value;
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

    /// Makes sure that the table has this column, if there is room for it.
    #[inline]
    pub fn ensure(&mut self, database: &Connection, column: Column) -> Result<()> {
        if self.place(column).is_some() { Ok(()) } else { self.add_column(database, column) }
    }

    fn place(&self, column: Column) -> Option<usize> {
        self.added_columns.get(column.0).copied().flatten()
    }

    fn add_column(&mut self, database: &Connection, column: Column) -> Result<()> {
        if self.width - self.fixed_columns >= MAX_METRIC_COLUMNS && column.0 >= LATE_COLUMNS.len() {
            return Ok(());
        }
        self.flush(database)?;
        database.execute_batch(&format!(
            "ALTER TABLE {} ADD {}",
            self.table,
            column.definition()
        ))?;
        self.added_columns.resize(self.added_columns.len().max(column.0 + 1), None);
        self.added_columns[column.0] = Some(self.width);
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
