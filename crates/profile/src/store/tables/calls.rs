//! The host's calls into the GPU's APIs.

use rusqlite::Result;

use super::Schema;
use crate::store::draft::{Draft, id, number, optional_id, word};
use crate::store::read::{optional_place, parsed, place};
use crate::{Error, HostCall, Profile};

pub(super) const SCHEMA: Schema = Schema {
    name: "calls",
    columns: "
  kind TEXT NOT NULL,           -- launch, wait, pageable_copy, load, allocate, display or sample
  process INTEGER NOT NULL REFERENCES processes,
  thread INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  duration_ns INTEGER NOT NULL,
  stack INTEGER,
  scope INTEGER REFERENCES scopes,
  added_ns INTEGER NOT NULL     -- the part of duration_ns that measuring added
",
};

impl Draft {
    /// Adds a call of the host.
    pub fn add_call(&mut self, call: &HostCall) -> Result<()> {
        let [start, duration] = self.times(call.span);
        let fields = [
            word(call.kind.into()),
            id(call.process),
            number(call.thread),
            start,
            duration,
            optional_id(call.stack),
            optional_id(call.scope),
            number(call.added_ns),
        ];
        self.append(SCHEMA.name, &fields)
    }
}

impl Profile {
    /// The host's calls, roughly in order. One that issued a single launch is part of that launch.
    pub fn calls(&self) -> impl Iterator<Item = Result<HostCall, Error>> {
        self.stream(SCHEMA.name, |table, record| {
            Ok(HostCall {
                kind: parsed(record, 1)?,
                process: place(record, 2, table.summary.processes.len())?,
                thread: record.get(3)?,
                span: table.span(record.get(4)?, record.get(5)?),
                stack: optional_place(record, 6, table.stacks)?,
                scope: optional_place(record, 7, table.scopes)?,
                added_ns: record.get(8)?,
            })
        })
    }
}
