//! What the guest needs from the operating system.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{io, ptr, thread};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Changes in the child of a `fork`, where our threads are gone and our locks may be held.
pub fn generation() -> u32 {
    FORKS.load(Ordering::Relaxed)
}

/// Starts counting forks.
pub fn watch_forks() {
    extern "C" fn forked() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: the handler only touches an atomic, and this library is never unmapped.
    unsafe { libc::pthread_atfork(None, None, Some(forked)) };
}

/// Calls `hook` at `exit`, before the hooks of drivers that were loaded earlier.
pub fn at_exit(hook: extern "C" fn()) {
    // SAFETY: this library is never unmapped.
    unsafe { libc::atexit(hook) };
}

/// Starts a thread that takes none of the program's signals.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `all`, and the mask call initialises `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let spawned = thread::Builder::new().name("gputally".into()).spawn(work);
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    spawned.map(drop)
}
