//! What the guest needs from the operating system.

use std::cell::Cell;
use std::os::unix::fs::MetadataExt;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs, io, thread};

use gputally_spool::{block_signals, leave_descriptors};

use super::PerProcess;

static FORKS: AtomicU32 = AtomicU32::new(0);
static OUR_THREADS: PerProcess<AtomicU32> = PerProcess::new();

/// Changes in the child of a `fork`, where our threads are gone and our locks may be held.
pub fn generation() -> u32 {
    FORKS.load(Ordering::Relaxed)
}

/// Starts counting forks.
pub fn watch_forks() {
    extern "C" fn forked() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    static ONCE: Once = Once::new();
    // SAFETY: the handler only touches an atomic, and this library is never unmapped.
    ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forked)) });
}

/// The system's id of the calling thread.
#[inline]
pub fn thread_id() -> u32 {
    thread_local! {
        /// With the generation that it was asked in.
        static KNOWN: Cell<Option<(u32, u32)>> = const { Cell::new(None) };
    }
    if let Some((_, id)) = KNOWN.get().filter(|&(asked_in, _)| asked_in == generation()) {
        return id;
    }
    // SAFETY: it takes no argument, and cannot fail.
    let id = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
    KNOWN.set(Some((generation(), id)));
    id
}

/// Calls `hook` at `exit`, before the hooks of drivers that were loaded earlier.
pub fn at_exit(hook: extern "C" fn()) {
    // SAFETY: this library is never unmapped.
    unsafe { libc::atexit(hook) };
}

/// Starts a thread that takes none of the program's signals, and calls `step` for ever.
///
/// A process whose `main` ends by `pthread_exit` exits with its last thread. Once only ours
/// are left, one of them exits the process as the program's last thread would have.
pub fn repeat(mut step: impl FnMut() + Send + 'static) -> io::Result<()> {
    /// The program's exit handlers may run on it.
    const STACK_BYTES: usize = 8 << 20;
    let restore_signals = block_signals();
    let work = move || {
        let ours = OUR_THREADS.get();
        ours.fetch_add(1, Ordering::Relaxed);
        // The one that exits sets the count to 0, which keeps the others from doing so too.
        while !(are_last(ours.load(Ordering::Relaxed)) && ours.swap(0, Ordering::Relaxed) > 0) {
            step();
        }
        restore_signals();
        // SAFETY: no thread of the program is left.
        unsafe { libc::exit(0) }
    };
    let spawned =
        thread::Builder::new().name("gputally".into()).stack_size(STACK_BYTES).spawn(work);
    restore_signals();
    spawned.map(drop::<thread::JoinHandle<()>>)
}

/// Runs `work` on a thread that takes no signal, and whose table of descriptors is its own and
/// begins empty. Where the system gives no such thread, `work` does not run.
pub fn spawn_without_descriptors(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let restore_signals = block_signals();
    let spawned = thread::Builder::new().name("gputally-stacks".into()).spawn(|| {
        // SAFETY: the probe holds no descriptor that `work` could have brought along.
        if unsafe { leave_descriptors() }.is_some() {
            OUR_THREADS.get().fetch_add(1, Ordering::Relaxed);
            _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            OUR_THREADS.get().fetch_sub(1, Ordering::Relaxed);
        }
    });
    restore_signals();
    spawned.map(drop)
}

/// Whether so many threads are all that run. It opens nothing, since descriptors are the
/// program's. A main thread that has ended is still listed, and has no working folder.
fn are_last(threads: u32) -> bool {
    const LINKS_WITH_MAIN_ALONE: u64 = 3;
    let links = LINKS_WITH_MAIN_ALONE + u64::from(threads);
    fs::read_link("/proc/self/cwd").is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        && fs::metadata("/proc/self/task").is_ok_and(|it| it.nlink() == links)
}
