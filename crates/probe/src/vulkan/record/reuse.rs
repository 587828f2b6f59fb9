//! Whether a command buffer needs queries although nothing is being timed as it is recorded.
//!
//! Queries cannot be added later. So a buffer that may be run again and again gets them, unless
//! the program has shown that it runs such buffers only once.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Recording, Usage};

const ENOUGH_SINGLE_USES: u32 = 64;

/// The buffers in a row that could have run again, and that have not.
#[derive(Default)]
pub struct Reuse(AtomicU32);

impl Reuse {
    pub fn is_likely(&self, usage: &Usage) -> bool {
        !usage.one_time && (usage.simultaneous || self.0.load(Relaxed) < ENOUGH_SINGLE_USES)
    }

    /// Notes an execution of a buffer and its secondaries. Returns whether any of them holds
    /// queries that have never run.
    pub fn note_execution(&self, recording: &Recording) -> bool {
        let earlier = recording.executions.fetch_add(1, Relaxed);
        match earlier {
            _ if recording.one_time || recording.calls == 0 => {}
            0 if self.0.load(Relaxed) < ENOUGH_SINGLE_USES => _ = self.0.fetch_add(1, Relaxed),
            1 => self.0.store(0, Relaxed),
            _ => {}
        }
        let is_new = earlier == 0 && recording.lease.words() > 0;
        recording.secondaries.iter().fold(is_new, |any, one| self.note_execution(one) | any)
    }
}
