//! The ends of frames and of submissions.

use rusqlite::Result;

use super::Schema;
use crate::store::database::Field;
use crate::store::draft::{Draft, id, number, word};
use crate::store::read::{keyword, place};
use crate::{Error, Keyword, Mark, Profile};

pub(super) const SCHEMA: Schema = Schema {
    name: "marks",
    columns: "
  kind TEXT NOT NULL,           -- frame, submission, or setup (of the sampler)
  process INTEGER NOT NULL REFERENCES processes,
  start_ns INTEGER NOT NULL,
  duration_ns INTEGER           -- until the GPU was done, if the launches' own times do not tell
",
};

impl Draft {
    /// Adds the end of a frame or of a submission.
    pub fn add_mark(&mut self, mark: &Mark) -> Result<()> {
        let lag = mark.done_ns.map_or(Field::Null, |ns| number(ns.saturating_sub(mark.at_ns)));
        let fields = [word(mark.kind.keyword()), id(mark.process), self.time(mark.at_ns), lag];
        self.append(SCHEMA.name, &fields)
    }
}

impl Profile {
    /// The ends of frames and of submissions, in order within each process.
    pub fn marks(&self) -> impl Iterator<Item = Result<Mark, Error>> {
        self.stream(SCHEMA.name, |table, record| {
            let at_ns = table.time(record.get(3)?);
            Ok(Mark {
                kind: keyword(record, 1)?,
                process: place(record, 2, table.summary.processes.len())?,
                at_ns,
                done_ns: record.get::<Option<u64>>(4)?.map(|ns| at_ns.saturating_add(ns)),
            })
        })
    }
}
