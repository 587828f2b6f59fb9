//! A forked child inherits our locks. If another thread may have held one, it takes no new stacks.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

static LOCKING: AtomicUsize = AtomicUsize::new(0);
static SPOILT: AtomicBool = AtomicBool::new(false);

/// Runs work that takes locks.
pub fn unless_forked<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    static WATCH: Once = Once::new();
    extern "C" fn in_child() {
        SPOILT.fetch_or(LOCKING.load(SeqCst) > 0, SeqCst);
    }
    if SPOILT.load(SeqCst) {
        return None;
    }
    // SAFETY: the handler only touches atomics, and this library is never unmapped.
    WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    LOCKING.fetch_add(1, SeqCst);
    let result = work();
    LOCKING.fetch_sub(1, SeqCst);
    result
}
