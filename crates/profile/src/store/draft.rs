//! A profile being written. It lies beside its destination, and takes that name only when whole.

use std::fs::File;
use std::iter;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, Result, params};

use super::appender::{Appender, Column};
use super::database::{Database, Field};
use super::tables::{self, Schema};
use super::trim::Trimming;
use super::{APPLICATION_ID, LATE_COLUMNS, SCHEMA_VERSION, check_destination, signed, write};
use crate::{Activity, Error, Fault, Launch, Range, Replacement, Sample, Scope, Span, Summary};

/// A profile being written. Dropped early, it leaves no file.
pub struct Draft {
    /// Before `file`, so that it is closed before the file is removed.
    pub(super) database: Database,
    file: Place,
    /// The first time seen. Times are stored as distances from it, which are shorter.
    pub(super) origin_ns: Option<u64>,
    pub(super) launches: Appender,
    pub(super) launch_count: u64,
    /// Of the other tables that grow with the run.
    pub(super) appenders: Vec<Appender>,
    pub(super) trimming: Trimming,
    /// Room for a record's values in the columns that are added when first used.
    further: Vec<(Column, Field)>,
}

/// Where a draft lies.
pub(super) enum Place {
    /// Beside its destination, under a hidden name.
    Beside(Replacement),
    /// Under its own name, so that it outlasts a fault.
    Own(PathBuf),
}

impl Draft {
    /// Fails if `path` cannot be written, or is some other kind of file.
    pub fn create(path: &Path) -> Result<Self, Error> {
        check_destination(path)?;
        let unwritable = |error: &dyn ToString| Fault::Unwritable(error.to_string()).at(path);
        let file = Replacement::begin(path).map_err(|error| unwritable(&error))?;
        // No one else knows the file, and a fault discards it, so it needs no journal.
        let database = open(file.path(), "OFF").and_then(with_schema);
        Ok(Self::of(database.map_err(|error| unwritable(&error))?, Place::Beside(file)))
    }

    pub(super) fn of(database: Connection, file: Place) -> Self {
        let launches = Appender::new("launches", 7);
        Self {
            database: Database::new(database),
            file,
            origin_ns: None,
            launches,
            launch_count: 0,
            appenders: Vec::new(),
            trimming: Trimming::default(),
            further: Vec::new(),
        }
    }

    /// Has a second thread store the timeline's records, for one who waits for the profile.
    pub fn hurry(&mut self) {
        self.database.is_hurried = true;
    }

    /// Adds a launch.
    pub fn add_launch(&mut self, launch: &Launch) -> Result<()> {
        let [start, duration] = launch.span.map_or([Field::Null; 2], |span| self.times(span));
        let fixed = [
            id(launch.row),
            id(launch.process),
            number(launch.queue),
            optional_id(launch.scope),
            start,
            duration,
            number(launch.overlapped),
        ];
        let start_ns = launch.place().map(|span| span.start_ns).or(launch.issued_ns);
        let queued = |(start_ns, issued_ns): (u64, u64)| start_ns.wrapping_sub(issued_ns) as i64;
        let late = [
            start_ns.filter(|_| launch.span.is_none()).map(|ns| self.time(ns)),
            launch.estimated.map(|span| number(span.duration_ns)),
            start_ns.zip(launch.issued_ns).map(queued).map(Field::Integer),
            launch.thread.map(number),
            launch.stack.map(id),
            launch.call_ns.map(number),
            (launch.added_ns > 0).then(|| number(launch.added_ns)),
        ];
        self.further.clear();
        for (at, field) in late.into_iter().enumerate() {
            field.inspect(|&field| self.further.push((Column::late(at), field)));
        }
        let counts = launch.counts.iter().map(|&(metric, n)| (Column::metric(metric), number(n)));
        self.further.extend(counts);
        self.launch_count += 1;
        self.launches.append(&mut self.database, &fixed, &self.further)
    }

    /// Adds a visit to a scope.
    pub fn add_range(&mut self, range: &Range) -> Result<()> {
        let [start, duration] = self.times(range.span);
        let fields = [id(range.scope), id(range.process), number(range.thread), start, duration];
        self.append("ranges", &fields)
    }

    /// Adds a point on a device's counter tracks.
    pub fn add_sample(&mut self, sample: &Sample) -> Result<()> {
        let [start, duration] = self.times(sample.span);
        let values = sample.values.iter().map(|&(metric, value)| (metric, Field::Real(value)));
        self.append_with_metrics("samples", &[id(sample.device), start, duration], values)
    }

