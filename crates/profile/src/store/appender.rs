//! Fills one of the timeline's tables, many records to a statement, which is several times faster
//! than one. A metric gets its column when its first value comes, so the unused ones cost no space.

use std::borrow::Cow;
use std::sync::Arc;

use rusqlite::Result;
use serde::{Deserialize, Serialize};

use super::database::{Database, Field};
use super::{LATE_COLUMNS, METRIC_COLUMN};

/// SQLite allows 2,000 columns. Further metrics keep their means, but not their single values.
const MAX_METRIC_COLUMNS: usize = 1900;
/// About this many values go into one statement; SQLite allows 32,766.
const BATCH_FIELDS: usize = 2048;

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
    batch_sql: Option<Arc<str>>,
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
        database: &mut Database,
        fixed: &[Field],
        further: &[(Column, Field)],
    ) -> Result<()> {
        for &(column, _) in further {
            self.ensure(database, column)?;
        }
        let start = self.pending.len();
        self.pending.extend_from_slice(fixed);
        self.pending.resize(start + self.width, Field::Null);
        for &(column, value) in further {
            if let Some(place) = self.place(column) {
                self.pending[start + place] = value;
            }
        }
        if self.pending.len() >= BATCH_FIELDS {
            let sql = self.batch_sql.take().unwrap_or_else(|| self.insert_sql());
            let room = Vec::with_capacity(self.pending.len());
            database.run(
                self.batch_sql.insert(sql).clone(),
                std::mem::replace(&mut self.pending, room),
            )?;
        }
        Ok(())
    }

    pub fn flush(&mut self, database: &mut Database) -> Result<()> {
        if !self.pending.is_empty() {
            database.run(self.insert_sql(), std::mem::take(&mut self.pending))?;
        }
        Ok(())
    }

    /// Makes sure that the table has this column, if there is room for it.
    #[inline]
    pub fn ensure(&mut self, database: &mut Database, column: Column) -> Result<()> {
        if self.place(column).is_some() { Ok(()) } else { self.add_column(database, column) }
    }

    fn place(&self, column: Column) -> Option<usize> {
        self.added_columns.get(column.0).copied().flatten()
    }

    fn add_column(&mut self, database: &mut Database, column: Column) -> Result<()> {
        if self.width - self.fixed_columns >= MAX_METRIC_COLUMNS && column.0 >= LATE_COLUMNS.len() {
            return Ok(());
        }
        self.flush(database)?;
        let sql = format!("ALTER TABLE {} ADD {}", self.table, column.definition());
        database.run(sql.into(), Vec::new())?;
        self.added_columns.resize(self.added_columns.len().max(column.0 + 1), None);
        self.added_columns[column.0] = Some(self.width);
        self.width += 1;
        self.batch_sql = None;
        Ok(())
    }

    /// `OR FAIL` spares SQLite the journal that would undo a part of the statement.
    fn insert_sql(&self) -> Arc<str> {
        let record = format!("({})", vec!["?"; self.width].join(","));
        let records = vec![record; self.pending.len() / self.width].join(",");
        format!("INSERT OR FAIL INTO {} VALUES {records}", self.table).into()
    }
}
