//! Keeps our threads in a profiled program away from its signals and its descriptors.

use std::ffi::{c_uint, c_void};
use std::mem::MaybeUninit;
use std::{fs, io, ptr};

type Work = Box<dyn FnOnce() + Send>;

/// Runs `work` on a thread that takes no signal and, if the system allows, has a table of
/// descriptors to itself.
///
/// It is no thread of Rust's, since those take the dynamic loader's lock as they start, and the
/// caller may hold that and wait. So `work` must use no thread-local value, and must not panic.
pub(crate) fn spawn_apart(work: Work) -> io::Result<()> {
    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        // SAFETY: the thread is new, and `work` is the box that was given up below.
        unsafe {
            leave_descriptors();
            Box::from_raw(work.cast::<Work>())();
        }
        ptr::null_mut()
    }
    let (work, mut thread) = (Box::into_raw(Box::new(work)), MaybeUninit::uninit());
    let restore_signals = block_signals();
    // SAFETY: the box goes to the thread, or is taken back if there is none.
    unsafe {
        let error = libc::pthread_create(thread.as_mut_ptr(), ptr::null(), run, work.cast());
        restore_signals();
        if error != 0 {
            drop(Box::from_raw(work));
            return Err(io::Error::from_raw_os_error(error));
        }
        libc::pthread_detach(thread.assume_init());
    }
    Ok(())
}

/// Gives this thread an empty table of descriptors, or `None` if the system will not. Before Linux
/// 5.9, as on RHEL 8, that takes a copy of the table, and closing each in it.
///
/// # Safety
/// Nothing that this thread uses or drops afterwards may own a descriptor from before.
pub unsafe fn leave_descriptors() -> Option<()> {
    const CLOSE_RANGE_UNSHARE: c_uint = 2;
    // SAFETY: it leaves the other threads' descriptors alone.
    if unsafe { libc::syscall(libc::SYS_close_range, 0, c_uint::MAX, CLOSE_RANGE_UNSHARE) } == 0 {
        return Some(());
    }
    // SAFETY: so does this.
    (unsafe { libc::unshare(libc::CLONE_FILES) } == 0).then_some(())?;
    let listed = fs::read_dir("/proc/thread-self/fd").ok()?;
    let copies: Option<Vec<i32>> =
        listed.map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: the table is this thread's alone.
    copies?.into_iter().for_each(|copy| _ = unsafe { libc::close(copy) });
    Some(())
}

/// Blocks all of this thread's signals. What it returns gives a thread the mask of before.
pub fn block_signals() -> impl Fn() + Copy + Send {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
    // SAFETY: `sigfillset` initialises `all`, and the mask call fills in `before`.
    let before = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        before.assume_init()
    };
    // SAFETY: it is a mask that the system gave.
    move || _ = unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) }
}
