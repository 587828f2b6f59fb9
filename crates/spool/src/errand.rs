//! Work on files inside a profiled program, apart from the program's descriptors.
//!
//! A program may close every descriptor at any moment, and open files of its own under the same
//! numbers. So each file is opened, mapped and closed on a short-lived thread with its own table.

use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::threads;

/// Does some work on files apart from the program's descriptors, and waits for it.
///
/// `work` must not panic, nor use a thread-local value.
pub fn apart<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    const PATIENCE: Duration = Duration::from_secs(30);
    Errand::start(work).wait(PATIENCE).unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()))
}

/// Work that is under way, or its result.
#[derive(Debug)]
pub(crate) struct Errand<T>(Arc<(Mutex<Option<io::Result<T>>>, Condvar)>);

impl<T: Send + 'static> Errand<T> {
    pub fn start(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Self {
        let errand = Self(Arc::default());
        let theirs = Self(Arc::clone(&errand.0));
        if let Err(error) = threads::spawn_apart(Box::new(move || theirs.finish(work()))) {
            errand.finish(Err(error));
        }
        errand
    }

    /// Work that was done on the spot.
    pub fn done(result: io::Result<T>) -> Self {
        Self(Arc::new((Mutex::new(Some(result)), Condvar::new())))
    }

    /// Takes the result; `None` if there is none in time.
    pub fn wait(&self, patience: Duration) -> Option<io::Result<T>> {
        let (result, finished) = &*self.0;
        let result = result.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = finished.wait_timeout_while(result, patience, |result| result.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.take()
    }

    fn finish(&self, outcome: io::Result<T>) {
        let (result, finished) = &*self.0;
        *result.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
        finished.notify_all();
    }
}
