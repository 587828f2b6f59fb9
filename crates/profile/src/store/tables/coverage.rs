//! What the profile lacks.

use rusqlite::{Connection, Result, params};

use super::Schema;
use crate::store::read::{all, optional_place, parsed};
use crate::store::signed;
use crate::store::write::inserter;
use crate::{Coverage, Lack};

pub(super) const SCHEMA: Schema = Schema {
    name: "lacks",
    columns: "
  cause TEXT NOT NULL,
  process INTEGER REFERENCES processes,
  from_ns INTEGER,              -- since the epoch
  to_ns INTEGER,
  missing INTEGER
",
};

pub(in crate::store) fn write(database: &Connection, coverage: &Coverage) -> Result<()> {
    let mut insert = inserter(database, SCHEMA.name, 5)?;
    for lack in &coverage.lacks {
        let [from, to, missing] = [lack.from_ns, lack.to_ns, lack.missing].map(|n| n.map(signed));
        insert.execute(params![<&str>::from(lack.cause), lack.process, from, to, missing])?;
    }
    Ok(())
}

pub(in crate::store) fn read(database: &Connection, processes: usize) -> Result<Coverage> {
    let lacks = all(database, "SELECT * FROM lacks", |record| {
        Ok(Lack {
            cause: parsed(record, 0)?,
            process: optional_place(record, 1, processes)?,
            from_ns: record.get(2)?,
            to_ns: record.get(3)?,
            missing: record.get(4)?,
        })
    })?;
    Ok(Coverage { lacks })
}
