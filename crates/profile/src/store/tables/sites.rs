//! The stacks, and each row's launches by stack.

use rusqlite::{Connection, Result, params};

use super::Schema;
use crate::store::draft::Draft;
use crate::store::read::{all, broken, keyword, numbered, optional_place, parsed, place};
use crate::store::signed;
use crate::store::write::inserter;
use crate::{Cell, Frame, Frames, Keyword, Site, Summary};

pub(super) const FRAMES: Schema = Schema {
    name: "frames",
    columns: "
  id INTEGER PRIMARY KEY,
  inlined_into INTEGER REFERENCES frames,
  origin TEXT NOT NULL,         -- user, library, generated, or backward where that pass begins
  function TEXT,
  file TEXT,
  line INTEGER,
  first_line INTEGER,           -- of a Python function
  module TEXT,                  -- the executable or library, for native code
  address INTEGER,
  no_line TEXT                  -- no_debug_information, file_changed or file_unreadable
",
};

pub(super) const STACKS: Schema = Schema {
    name: "stacks",
    columns: "
  id INTEGER PRIMARY KEY,
  caller INTEGER REFERENCES stacks,
  frame INTEGER NOT NULL REFERENCES frames
",
};

pub(super) const SITES: Schema = Schema {
    name: "sites",
    columns: "
  id INTEGER PRIMARY KEY,
  work INTEGER NOT NULL REFERENCES work,
  stack INTEGER NOT NULL REFERENCES stacks,
  calls INTEGER NOT NULL,
  shortest_ns REAL,
  longest_ns REAL
",
};

pub(super) const SITE_MEANS: Schema = Schema {
    name: "site_means",
    columns: "
  site INTEGER NOT NULL REFERENCES sites,
  metric INTEGER NOT NULL REFERENCES metrics,
  mean REAL NOT NULL,
  quality TEXT NOT NULL,
  remark TEXT,
  launches INTEGER NOT NULL,
  deviation REAL,
  uncertainty REAL
",
};

impl Draft {
    /// Adds the stacks and the sites, once.
    pub fn add_sites(&mut self, frames: &Frames, sites: &[Site]) -> Result<()> {
        let database = self.database.connection()?;
        write_frames(database, frames)?;
        write_sites(database, sites)
    }
}

fn write_frames(database: &Connection, frames: &Frames) -> Result<()> {
    let mut insert = inserter(database, FRAMES.name, 10)?;
    for (id, (frame, inlined_into)) in frames.frames.iter().enumerate() {
        insert.execute(params![
            id,
            inlined_into,
            <&str>::from(frame.origin),
            frame.function,
            frame.file,
            frame.line,
            frame.first_line,
            frame.module,
            frame.address.map(signed),
            frame.no_line.map(<&str>::from),
        ])?;
    }
    let mut insert = inserter(database, STACKS.name, 3)?;
    for (id, (caller, frame)) in frames.stacks.iter().enumerate() {
        insert.execute(params![id, caller, frame])?;
    }
    Ok(())
}

fn write_sites(database: &Connection, sites: &[Site]) -> Result<()> {
    let mut insert = inserter(database, SITES.name, 6)?;
    let mut means = inserter(database, SITE_MEANS.name, 8)?;
    for (id, site) in sites.iter().enumerate() {
        let (shortest, longest) = site.time_range_ns.unzip();
        insert.execute(params![id, site.row, site.stack, signed(site.calls), shortest, longest])?;
        for (metric, cell) in &site.cells {
            means.execute(params![
                id,
                metric,
                cell.value.number(),
                cell.value.quality().map(Keyword::keyword),
                cell.remark,
                signed(cell.launches),
                cell.deviation,
                cell.uncertainty,
            ])?;
        }
    }
    Ok(())
}

pub(crate) fn frames(database: &Connection) -> Result<Frames> {
    let mut frames = Frames::default();
    numbered(database, FRAMES.name, |record| {
        let frame = Frame {
            origin: parsed(record, 2)?,
            function: record.get(3)?,
            file: record.get(4)?,
            line: record.get(5)?,
            first_line: record.get(6)?,
            module: record.get(7)?,
            address: record.get(8)?,
            no_line: parsed(record, 9).ok(),
        };
        Ok(frames.add_frame(frame, optional_place(record, 1, frames.frames.len())?))
    })?;
    numbered(database, STACKS.name, |record| {
        let caller = optional_place(record, 1, frames.len())?;
        Ok(frames.add_stack(caller, place(record, 2, frames.frames.len())?))
    })?;
    Ok(frames)
}

pub(crate) fn sites(database: &Connection, summary: &Summary, stacks: usize) -> Result<Vec<Site>> {
    let mut calls_left: Vec<_> = summary.rows.iter().map(|row| row.calls).collect();
    let mut sites = numbered(database, SITES.name, |record| {
        let (row, calls) = (place(record, 1, summary.rows.len())?, record.get(3)?);
        calls_left[row] = (calls_left[row].checked_sub(calls))
            .ok_or_else(|| broken(3, "a row's sites have more calls than it has"))?;
        let time_range_ns = Option::zip(record.get(4)?, record.get(5)?);
        Ok(Site { row, stack: place(record, 2, stacks)?, calls, time_range_ns, cells: Vec::new() })
    })?;
    all(database, "SELECT * FROM site_means", |record| {
        let cell = Cell {
            remark: record.get(4)?,
            deviation: record.get(6)?,
            uncertainty: record.get(7)?,
            is_rough: false,
            ..Cell::measured(record.get(2)?, keyword(record, 3)?, record.get(5)?)
        };
        let (site, metric) =
            (place(record, 0, sites.len())?, place(record, 1, summary.metrics.len())?);
        sites[site].cells.push((metric, cell));
        Ok(())
    })?;
    Ok(sites)
}