    /// Adds a stretch of activity.
    pub fn add_activity(&mut self, it: &Activity) -> Result<()> {
        let [start, duration] = self.times(it.span);
        let [launches, busy, estimated, ours] =
            [it.launches, it.busy_ns, it.estimated_ns, it.ours_ns].map(number);
        self.append("activity", &[id(it.device), start, duration, launches, busy, estimated, ours])
    }

    /// Adds a scope, once.
    pub fn add_scope(&mut self, id: usize, scope: &Scope) -> Result<()> {
        let mut insert =
            self.database.connection()?.prepare_cached("INSERT INTO scopes VALUES (?, ?, ?)")?;
        insert.execute(params![id, scope.parent, scope.name]).map(drop)
    }

    /// Adds the summary, and gives the file its name.
    pub fn commit(mut self, summary: &Summary) -> Result<(), Fault> {
        self.finish_tables(summary).map_err(Fault::unwritable)?;
        self.database.close().map_err(Fault::unwritable)?;
        let file = match self.file {
            Place::Beside(file) => file,
            Place::Own(path) => {
                let file = File::options().write(true).open(path);
                return file.and_then(|file| file.sync_all()).map_err(Fault::unwritable);
            }
        };
        let destination = file.destination().to_owned();
        // The program may have put something there while it ran.
        check_destination(&destination).map_err(|error| error.fault)?;
        file.commit().map_err(Fault::unwritable)?;
        super::remove_stale_logs(&destination);
        Ok(())
    }

    fn finish_tables(&mut self, summary: &Summary) -> Result<()> {
        for place in 0..LATE_COLUMNS.len() {
            self.launches.ensure(&mut self.database, Column::late(place))?;
        }
        self.flush()?;
        self.finish_trimming()?;
        let database = self.database.connection()?;
        database.execute_batch("DROP TABLE IF EXISTS checkpoint")?;
        write::summary(database, summary, self.origin_ns.unwrap_or(0))?;
        database.execute_batch("COMMIT")
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        let mut appenders = self.appenders.iter_mut().chain([&mut self.launches]);
        appenders.try_for_each(|appender| appender.flush(&mut self.database))
    }

    /// Adds a record to a table that grows with the run.
    pub(super) fn append(&mut self, table: &'static str, fields: &[Field]) -> Result<()> {
        self.append_with_metrics(table, fields, iter::empty())
    }

    pub(super) fn append_with_metrics(
        &mut self,
        table: &'static str,
        fields: &[Field],
        metrics: impl Iterator<Item = (usize, Field)>,
    ) -> Result<()> {
        let place = self.appenders.iter().position(|it| it.table == table).unwrap_or_else(|| {
            self.appenders.push(Appender::new(table, fields.len()));
            self.appenders.len() - 1
        });
        self.further.clear();
        self.further.extend(metrics.map(|(metric, value)| (Column::metric(metric), value)));
        self.appenders[place].append(&mut self.database, fields, &self.further)
    }

    pub(super) fn times(&mut self, span: Span) -> [Field; 2] {
        [self.time(span.start_ns), number(span.duration_ns)]
    }

    pub(super) fn time(&mut self, ns: u64) -> Field {
        let origin_ns = *self.origin_ns.get_or_insert(signed(ns).cast_unsigned());
        Field::Integer(ns.wrapping_sub(origin_ns).cast_signed())
    }
}

pub(super) fn id(index: usize) -> Field {
    Field::Integer(index as i64)
}

pub(super) fn optional_id(index: Option<usize>) -> Field {
    index.map_or(Field::Null, id)
}

pub(super) fn number(number: impl Into<u64>) -> Field {
    Field::Integer(signed(number.into()))
}

pub(super) fn word(word: &'static str) -> Field {
    Field::Text(word.as_bytes())
}

pub(super) fn open(path: &Path, journal: &str) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = super::connect(path, flags)?;
    database.execute_batch(&format!(
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = {journal}; PRAGMA foreign_keys = OFF"
    ))?;
    Ok(database)
}

pub(super) fn with_schema(database: Connection) -> Result<Connection> {
    database.execute_batch(&format!(
        "BEGIN; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {SCHEMA_VERSION}; {}",
        include_str!("schema.sql")
    ))?;
    for Schema { name, columns } in tables::ALL {
        database.execute_batch(&format!("CREATE TABLE {name} ({columns})"))?;
    }
    database.execute_batch("COMMIT; BEGIN")?;
    Ok(database)
}
