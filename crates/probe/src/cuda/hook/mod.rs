//! Our own hooks on the driver's functions. A program reaches them by linking, by `dlsym`, or by
//! `cuGetProcAddress`. CUPTI would tell us of the same calls, but slows each one just by being there.

mod arguments;
mod table;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

use gputally_nvidia::cuda::Cuda;

pub use arguments::{Issue, Outcome, Request};
use table::{HOOKS, Role};

use super::{PROBE, Probe};
use crate::preload::{self, Lookup};

/// A call's arguments. Those of the driver are all integers or pointers, and the calling
/// conventions let a function be given more than it takes, so one type serves for all.
type Words = [usize; 11];
#[rustfmt::skip]
type Function = unsafe extern "C" fn(
    usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize,
) -> u32;

const SUCCESS: u32 = 0;
const NOT_FOUND: u32 = 500;

static HAS_SEEN_INIT: AtomicBool = AtomicBool::new(false);
static UNKNOWN_VARIANT: OnceLock<String> = OnceLock::new();

thread_local! {
    /// Whether this thread is in a hook or in our own code, whose calls are not the program's.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether the program started the driver through a hook, as it then makes its other calls, and
/// the driver can tell what those calls are about.
pub fn is_in_place() -> bool {
    HAS_SEEN_INIT.load(Relaxed) && Cuda::load().is_ok()
}

/// A function that gives the GPU work, and that the program has in a version that we do not know.
pub fn unknown_variant() -> Option<&'static str> {
    UNKNOWN_VARIANT.get().map(String::as_str)
}

/// Runs code whose calls into the driver pass the hooks by. It must not unwind.
pub fn unhooked<T>(work: impl FnOnce() -> T) -> T {
    let was_inside = IS_INSIDE.replace(true);
    let result = work();
    IS_INSIDE.set(was_inside);
    result
}

/// What answers a `dlsym` of this name, if it is one that we hook.
pub fn lookup_for(name: &CStr) -> Option<Lookup> {
    unsafe extern "C" fn lookup(library: *mut c_void, name: *const c_char) -> *mut c_void {
        // SAFETY: these are the program's arguments to `dlsym`.
        let (found, name) =
            unsafe { (preload::system_lookup()(library, name), CStr::from_ptr(name)) };
        let Some(hook) = Hook::named(name).filter(|_| !found.is_null()) else { return found };
        if preload::is_ours(found) && hook.real().is_none() {
            // Only we have it, so the program gets the failure that it would have got.
            // SAFETY: the name is a C string.
            return unsafe { preload::system_lookup()(libc::RTLD_NEXT, name.as_ptr()) };
        }
        if hook.real.load(Relaxed).is_null() && preload::keep_if_within(found, hook.library().0) {
            hook.real.store(found, Relaxed);
        }
        if found == hook.real.load(Relaxed) { hook.address() } else { found }
    }
    Hook::named(name).map(|_| lookup as Lookup)
}

/// One function that we stand in for.
struct Hook {
    name: &'static CStr,
    role: Role,
    /// Whether no stream means this thread's own.
    is_per_thread: bool,
    ours: Function,
    real: AtomicPtr<c_void>,
}

impl Hook {
    const fn new(name: &'static str, role: Role, ours: Function) -> Self {
        let is_per_thread = matches!(name.as_bytes(), [.., b'_', b'p', b't', _, _, 0]);
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { unreachable!() };
        Self { name, role, is_per_thread, ours, real: AtomicPtr::new(ptr::null_mut()) }
    }

