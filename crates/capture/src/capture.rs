//! A thread that follows a run.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use gputally_profile::Error;
use gputally_spool::now_ns;

use crate::Follower;
use crate::sampling::Observer;

/// Observers aim by the news, so it must be fresh. Without them nothing is in a hurry.
const PAUSE_WITH_OBSERVERS: Duration = Duration::from_millis(8);
const PAUSE: Duration = Duration::from_millis(50);

type Errand = Box<dyn FnOnce(&mut Follower) + Send>;

/// Follows a spool on a thread of its own, from before the program starts.
pub struct Capture {
    errands: Sender<Errand>,
    thread: JoinHandle<Follower>,
}

impl Capture {
    /// Fails if the spool cannot be written.
    pub fn start(spool: &Path, observers: Vec<Box<dyn Observer>>) -> Result<Self, Error> {
        let pause = if observers.is_empty() { PAUSE } else { PAUSE_WITH_OBSERVERS };
        let mut follower = Follower::new(spool, observers)?;
        let (errands, asked) = mpsc::channel::<Errand>();
        let thread = thread::spawn(move || {
            loop {
                match asked.recv_timeout(pause) {
                    Ok(errand) => errand(&mut follower),
                    Err(RecvTimeoutError::Timeout) => follower.catch_up(now_ns()),
                    Err(RecvTimeoutError::Disconnected) => return follower,
                }
            }
        });
        Ok(Self { errands, thread })
    }

    /// Has the follower do something, and waits for that. `None` if its thread has failed.
    pub fn ask<T: Send + 'static>(
        &self,
        errand: impl FnOnce(&mut Follower) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = mpsc::channel();
        self.errands.send(Box::new(move |follower| _ = answer.send(errand(follower)))).ok()?;
        answered.recv().ok()
    }

    /// Stops following, and returns the follower, unless its thread has failed.
    pub fn stop(self) -> Option<Follower> {
        drop(self.errands);
        self.thread.join().ok()
    }
}
