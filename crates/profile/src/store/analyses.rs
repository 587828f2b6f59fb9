//! A long run's steps and idle time, kept in its file so that no report reads every launch again.

use std::error::Error;
use std::hash::BuildHasher;

use rusqlite::{OpenFlags, params};
use rustc_hash::FxBuildHasher;

use crate::idle::Idle;
use crate::steps::Steps;
use crate::{Part, Profile};

/// Fewer launches are read in a moment.
const LEAST_LAUNCHES: u64 = 100_000;

impl Profile {
    /// Finds a long run's steps and idle time, and adds them to its file. If that fails, as on a
    /// full disk, each reader finds them itself.
    pub fn keep_analyses(&self) {
        if self.part == Part::Whole
            && self.all_calls() >= LEAST_LAUNCHES
            && self.idle.get().is_none()
        {
            let _ = self.write_analyses();
        }
    }

    fn write_analyses(&self) -> Result<(), Box<dyn Error>> {
        // Idle time comes first, since it finds the steps beside its own work.
        let (idle, steps) = (self.idle()?, self.steps()?);
        let text = serde_json::to_string(&(steps, idle))?;
        let database = super::connect(self.path(), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        database.execute_batch(
            "BEGIN; DROP TABLE IF EXISTS analyses; CREATE TABLE analyses (stamp, json)",
        )?;
        database.execute("INSERT INTO analyses VALUES (?, ?)", params![self.stamp(&text), text])?;
        Ok(database.execute_batch("COMMIT")?)
    }

    /// Takes what was kept, if this release found it in this very run.
    pub(crate) fn recall_analyses(&self) -> Option<()> {
        let kept =
            self.database.query_row("SELECT stamp, json FROM analyses", [], |it| it.try_into());
        let (_, text) = kept.ok().filter(|it: &(i64, String)| it.0 == self.stamp(&it.1))?;
        let (steps, idle): (Option<Steps>, Option<Idle>) = serde_json::from_str(&text).ok()?;
        self.steps.set(steps).ok().and(self.idle.set(idle).ok())
    }

    /// They hold places in the summary's lists, so a change to those or to the text must show.
    fn stamp(&self, text: &str) -> i64 {
        let summary = self.summary();
        let lengths = [
            summary.rows.len(),
            summary.processes.len(),
            summary.devices.len(),
            self.frames().len(),
        ];
        let run = (summary.run.start_ns, self.all_calls(), lengths);
        FxBuildHasher.hash_one((env!("CARGO_PKG_VERSION"), run, text)).cast_signed()
    }

    pub(crate) fn all_calls(&self) -> u64 {
        self.summary().rows.iter().fold(0, |sum, row| row.calls.saturating_add(sum))
    }
}
