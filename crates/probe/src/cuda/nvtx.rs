//! The NVTX injection. Each library that has NVTX compiled in hands us its table of functions.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::{UnwindSafe, catch_unwind};

use parking_lot::Mutex;

use super::scopes;

/// What NVTX returns for a push or pop when no tool keeps count.
const NOT_TRACKED: c_int = -2;
const MAX_REGISTERED: usize = 100_000;

/// Registered strings. A handle is an index, plus 1.
static REGISTERED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// `nvtxEventAttributes_v2`.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_and_colour: [u32; 3],
    payload_type: [u32; 2],
    payload: u64,
    message_type: u32,
    message: *const c_void,
}

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: unsafe extern "C" fn(u32, *mut *const *mut *const (), *mut u32) -> c_int,
}

/// # Safety
/// `export_table` is NVTX's own.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> c_int {
    const CALLBACKS: u32 = 1;
    const CORE: u32 = 1;
    const CORE2: u32 = 5;
    let core = [
        (4, start_ex as *const ()),
        (5, start_a as _),
        (7, end as _),
        (8, push_ex as _),
        (9, push_a as _),
        (11, pop as _),
    ];
    let core2 = [
        (2, domain_start as *const ()),
        (3, domain_end as _),
        (4, domain_push as _),
        (5, domain_pop as _),
        (10, register as _),
        (12, create_domain as _),
    ];
    // SAFETY: as in nvtxTypes.h: a table has the address of each function's slot, by its id.
    unsafe {
        let Some(callbacks) = export_table(CALLBACKS).as_ref() else { return 0 };
        for (module, functions) in [(CORE, core), (CORE2, core2)] {
            let (mut table, mut count) = (std::ptr::null(), 0);
            if (callbacks.module_table)(module, &mut table, &mut count) != 0 {
                for (id, function) in functions.into_iter().filter(|(id, _)| *id < count) {
                    **table.add(id as usize) = function;
                }
            }
        }
    }
    1
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: by the contract.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into()
}

/// # Safety
/// `attributes` is null or as NVTX defines it.
unsafe fn message(attributes: *const Attributes) -> String {
    const ASCII: u32 = 1;
    const HANDLE: u32 = 3;
    // SAFETY: by the contract; the size says whether the message is there.
    unsafe {
        if attributes.is_null() || usize::from((*attributes).size) < size_of::<Attributes>() {
            return String::new();
        }
        let Attributes { message_type, message, .. } = *attributes;
        match message_type {
            ASCII => text(message.cast()),
            HANDLE => {
                REGISTERED.lock().get(message.addr().wrapping_sub(1)).cloned().unwrap_or_default()
            }
            _ => String::new(),
        }
    }
}

fn depth(work: impl FnOnce() -> Option<usize> + UnwindSafe) -> c_int {
    catch_unwind(work).ok().flatten().map_or(NOT_TRACKED, |depth| depth as c_int)
}

unsafe extern "C" fn push_a(name: *const c_char) -> c_int {
    // SAFETY: NVTX passes the program's string.
    depth(|| Some(scopes::push(0, &unsafe { text(name) })))
}

unsafe extern "C" fn push_ex(attributes: *const Attributes) -> c_int {
    // SAFETY: NVTX passes the program's attributes.
    unsafe { domain_push(0, attributes) }
}

unsafe extern "C" fn domain_push(domain: usize, attributes: *const Attributes) -> c_int {
    // SAFETY: NVTX passes the program's attributes.
    depth(|| Some(scopes::push(domain, &unsafe { message(attributes) })))
}

extern "C" fn pop() -> c_int {
    domain_pop(0)
}

extern "C" fn domain_pop(domain: usize) -> c_int {
    depth(|| scopes::pop(domain))
}

unsafe extern "C" fn start_a(name: *const c_char) -> u64 {
    // SAFETY: NVTX passes the program's string.
    catch_unwind(|| scopes::start(&unsafe { text(name) })).unwrap_or(0)
}

unsafe extern "C" fn start_ex(attributes: *const Attributes) -> u64 {
    // SAFETY: NVTX passes the program's attributes.
    catch_unwind(|| scopes::start(&unsafe { message(attributes) })).unwrap_or(0)
}

unsafe extern "C" fn domain_start(_domain: usize, attributes: *const Attributes) -> u64 {
    // SAFETY: NVTX passes the program's attributes.
    unsafe { start_ex(attributes) }
}

extern "C" fn end(id: u64) {
    let _ = catch_unwind(|| scopes::end(id));
}

extern "C" fn domain_end(_domain: usize, id: u64) {
    end(id);
}

unsafe extern "C" fn register(_domain: usize, string: *const c_char) -> usize {
    let mut registered = REGISTERED.lock();
    if registered.len() >= MAX_REGISTERED {
        return 0;
    }
    // SAFETY: NVTX passes the program's string.
    registered.push(unsafe { text(string) });
    registered.len()
}

/// A name is one domain however often it is created, so its hash is its handle.
unsafe extern "C" fn create_domain(name: *const c_char) -> usize {
    // SAFETY: NVTX passes the program's string.
    gputally_attribution::RowKey::of(unsafe { text(name) }).0 as usize | 1
}
