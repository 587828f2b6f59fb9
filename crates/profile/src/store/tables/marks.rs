//! The ends of frames and of submissions.

use rusqlite::Result;

use super::Schema;
use crate::store::draft::{Draft, id, word};
use crate::store::read::{keyword, place};
use crate::{Error, Keyword, Mark, Profile};

pub(super) const SCHEMA: Schema = Schema {
    name: "marks",
    columns: "
  kind TEXT NOT NULL,           -- frame or submission
  process INTEGER NOT NULL REFERENCES processes,
  start_ns INTEGER NOT NULL
",
};

impl Draft {
    /// Adds the end of a frame or of a submission.
    pub fn add_mark(&mut self, mark: &Mark) -> Result<()> {
        let fields = [word(mark.kind.keyword()), id(mark.process), self.time(mark.at_ns)];
        self.append(SCHEMA.name, &fields)
    }
}

impl Profile {
    /// The ends of frames and of submissions, in order within each process.
    pub fn marks(&self) -> impl Iterator<Item = Result<Mark, Error>> {
        self.stream(SCHEMA.name, |table, record| {
            Ok(Mark {
                kind: keyword(record, 1)?,
                process: place(record, 2, table.summary.processes.len())?,
                at_ns: table.time(record.get(3)?),
            })
        })
    }
}
