//! An open profile: its summary in memory, and its timeline streamed from the file.

use std::iter;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use crate::store::stream::Table;
use crate::store::{self, read};
use crate::{Activity, Error, Fault, Launch, Range, Sample, Scope, Summary};

/// A profile, open for reading.
#[derive(Debug)]
pub struct Profile {
    database: Connection,
    path: PathBuf,
    summary: Summary,
    origin_ns: u64,
    /// Holds the file that was made from a spool. Last, so that the file is closed first.
    _scratch: Option<TempDir>,
}

impl Profile {
    /// Opens a profile, or a spool folder by way of a temporary profile.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if !path.is_dir() {
            return Self::open_file(path).map_err(|fault| fault.at(path));
        }
        let scratch =
            TempDir::new().map_err(|it| Fault::unwritable(it).at(&std::env::temp_dir()))?;
        let profile = crate::build(path, &scratch.path().join("profile"))?;
        Ok(Self { path: path.to_owned(), _scratch: Some(scratch), ..profile })
    }

    fn open_file(path: &Path) -> Result<Self, Fault> {
        store::identify(path)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let database = store::connect(path, flags).map_err(Fault::unreadable)?;
        let (summary, origin_ns) = read::summary(&database).map_err(damaged)?;
        Ok(Self { database, path: path.to_owned(), summary, origin_ns, _scratch: None })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The run, its devices, metrics, rows, instructions and notices.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The NVTX ranges and debug labels that launches and ranges refer to.
    pub fn scopes(&self) -> Result<Vec<Scope>, Error> {
        read::scopes(&self.database).map_err(|error| damaged(error).at(&self.path))
    }

    /// Every execution, regions too. A profile in light mode has none.
    pub fn launches(&self) -> impl Iterator<Item = Result<Launch, Error>> {
        self.stream("launches", Table::launch)
    }

    /// When the devices had work, in far fewer records than the launches.
    pub fn activity(&self) -> impl Iterator<Item = Result<Activity, Error>> {
        self.stream("activity", Table::activity)
    }

    /// Every visit of a host thread to a scope.
    pub fn ranges(&self) -> impl Iterator<Item = Result<Range, Error>> {
        self.stream("ranges", Table::range)
    }

    /// Every point on the devices' counter tracks.
    pub fn samples(&self) -> impl Iterator<Item = Result<Sample, Error>> {
        self.stream("samples", Table::sample)
    }

    /// A table's records. It ends after the first error.
    fn stream<'a, T: 'a>(
        &'a self,
        name: &'static str,
        decode: fn(&Table<'a>, &rusqlite::Row) -> rusqlite::Result<T>,
    ) -> impl Iterator<Item = Result<T, Error>> + 'a {
        let mut table = Some(Table::open(&self.database, &self.summary, self.origin_ns, name));
        let mut page = Vec::new().into_iter();
        iter::from_fn(move || {
            if page.len() == 0 {
                match table.take()?.and_then(|mut table| Ok((table.page(decode)?, table))) {
                    Ok((records, rest)) => (page, table) = (records.into_iter(), Some(Ok(rest))),
                    Err(error) => return Some(Err(damaged(error).at(&self.path))),
                }
            }
            page.next().map(Ok)
        })
    }
}

fn damaged(error: rusqlite::Error) -> Fault {
    match error {
        rusqlite::Error::FromSqlConversionFailure(_, _, why) => Fault::damaged(why),
        other => Fault::damaged(other),
    }
}
