//! A profile being written. It lies beside its destination, and takes that name only when whole.

use std::iter;
use std::path::Path;

use rusqlite::{Connection, OpenFlags, Result, params};

use super::appender::{Appender, Field};
use super::{APPLICATION_ID, SCHEMA_VERSION, check_destination, signed, write};
use crate::{Activity, Error, Fault, Launch, Range, Replacement, Sample, Scope, Span, Summary};

pub(crate) struct Draft {
    /// Before `file`, so that it is closed before the file is removed.
    database: Connection,
    file: Replacement,
    /// The first time seen. Times are stored as distances from it, which are shorter.
    origin_ns: Option<u64>,
    launches: Appender,
    ranges: Appender,
    samples: Appender,
    activity: Appender,
}

impl Draft {
    pub fn create(path: &Path) -> Result<Self, Error> {
        check_destination(path)?;
        let unwritable = |error: &dyn ToString| Fault::Unwritable(error.to_string()).at(path);
        let file = Replacement::begin(path).map_err(|error| unwritable(&error))?;
        Ok(Self {
            database: begin(file.path()).map_err(|error| unwritable(&error))?,
            file,
            origin_ns: None,
            launches: Appender::new("launches", 7),
            ranges: Appender::new("ranges", 5),
            samples: Appender::new("samples", 3),
            activity: Appender::new("activity", 5),
        })
    }

    pub fn add_launch(&mut self, launch: &Launch) -> Result<()> {
        let [start, duration] = launch.span.map_or([Field::Null; 2], |span| self.times(span));
        let fixed = [
            id(launch.row),
            id(launch.process),
            Field::Integer(launch.queue.into()),
            launch.scope.map_or(Field::Null, id),
            start,
            duration,
            Field::Integer(launch.overlapped.into()),
        ];
        let counts = launch.counts.iter().map(|&(metric, n)| (metric, Field::Integer(signed(n))));
        self.launches.append(&self.database, &fixed, counts)
    }

    pub fn add_range(&mut self, range: &Range) -> Result<()> {
        let [start, duration] = self.times(range.span);
        let thread = Field::Integer(range.thread.into());
        let fixed = [id(range.scope), id(range.process), thread, start, duration];
        self.ranges.append(&self.database, &fixed, iter::empty())
    }

    pub fn add_sample(&mut self, sample: &Sample) -> Result<()> {
        let [start, duration] = self.times(sample.span);
        let values = sample.values.iter().map(|&(metric, value)| (metric, Field::Real(value)));
        self.samples.append(&self.database, &[id(sample.device), start, duration], values)
    }

    pub fn add_activity(&mut self, activity: &Activity) -> Result<()> {
        let [start, duration] = self.times(activity.span);
        let [launches, busy] =
            [activity.launches, activity.busy_ns].map(|n| Field::Integer(signed(n)));
        let fixed = [id(activity.device), start, duration, launches, busy];
        self.activity.append(&self.database, &fixed, iter::empty())
    }

    pub fn add_scope(&mut self, id: usize, scope: &Scope) -> Result<()> {
        let mut insert = self.database.prepare_cached("INSERT INTO scopes VALUES (?, ?, ?)")?;
        insert.execute(params![id, scope.parent, scope.name]).map(drop)
    }

    /// Adds the summary, and gives the file its name.
    pub fn commit(mut self, summary: &Summary) -> Result<(), Fault> {
        self.finish_tables(summary).map_err(Fault::unwritable)?;
        self.database.close().map_err(|(_, error)| Fault::unwritable(error))?;
        let destination = self.file.destination().to_owned();
        // The program may have put something there while it ran.
        check_destination(&destination).map_err(|error| error.fault)?;
        self.file.commit().map_err(Fault::unwritable)?;
        super::remove_stale_logs(&destination);
        Ok(())
    }

    fn finish_tables(&mut self, summary: &Summary) -> Result<()> {
        for appender in
            [&mut self.launches, &mut self.ranges, &mut self.samples, &mut self.activity]
        {
            appender.flush(&self.database)?;
        }
        write::summary(&self.database, summary, self.origin_ns.unwrap_or(0))?;
        self.database.execute_batch("COMMIT")
    }

    fn times(&mut self, span: Span) -> [Field; 2] {
        let origin_ns = *self.origin_ns.get_or_insert(signed(span.start_ns).cast_unsigned());
        let start_ns = span.start_ns.wrapping_sub(origin_ns).cast_signed();
        [Field::Integer(start_ns), Field::Integer(signed(span.duration_ns))]
    }
}

fn id(index: usize) -> Field {
    Field::Integer(index as i64)
}

/// No one else knows the file, and a fault discards it, so it needs no journal.
fn begin(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = super::connect(path, flags)?;
    database.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF;
         PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {SCHEMA_VERSION};
         BEGIN; {} COMMIT; BEGIN;",
        include_str!("schema.sql")
    ))?;
    Ok(database)
}
