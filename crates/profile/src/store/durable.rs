//! A draft that outlasts a kill. Each checkpoint is a transaction, and holds its writer's state.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use rusqlite::{Connection, Result, params};

use super::appender::Appender;
use super::check_destination;
use super::draft::{Draft, Place, open, with_schema};
use super::trim::Trimming;
use super::wal::beside;
use crate::{Error, Fault, Replacement};

const JOURNAL: &str = "-journal";

/// What a draft needs to go on: the origin of its times, its launches so far, its columns,
/// and what it may drop.
type Progress = (Option<u64>, u64, Appender, Vec<Appender>, Trimming);

/// What a durable draft held.
pub enum Resumed {
    /// Nothing, or it was not there. This is a new draft.
    Empty(Draft),
    /// This is a copy as of its last checkpoint, with the state that was given then.
    Checkpoint(Draft, Vec<u8>),
    /// It was a whole profile, which the destination now is too.
    Whole,
}

impl Draft {
    /// A draft that is written under its own name, which must be free.
    pub fn create_durable(path: &Path) -> Result<Self, Error> {
        let unwritable = |error: &dyn ToString| Fault::Unwritable(error.to_string()).at(path);
        File::create_new(path).map_err(|error| unwritable(&error))?;
        let database = open(path, "DELETE").and_then(with_schema).map_err(|it| unwritable(&it))?;
        Ok(Self::of(database, Place::Own(path.to_owned())))
    }

    /// Commits all that has been added, together with its writer's `state`.
    pub fn checkpoint(&mut self, state: &[u8]) -> Result<()> {
        self.flush()?;
        self.trimming.checkpoint_bytes = state.len() as u64;
        let progress =
            (self.origin_ns, self.launch_count, &self.launches, &self.appenders, &self.trimming);
        let progress = serde_json::json!(progress).to_string();
        let database = self.database.connection()?;
        database.execute_batch(
            "CREATE TABLE IF NOT EXISTS checkpoint (progress, state); DELETE FROM checkpoint",
        )?;
        database.execute("INSERT INTO checkpoint VALUES (?, ?)", params![progress, state])?;
        database.execute_batch("COMMIT; BEGIN")
    }

    /// Copies a durable draft, to go on writing it as `destination`. It must make no checkpoint
    /// meanwhile.
    pub fn resume(durable: &Path, destination: &Path) -> Result<Resumed, Error> {
        check_destination(destination)?;
        let unwritable = |error: io::Error| Fault::unwritable(error).at(destination);
        let mut original = match File::open(durable) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Self::create(destination).map(Resumed::Empty);
            }
            opened => opened.map_err(|error| Fault::unreadable(error).at(durable))?,
        };
        let mut file = Replacement::begin(destination).map_err(unwritable)?;
        io::copy(&mut original, file.file()).map_err(unwritable)?;
        // A page's old contents reach the journal before the page changes, so the journal is copied
        // last. Opening the copy then undoes all since the checkpoint.
        let journal = beside(file.path(), JOURNAL);
        if let Ok(mut original) = File::open(beside(durable, JOURNAL)) {
            File::create(&journal)
                .and_then(|mut it| io::copy(&mut original, &mut it))
                .map_err(unwritable)?;
        }
        let opened = open(file.path(), "DELETE").and_then(|it| Ok((contents(&it)?, it)));
        let _ = fs::remove_file(journal);
        match opened.map_err(|error| Fault::damaged(error).at(durable))? {
            (Contents::Nothing, _) => Self::create(destination).map(Resumed::Empty),
            (Contents::Whole, database) => {
                drop(database);
                file.commit().map(|()| Resumed::Whole).map_err(unwritable)
            }
            (Contents::Checkpoint(progress, state), database) => {
                let progress: Progress = serde_json::from_str(&progress)
                    .map_err(|error| Fault::damaged(error).at(durable))?;
                let begun = database.execute_batch("PRAGMA journal_mode = OFF; BEGIN");
                begun.map_err(|error| Fault::unwritable(error).at(destination))?;
                let mut draft = Self::of(database, Place::Beside(file));
                (
                    draft.origin_ns,
                    draft.launch_count,
                    draft.launches,
                    draft.appenders,
                    draft.trimming,
                ) = progress;
                Ok(Resumed::Checkpoint(draft, state))
            }
        }
    }
}

enum Contents {
    Nothing,
    Checkpoint(String, Vec<u8>),
    Whole,
}

fn contents(database: &Connection) -> Result<Contents> {
    if database.table_exists(None, "checkpoint")? {
        let checkpoint = |it: &rusqlite::Row| Ok(Contents::Checkpoint(it.get(0)?, it.get(1)?));
        return database.query_row("SELECT * FROM checkpoint", [], checkpoint);
    }
    let is_whole = database.table_exists(None, "run")?
        && database.query_row("SELECT count(*) > 0 FROM run", [], |it| it.get(0))?;
    Ok(if is_whole { Contents::Whole } else { Contents::Nothing })
}
