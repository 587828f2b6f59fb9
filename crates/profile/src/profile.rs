//! An open profile: its summary in memory, and its timeline streamed from the file.

use std::cell::OnceCell;
use std::iter;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use crate::store::scan::{Pages, Record};
use crate::store::stream::{Stream, Table};
use crate::store::{self, read};
use crate::{Activity, Error, Fault, Frames, Range, Sample, Scope, Site, Summary};

/// A profile, open for reading.
#[derive(Debug)]
pub struct Profile {
    pub(crate) database: Connection,
    pages: Pages,
    pub(crate) part: crate::Part,
    pub(crate) steps: OnceCell<Option<crate::steps::Steps>>,
    pub(crate) idle: OnceCell<Option<crate::idle::Idle>>,
    path: PathBuf,
    summary: Summary,
    frames: Frames,
    sites: Vec<Site>,
    origin_ns: u64,
    /// Holds the file that was made from a spool. Last, so that the file is closed first.
    _scratch: Option<TempDir>,
}

impl Profile {
    /// Opens a profile.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let profile = Self::open_file(path).map_err(|fault| fault.at(path))?;
        profile.recall_analyses();
        Ok(profile)
    }

    /// This profile, which lies in `scratch`, under the name of the spool that it was made from.
    pub fn standing_for(self, spool: &Path, scratch: TempDir) -> Self {
        Self { path: spool.to_owned(), _scratch: Some(scratch), ..self }
    }

    fn open_file(path: &Path) -> Result<Self, Fault> {
        store::identify(path)?;
        if let Some((copy, scratch)) = store::copy_with_log(path).map_err(Fault::unreadable)? {
            return Ok(Self::open_file(&copy)?.standing_for(path, scratch));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let database = store::connect(path, flags).map_err(Fault::unreadable)?;
        let (summary, origin_ns) = read::summary(&database).map_err(damaged)?;
        let pages = Pages::open(path).map_err(Fault::damaged)?;
        let frames = store::sites::frames(&database).map_err(damaged)?;
        let sites = store::sites::sites(&database, &summary, frames.len()).map_err(damaged)?;
        Ok(Self {
            part: crate::Part::Whole,
            steps: OnceCell::new(),
            idle: OnceCell::new(),
            database,
            pages,
            path: path.to_owned(),
            summary,
            frames,
            sites,
            origin_ns,
            _scratch: None,
        })
    }

    /// The same file, for another thread.
    pub(crate) fn opened_again(&self) -> Result<Self, Error> {
        let again = Self::open(
            self.database.path().filter(|it| !it.is_empty()).map_or(&self.path, Path::new),
        )?;
        match again.summary.run == self.summary.run && again.frames.len() == self.frames.len() {
            true => Ok(again),
            false => Err(Fault::damaged("it was replaced while it was read").at(&self.path)),
        }
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The run, its devices, metrics, rows, instructions and notices.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The stacks that launches, calls and sites refer to.
    pub fn frames(&self) -> &Frames {
        &self.frames
    }

    /// Each row's launches by their stack. Those that have no stack are in none.
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    /// The NVTX ranges and debug labels that launches and ranges refer to.
    pub fn scopes(&self) -> Result<Vec<Scope>, Error> {
        read::scopes(&self.database).map_err(|error| self.damaged(error))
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
    pub(crate) fn stream<'a, T: 'a>(
        &'a self,
        name: &'static str,
        decode: impl Fn(&Table<'a>, &Record) -> rusqlite::Result<T> + 'a,
    ) -> impl Iterator<Item = Result<T, Error>> + 'a {
        let mut stream = self.open_stream(name).map_err(Some);
        iter::from_fn(move || {
            let read = match &mut stream {
                Ok(stream) => stream.next_record().transpose()?,
                Err(fault) => return fault.take().map(Err),
            };
            let decoded = read.and_then(|(table, record)| decode(table, &record));
            if decoded.is_err() {
                stream = Err(None);
            }
            Some(decoded.map_err(|error| self.damaged(error)))
        })
    }

    pub(crate) fn open_stream(&self, name: &str) -> Result<Stream<'_>, Error> {
        Stream::open((&self.database, &self.pages), &self.summary, self.origin_ns, name)
            .map_err(|error| self.damaged(error))
    }

    #[cold]
    pub(crate) fn damaged(&self, error: rusqlite::Error) -> Error {
        damaged(error).at(&self.path)
    }
}

pub(crate) fn damaged(error: rusqlite::Error) -> Fault {
    match error {
        rusqlite::Error::FromSqlConversionFailure(_, _, why) => Fault::damaged(why),
        other => Fault::damaged(other),
    }
}
