//! Bounds a draft's size by dropping the oldest records of its timeline. SQLite uses their pages again.

use std::collections::VecDeque;

use rusqlite::Result;
use serde::{Deserialize, Serialize};

use super::draft::Draft;

/// The tables that grow in step with the run.
const TABLES: [&str; 7] = ["launches", "replays", "calls", "ranges", "marks", "memory", "samples"];
/// So much is dropped at a time, at most.
const LARGEST_STEP_BYTES: u64 = 32 << 20;
/// A value takes less than this in the file.
const FIELD_BYTES: u64 = 16;

/// A time, and the last `rowid` that each table had then.
type Milestone = (u64, [i64; TABLES.len()]);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Trimming {
    milestones: VecDeque<Milestone>,
    /// The size at the last milestone, less what has been dropped since.
    marked_bytes: u64,
    /// What a checkpoint takes up, which the profile will not.
    pub checkpoint_bytes: u64,
    dropped: Option<Milestone>,
}

impl Draft {
    /// Keeps the file to about this size. `now_ns` is the time that its timeline has reached.
    pub fn bound(&mut self, most_bytes: u64, now_ns: u64) -> Result<()> {
        let step_bytes = (most_bytes / 16).min(LARGEST_STEP_BYTES);
        // Asking for the size makes a hurried draft wait for its thread.
        if self.database.is_hurried && self.database.sent_fields * FIELD_BYTES < step_bytes {
            return Ok(());
        }
        let mut bytes = self.used_bytes()?;
        if bytes >= self.trimming.marked_bytes + step_bytes {
            self.flush()?;
            let mut rowids = [0; TABLES.len()];
            for (rowid, table) in rowids.iter_mut().zip(TABLES) {
                let sql = format!("SELECT coalesce(max(rowid), 0) FROM {table}");
                *rowid = self.database.connection()?.query_row(&sql, [], |record| record.get(0))?;
            }
            self.trimming.milestones.push_back((now_ns, rowids));
            self.trimming.marked_bytes = bytes;
        }
        while bytes > most_bytes
            && let Some(milestone) = self.trimming.milestones.pop_front()
        {
            // A table that was emptied would count its ids from 1 again.
            self.drop_before(milestone, 0)?;
            let freed = std::mem::replace(&mut bytes, self.used_bytes()?).saturating_sub(bytes);
            self.trimming.marked_bytes = self.trimming.marked_bytes.saturating_sub(freed);
            self.trimming.dropped = Some(milestone);
        }
        Ok(())
    }

    /// The time before which its timeline has been dropped, if any has.
    pub fn trimmed_before_ns(&self) -> Option<u64> {
        self.trimming.dropped.map(|(ns, _)| ns)
    }

    pub(super) fn finish_trimming(&mut self) -> Result<()> {
        self.trimming.dropped.map_or(Ok(()), |milestone| self.drop_before(milestone, 1))
    }

    fn drop_before(&mut self, (_, rowids): Milestone, further: i64) -> Result<()> {
        TABLES.iter().zip(rowids).try_for_each(|(table, rowid)| {
            self.database
                .connection()?
                .execute(&format!("DELETE FROM {table} WHERE rowid < ?"), [rowid + further])
                .map(drop)
        })
    }

    fn used_bytes(&mut self) -> Result<u64> {
        let database = self.database.connection()?;
        let pragma = |name| database.pragma_query_value(None, name, |it| it.get::<_, u64>(0));
        let pages = pragma("page_count")?.saturating_sub(pragma("freelist_count")?);
        Ok((pages * pragma("page_size")?).saturating_sub(self.trimming.checkpoint_bytes))
    }
}
