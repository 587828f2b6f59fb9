//! Spreads independent jobs over the cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use super::Error;

/// Each thread may hold one expanded image, so this bounds memory too.
const MOST_THREADS: usize = 8;
/// Room for the deepest names and notes that the libraries accept, whatever the caller's stack.
const STACK_BYTES: usize = 16 << 20;

/// The results in the items' order, or the error of the first item that has one.
pub fn try_map<T: Sync, R: Send>(
    items: &[T],
    job: impl Fn(&T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            let result = job(item);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut done = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let threads: Result<Vec<_>, _> =
            (0..cores.min(MOST_THREADS).min(items.len())).map(spawn).collect();
        let joined = threads?.into_iter().map(|thread| thread.join());
        Ok::<Vec<_>, Error>(
            joined.flat_map(|done| done.unwrap_or_else(|it| panic::resume_unwind(it))).collect(),
        )
    })?;
    done.sort_unstable_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, result)| result).collect()
}
