//! What the guest needs from Windows.

use std::{io, thread};

use libloading::os::windows::Library;

/// Never changes, as there is no `fork`.
pub fn generation() -> u32 {
    0
}

/// There are no forks to count.
pub fn watch_forks() {}

/// Calls `hook` at the `exit` of whichever shared C runtime the program uses.
///
/// This library's own `atexit` would run it after Windows has killed every other thread, the
/// writer and the driver's among them. A program with a static runtime runs no hook.
pub fn at_exit(hook: extern "C" fn()) {
    type Register = unsafe extern "C" fn(extern "C" fn()) -> i32;
    for (runtime, name) in [("ucrtbase.dll", "_crt_atexit"), ("msvcrt.dll", "atexit")] {
        let Ok(runtime) = Library::open_already_loaded(runtime) else { continue };
        // SAFETY: that is the function's type, and `spawn` has pinned this library.
        let _ = unsafe { runtime.get::<Register>(name.as_bytes()).map(|register| register(hook)) };
    }
}

/// Starts a thread, and keeps this library mapped for it: loaders close their layers.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, address: *const (), module: *mut usize) -> i32;
    }
    const PIN: u32 = 1;
    const FROM_ADDRESS: u32 = 4;
    // SAFETY: the address is in this library, and the handle is written to a local.
    if unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, generation as *const (), &mut 0) } == 0 {
        return Err(io::Error::last_os_error());
    }
    thread::Builder::new().name("gputally".into()).spawn(work).map(drop)
}
