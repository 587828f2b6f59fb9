//! The devices' memory in use, over time.

use rusqlite::Result;

use super::Schema;
use crate::store::draft::{Draft, id, number};
use crate::store::read::place;
use crate::{Error, MemoryInUse, Profile};

pub(super) const SCHEMA: Schema = Schema {
    name: "memory",
    columns: "
  device INTEGER NOT NULL REFERENCES devices,
  process INTEGER NOT NULL REFERENCES processes,
  start_ns INTEGER NOT NULL,
  bytes INTEGER NOT NULL        -- what the process holds from then on
",
};

impl Draft {
    /// Adds a change of the memory in use.
    pub fn add_memory(&mut self, it: &MemoryInUse) -> Result<()> {
        let fields = [id(it.device), id(it.process), self.time(it.at_ns), number(it.bytes)];
        self.append(SCHEMA.name, &fields)
    }
}

impl Profile {
    /// Each change of the memory that a process holds on a device.
    pub fn memory(&self) -> impl Iterator<Item = Result<MemoryInUse, Error>> {
        self.stream(SCHEMA.name, |table, record| {
            Ok(MemoryInUse {
                device: place(record, 1, table.summary.devices.len())?,
                process: place(record, 2, table.summary.processes.len())?,
                at_ns: table.time(record.get(3)?),
                bytes: record.get(4)?,
            })
        })
    }
}
