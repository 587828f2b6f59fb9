//! A thread that follows a run.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use gputally_profile::Error;
use gputally_spool::{Settings, now_ns};

use crate::Follower;
use crate::sampling::Observer;

/// Observers aim by the news, so it must be fresh. Without them nothing is in a hurry.
const PAUSE_WITH_OBSERVERS: Duration = Duration::from_millis(8);
const PAUSE: Duration = Duration::from_millis(50);

/// `None` stops the thread.
type Errand = Option<Box<dyn FnOnce(&mut Follower) + Send>>;

/// Follows a spool on a thread of its own, from before the program starts.
pub struct Capture {
    remote: Remote,
    thread: JoinHandle<Follower>,
}

/// Reaches a [`Capture`]'s follower from any thread.
#[derive(Clone)]
pub struct Remote(Sender<Errand>);

impl Capture {
    /// Fails if the spool cannot be written.
    pub fn start(
        spool: &Path,
        settings: &Settings,
        observers: Vec<Box<dyn Observer>>,
    ) -> Result<Self, Error> {
        let pause = if observers.is_empty() { PAUSE } else { PAUSE_WITH_OBSERVERS };
        let mut follower = Follower::new(spool, settings, observers)?;
        let (errands, asked) = mpsc::channel::<Errand>();
        let thread = thread::spawn(move || {
            loop {
                let left_ns = follower.next_deadline_ns().map(|ns| ns.saturating_sub(now_ns()));
                match asked.recv_timeout(left_ns.map_or(pause, Duration::from_nanos).min(pause)) {
                    Ok(Some(errand)) => errand(&mut follower),
                    Err(RecvTimeoutError::Timeout) => {}
                    Ok(None) | Err(RecvTimeoutError::Disconnected) => return follower,
                }
                follower.catch_up(now_ns());
            }
        });
        Ok(Self { remote: Remote(errands), thread })
    }

    /// The way to its follower.
    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    /// Stops following, and returns the follower, unless its thread has failed.
    pub fn stop(self) -> Option<Follower> {
        let _ = self.remote.0.send(None);
        self.thread.join().ok()
    }
}

impl Remote {
    /// Has the follower do something, and waits for that. `None` if its thread has ended.
    pub fn ask<T: Send + 'static>(
        &self,
        errand: impl FnOnce(&mut Follower) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = mpsc::channel();
        self.0.send(Some(Box::new(move |follower| _ = answer.send(errand(follower))))).ok()?;
        answered.recv().ok()
    }
}
