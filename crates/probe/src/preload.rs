//! Where the probe is preloaded, it stands in for `dlsym`, so that a program which looks a driver's
//! function up gets our hook, as one that links to it does.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, ptr};

use crate::{cuda, opengl};

pub type Lookup = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// Exports a function under a driver's name, for programs that link to the driver.
macro_rules! export {
    ($name:ident, $function:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!("jmp {}", sym $function);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!("b {}", sym $function);
        }
    };
}
pub(crate) use export;

/// Defines a `dlsym` that leaves each lookup to the one that `$choose` gives. The C library's goes
/// by its return address, so this jumps to it and does not call it.
macro_rules! lookup_by {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $choose:ident) => {
        #[unsafe(naked)]
        $(#[$attribute])*
        $visibility unsafe extern "C" fn $name(_: *mut c_void, _: *const c_char) -> *mut c_void {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(
                "push rdi", "push rsi", "push rax", "call {}", "pop rcx", "pop rsi", "pop rdi",
                "jmp rax", sym $choose
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(
                "stp x0, x1, [sp, #-32]!", "str x30, [sp, #16]", "bl {}", "mov x16, x0",
                "ldr x30, [sp, #16]", "ldp x0, x1, [sp], #32", "br x16", sym $choose
            );
        }
    };
}
pub(crate) use lookup_by;

lookup_by!(
    #[unsafe(no_mangle)]
    dlsym,
    choose
);

/// Who answers a lookup. Allocators look functions up as they start, so this allocates nothing.
unsafe extern "C" fn choose(library: *mut c_void, name: *const c_char) -> Lookup {
    if name.is_null() || library == libc::RTLD_NEXT {
        return system_lookup();
    }
    // SAFETY: it is the C string that the program gave to `dlsym`.
    let name = unsafe { CStr::from_ptr(name) };
    // SAFETY: and that is the handle.
    let for_opengl = unsafe { opengl::lookup_for(library, name) };
    for_opengl.or_else(|| cuda::lookup_for(name)).unwrap_or_else(system_lookup)
}

/// The C library's own `dlsym`.
pub fn system_lookup() -> Lookup {
    const FIRST_VERSION: &CStr =
        if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };
    static FOUND: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    // SAFETY: every glibc has that version of the function, which has this type.
    unsafe {
        if FOUND.load(Relaxed).is_null() {
            FOUND.store(
                libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), FIRST_VERSION.as_ptr()),
                Relaxed,
            );
        }
        mem::transmute::<*mut c_void, Lookup>(FOUND.load(Relaxed))
    }
}

/// The function that a call by this name would reach without us: that of the next library in the
/// global scope, or else that of the first of these libraries that is loaded.
pub fn displaced(name: &CStr, libraries: &[&CStr]) -> *mut c_void {
    let loaded = libraries.iter().map(|library| keep_loaded(library)).filter(|it| !it.is_null());
    // SAFETY: each handle is valid, and the name is a C string.
    let find = |library| Some(unsafe { system_lookup()(library, name.as_ptr()) });
    let found =
        [libc::RTLD_NEXT].into_iter().chain(loaded).filter_map(find).find(|it| !it.is_null());
    // SAFETY: it only forgets our failures, which the program would take for its own.
    unsafe { libc::dlerror() };
    found.unwrap_or_default()
}

/// Whether an address lies in the probe.
pub fn is_ours(address: *mut c_void) -> bool {
    library_of(address) == library_of(is_ours as *mut c_void)
}

/// Whether an address lies in a library whose file name begins so. If it does, that stays loaded.
pub fn keep_if_within(address: *mut c_void, prefix: &str) -> bool {
    library_of(address).is_some_and(|path| {
        let name = Path::new(OsStr::from_bytes(path.to_bytes())).file_name().unwrap_or_default();
        name.as_bytes().starts_with(prefix.as_bytes()) && !keep_loaded(&path).is_null()
    })
}

/// The `dlsym` that the program's calls come to.
pub fn first_lookup() -> *mut c_void {
    // SAFETY: the name is a C string.
    unsafe { system_lookup()(libc::RTLD_DEFAULT, c"dlsym".as_ptr()) }
}

/// The path of the file that an address lies in.
pub fn library_of(address: *mut c_void) -> Option<CString> {
    // SAFETY: zeroes are a valid `Dl_info`, and the path lasts as long as its library.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        let is_found = libc::dladdr(address, &mut found) != 0 && !found.dli_fname.is_null();
        is_found.then(|| CStr::from_ptr(found.dli_fname).into())
    }
}

/// A library's handle, if it is loaded. It is never closed, so our pointers into it stay good.
fn keep_loaded(library: &CStr) -> *mut c_void {
    // SAFETY: this loads nothing.
    unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }
}
