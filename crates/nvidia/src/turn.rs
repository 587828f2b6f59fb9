//! A GPU has one set of counters, so gputally's processes on one machine take turns with it.

use std::fs::File;
use std::time::{Duration, Instant};

use crate::platform;

/// One user's place in the queue for one GPU. It gives up its turn when dropped, or killed.
pub struct Turn {
    /// `None` where no lock can be made; then only the driver keeps users apart.
    files: Option<Files>,
    held: bool,
}

struct Files {
    /// Locked by whoever has the turn.
    holder: File,
    /// Shared by all who wait for it.
    waiters: File,
}

impl Turn {
    /// For the GPU with this UUID.
    pub fn new(uuid: [u8; 16]) -> Self {
        let id = u128::from_be_bytes(uuid);
        let open = |role| platform::shared_lock_file(&format!("gputally-{id:032x}.{role}")).ok();
        let files = open("holder").zip(open("waiters"));
        Self { files: files.map(|(holder, waiters)| Files { holder, waiters }), held: false }
    }

    /// Takes the turn if it is free, and otherwise lets its holder see that someone waits.
    pub fn try_take(&mut self) -> bool {
        if !self.held {
            self.held = self.files.as_ref().is_none_or(|files| {
                let taken = files.holder.try_lock().is_ok();
                let _ = if taken {
                    files.waiters.unlock().is_ok()
                } else {
                    files.waiters.try_lock_shared().is_ok()
                };
                taken
            });
        }
        self.held
    }

    /// Takes the turn only if nobody has it or waits for it.
    pub fn take_if_unwanted(&mut self) -> bool {
        if !self.held {
            self.leave();
            self.held = self.files.as_ref().is_none_or(|files| files.holder.try_lock().is_ok());
            if self.is_wanted() {
                self.leave();
            }
        }
        self.held
    }

    /// Waits for the turn, and says whether it came in time.
    pub fn wait(&mut self, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        while !self.try_take() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.held
    }

    /// Whether it is our turn.
    pub fn is_held(&self) -> bool {
        self.held
    }

    /// Whether another waits for the turn that we hold.
    pub fn is_wanted(&self) -> bool {
        let waits =
            |files: &Files| files.waiters.try_lock().map(|()| files.waiters.unlock()).is_err();
        self.held && self.files.as_ref().is_some_and(waits)
    }

    /// Gives up the turn, or stops waiting for it.
    pub fn leave(&mut self) {
        self.held = false;
        if let Some(files) = &self.files {
            let _ = (files.holder.unlock(), files.waiters.unlock());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_holder_sees_a_waiter_who_then_gets_the_turn() {
        let uuid = *b"a test, not a gp";
        let (mut first, mut second) = (Turn::new(uuid), Turn::new(uuid));
        assert!(first.try_take() && !first.is_wanted());
        assert!(!second.try_take() && first.is_wanted());
        first.leave();
        assert!(second.try_take() && !second.is_wanted());
        assert!(!first.try_take());
    }
}
