//! Gets between a program and the system's OpenGL, whether it links to a function, looks it up with
//! `dlsym`, or asks EGL or GLX for it.

mod calls;
mod imports;
mod stand_ins;
mod table;
mod tools;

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
    /// Within a swap, where another preloaded tool may draw its own work first.
    Overlay,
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
        if is_in_run && tools::survey() {
            IS_WATCHING.store(true, Relaxed);
            imports::catch_up();
        }
    }
    start
};

/// What answers a `dlsym` that finds one of the functions that we hook.
///
/// # Safety
/// `library` must be the handle that the program gave.
pub unsafe fn lookup_for(library: *mut c_void, name: &CStr) -> Option<Lookup> {
    unsafe extern "C" fn lookup(library: *mut c_void, name: *const c_char) -> *mut c_void {
        // SAFETY: these are the program's arguments to `dlsym`.
        unsafe { stand_in(CStr::from_ptr(name), preload::system_lookup()(library, name) as _) as _ }
    }
    // SAFETY: by the contract.
    unsafe { finds_hooked(preload::system_lookup(), library, name) }.then_some(lookup as Lookup)
}

/// Whether a lookup of the program's finds such a function. A library that was just opened is
/// entered by way of `dlsym`, so this is also when its imports are hooked.
///
/// # Safety
/// As for [`lookup_for`].
unsafe fn finds_hooked(lookup: Lookup, library: *mut c_void, name: &CStr) -> bool {
    let finds = || {
        imports::catch_up();
        // SAFETY: by the contract.
        let find = || unsafe { lookup(library, name.as_ptr()) } as usize;
        table::find(name.to_bytes()).is_some() && imports::leads_to_system(find())
    };
    IS_WATCHING.load(Relaxed) && PLACE.get() != Place::Probe && as_probe(finds)
}

/// What the program gets in the place of the system's function of this name.
fn stand_in(name: &CStr, function: usize) -> usize {
    let hook = table::find(name.to_bytes()).filter(|_| function != 0);
    hook.and_then(|hook| stand_ins::of_function(hook, function)).unwrap_or(function)
}
