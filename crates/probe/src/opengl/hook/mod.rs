//! Gets between a program and the system's OpenGL, whether it links to a function, looks it up with
//! `dlsym`, or asks EGL or GLX for it.

mod calls;
mod imports;
mod stand_ins;
mod table;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use calls::Call;
pub use stand_ins::have_run_out;

use crate::preload::{self, Lookup};

/// Whose code a thread is in. Only the program's own calls are traced.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Program,
    /// Or in a callback of the program's that the driver has called.
    Driver,
    Probe,
}

thread_local! {
    static PLACE: Cell<Place> = const { Cell::new(Place::Program) };
}

/// Runs `work` as the code of `place`. The program's exceptions may pass through.
#[inline]
fn within<T>(place: Place, work: impl FnOnce() -> T) -> T {
    struct Back(Place);
    impl Drop for Back {
        fn drop(&mut self) {
            PLACE.set(self.0);
        }
    }
    let _back = Back(PLACE.replace(place));
    work()
}

/// Runs our own code, which finds the system's functions and not stand-ins.
pub fn as_probe<T>(work: impl FnOnce() -> T) -> T {
    within(Place::Probe, work)
}

static IS_WATCHING: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        let is_in_run = std::env::var_os(gputally_spool::FOLDER_VARIABLE).is_some();
        if is_in_run && preload::is_preloaded() {
            IS_WATCHING.store(true, Relaxed);
            imports::catch_up();
        }
    }
    start
};

/// What answers a `dlsym` that finds one of the functions that we hook. A library that was just
/// opened is entered by way of `dlsym`, so this is also when its imports are hooked.
///
/// # Safety
/// `library` must be the handle that the program gave.
pub unsafe fn lookup_for(library: *mut c_void, name: &CStr) -> Option<Lookup> {
    unsafe extern "C" fn lookup(library: *mut c_void, name: *const c_char) -> *mut c_void {
        // SAFETY: these are the program's arguments to `dlsym`.
        unsafe { stand_in(CStr::from_ptr(name), preload::system_lookup()(library, name) as _) as _ }
    }
    if !IS_WATCHING.load(Relaxed) || PLACE.get() == Place::Probe {
        return None;
    }
    as_probe(|| {
        imports::catch_up();
        table::find(name.to_bytes())?;
        // SAFETY: by the contract.
        let found = unsafe { preload::system_lookup()(library, name.as_ptr()) };
        imports::is_systems(found as usize).then_some(lookup as Lookup)
    })
}

/// What the program gets in the place of the system's function of this name.
fn stand_in(name: &CStr, function: usize) -> usize {
    let hook = table::find(name.to_bytes()).filter(|_| function != 0);
    hook.and_then(|hook| stand_ins::of_function(hook, function)).unwrap_or(function)
}