    fn named(name: &CStr) -> Option<&'static Self> {
        let may_be_ours = name.to_bytes().starts_with(b"cu");
        may_be_ours.then(|| HOOKS.iter().copied().find(|hook| hook.name == name))?
    }

    fn address(&self) -> *mut c_void {
        self.ours as *mut c_void
    }

    /// How its library's file name begins, and the names that it is loaded by.
    fn library(&self) -> (&'static str, &'static [&'static CStr]) {
        match self.role {
            Role::ProfilerStart | Role::ProfilerKind(_) => {
                ("libcupti.so", &[c"libcupti.so.13", c"libcupti.so.12", c"libcupti.so"])
            }
            _ => ("libcuda.so", &[c"libcuda.so.1"]),
        }
    }

    #[cold]
    fn find_real(&self) {
        let (prefix, names) = self.library();
        let displaced = preload::displaced(self.name, names);
        preload::keep_if_within(displaced, prefix);
        self.real.store(displaced, Relaxed);
    }

    #[inline]
    fn real(&self) -> Option<Function> {
        if self.real.load(Relaxed).is_null() {
            self.find_real();
        }
        // SAFETY: it is null, or the library's function of this name.
        unsafe { mem::transmute::<*mut c_void, Option<Function>>(self.real.load(Relaxed)) }
    }

    /// # Safety
    /// `words` begin with valid arguments of the real function.
    #[inline(never)]
    unsafe fn enter_launch(&self, words: &Words) -> u32 {
        let mut code = None;
        if let Some((real, probe)) = self.real().zip(listening_probe())
            // SAFETY: by the contract.
            && let Some((launch, stream)) = unsafe { self.role.launch(words, self.is_per_thread) }
        {
            // SAFETY: by the contract.
            let forward = || *code.insert(unsafe { call(real, words) }) == SUCCESS;
            unhooked(|| probe.recorder.guard(|| probe.repeat(launch, stream, forward)));
        }
        // SAFETY: by the contract.
        code.unwrap_or_else(|| unsafe { self.enter(*words) })
    }

    /// # Safety
    /// `words` begin with valid arguments of the real function.
    #[inline(never)]
    unsafe fn enter(&self, mut words: Words) -> u32 {
        let Some(real) = self.real() else { return NOT_FOUND };
        // SAFETY: by the contract.
        let forward = |words: Words| unsafe { call(real, &words) };
        match (self.role, listening_probe()) {
            (Role::Init, _) => {
                HAS_SEEN_INIT.store(true, Relaxed);
                unhooked(|| forward(words))
            }
            (Role::GetProcAddress, _) => {
                let code = forward(words);
                if code == SUCCESS {
                    // SAFETY: the call took a name, and has written an address.
                    unsafe { stand_in(CStr::from_ptr(words[0] as _), &mut *(words[1] as *mut _)) };
                }
                code
            }
            (_, None) => forward(words),
            (role, Some(probe)) => unhooked(|| {
                // SAFETY: by the contract.
                let request = unsafe { role.request(&words, self.is_per_thread) };
                let begun = probe.recorder.guard(|| probe.begin(request));
                if let Some(exec) = begun.as_ref().and_then(|begun| begun.substitute()) {
                    words[0] = exec.0;
                }
                let code = forward(words);
                // SAFETY: by the contract, and the call has succeeded.
                let outcome = (code == SUCCESS).then(|| unsafe { role.outcome(&words) });
                begun.map(|begun| probe.recorder.guard(|| probe.end(begun, outcome)));
                code
            }),
        }
    }
}

/// The probe, if a call that this thread makes now is the program's, and is to be followed.
#[inline(always)]
fn listening_probe() -> Option<&'static Probe> {
    PROBE.get().filter(|probe| !IS_INSIDE.get() && probe.recorder.is_on())
}

/// # Safety
/// The words begin with valid arguments of the function.
#[inline(always)]
unsafe fn call(function: Function, &[a, b, c, d, e, f, g, h, i, j, k]: &Words) -> u32 {
    // SAFETY: by the contract.
    unsafe { function(a, b, c, d, e, f, g, h, i, j, k) }
}

/// Puts our hook in the place of an address that `cuGetProcAddress` gave for this name. The driver
/// gives the addresses that it exports, which tells the version.
fn stand_in(name: &CStr, address: &mut *mut c_void) {
    static FIND_ALL: Once = Once::new();
    let of_driver = || HOOKS.iter().filter(|hook| hook.library().0 == "libcuda.so");
    FIND_ALL.call_once(|| of_driver().for_each(|hook| _ = hook.real()));
    if address.is_null() {
        return;
    }
    match of_driver().find(|hook| [hook.real.load(Relaxed), hook.address()].contains(address)) {
        Some(hook) => *address = hook.address(),
        None if table::must_be_hooked(name.to_bytes()) => {
            _ = UNKNOWN_VARIANT.set(name.to_string_lossy().into());
        }
        None => {}
    }
}
