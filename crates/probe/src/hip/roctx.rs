//! ROCTx ranges, by either of two ways in.
//!
//! Where the probe is preloaded, it stands in for the functions of `libroctx64` and of
//! `librocprofiler-sdk-roctx`. Calls that go round it, as through `ctypes`, come by the callback
//! of `libroctx64`.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::catch_unwind;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gputally_spool::Api;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::guest::{PerProcess, ranges};
use crate::preload::{self, export};

const OLD_LIBRARY: &CStr = c"libroctx64.so.4";
const LIBRARIES: [&CStr; 4] = [
    c"librocprofiler-sdk-roctx.so.1",
    c"librocprofiler-sdk-roctx.so.0",
    OLD_LIBRARY,
    c"libroctx64.so",
];
const MOST_STARTED: usize = 100_000;

/// Our id for each range that the library has given one of its own.
static STARTED: PerProcess<Mutex<FxHashMap<u64, u64>>> = PerProcess::new();

thread_local! {
    /// While a call that we have seen is passed on, so that its callback is not taken for another.
    static IS_PASSING_ON: Cell<bool> = const { Cell::new(false) };
}

/// Calls the function that ours displaced, if there is one.
macro_rules! pass_on {
    ($name:literal, fn($($argument:ident: $kind:ty),*) $(-> $result:ty)?) => {{
        static NEXT: OnceLock<usize> = OnceLock::new();
        let next = *NEXT.get_or_init(|| preload::displaced($name, &LIBRARIES).expose_provenance());
        type Function = Option<unsafe extern "C" fn($($kind),*) $(-> $result)?>;
        IS_PASSING_ON.set(true);
        // SAFETY: it is null or ROCTx's function of that name, and gets the program's arguments.
        let result = unsafe { std::mem::transmute::<usize, Function>(next).map(|it| it($($argument),*)) };
        IS_PASSING_ON.set(false);
        result
    }};
}

export!(roctxRangePushA, range_push);
export!(roctxRangePop, range_pop);
export!(roctxRangeStartA, range_start);
export!(roctxRangeStop, range_stop);

unsafe extern "C" fn range_push(name: *const c_char) -> c_int {
    // SAFETY: it is the program's string.
    let depth = push(&unsafe { text(name) });
    pass_on!(c"roctxRangePushA", fn(name: *const c_char) -> c_int).unwrap_or(depth)
}

extern "C" fn range_pop() -> c_int {
    let depth = pop();
    pass_on!(c"roctxRangePop", fn() -> c_int).unwrap_or(depth)
}

unsafe extern "C" fn range_start(name: *const c_char) -> u64 {
    let theirs = pass_on!(c"roctxRangeStartA", fn(name: *const c_char) -> u64);
    // SAFETY: it is the program's string.
    start(&unsafe { text(name) }, theirs)
}

extern "C" fn range_stop(id: u64) {
    stop(id);
    pass_on!(c"roctxRangeStop", fn(id: u64));
}

/// `roctx_api_data_t`.
#[repr(C)]
struct Event {
    name: *const c_char,
    id: u64,
}

unsafe extern "C" fn callback(_: u32, operation: u32, event: &Event) -> c_int {
    // SAFETY: it is null or the program's string.
    let name = || unsafe { text(event.name) };
    match operation {
        _ if IS_PASSING_ON.get() => {}
        1 => _ = push(&name()),
        2 => _ = pop(),
        3 => _ = start(&name(), Some(event.id)),
        4 => stop(event.id),
        _ => {}
    }
    0
}

/// Sets the callback, once `libroctx64` is loaded. It has room for one, so roctracer keeps it.
pub fn listen() {
    type Register = unsafe extern "C" fn(unsafe extern "C" fn(u32, u32, &Event) -> c_int);
    static IS_SETTLED: AtomicBool = AtomicBool::new(false);
    if IS_SETTLED.load(Relaxed) {
        return;
    }
    let register = preload::displaced(c"roctxRegisterTracerCallback", &[OLD_LIBRARY]);
    if !register.is_null()
        && !IS_SETTLED.swap(true, Relaxed)
        && preload::displaced(c"roctracer_version_major", &[c"libroctracer64.so.4"]).is_null()
    {
        // SAFETY: it is that function, and this library is never unmapped.
        unsafe { std::mem::transmute::<*mut c_void, Register>(register)(callback) };
    }
}

unsafe fn text<'a>(name: *const c_char) -> Cow<'a, str> {
    // SAFETY: it is null or a C string.
    if name.is_null() { "".into() } else { unsafe { CStr::from_ptr(name) }.to_string_lossy() }
}

fn push(name: &str) -> c_int {
    let _ = catch_unwind(super::expect_runtime);
    catch_unwind(|| ranges::push(Api::Hip, 0, name) as c_int).unwrap_or(-1)
}

fn pop() -> c_int {
    catch_unwind(|| ranges::pop(Api::Hip, 0)).ok().flatten().map_or(-1, |depth| depth as c_int)
}

fn start(name: &str, theirs: Option<u64>) -> u64 {
    let _ = catch_unwind(super::expect_runtime);
    let ours = catch_unwind(|| ranges::start(Api::Hip, name)).unwrap_or(0);
    let (id, mut started) = (theirs.unwrap_or(ours), STARTED.get().lock());
    if started.len() < MOST_STARTED {
        started.insert(id, ours);
    }
    id
}

fn stop(id: u64) {
    let ours = STARTED.get().lock().remove(&id);
    ours.and_then(|ours| catch_unwind(|| ranges::end(ours)).ok());
}
