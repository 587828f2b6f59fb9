//! The current context through WGL.

mod headless;

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use libloading::os::windows::Library;

use super::WindowSystem;
pub use headless::Headless;

const FILE: &str = "opengl32.dll";

/// Kept for good: drivers do not survive being unloaded.
static OPENGL32: OnceLock<Library> = OnceLock::new();

/// WGL, if it has a context current on this thread.
pub fn current() -> Option<WindowSystem> {
    // A library that the program has not loaded has no current context, so it is not loaded here.
    let system = Library::open_already_loaded(FILE).and_then(keep).ok();
    system.filter(|system| system.context() != 0)
}

fn keep(library: Library) -> Result<WindowSystem, libloading::Error> {
    let library = OPENGL32.get_or_init(|| library);
    // SAFETY: the field has the function's specified type.
    let current_context = *unsafe { library.get(b"wglGetCurrentContext") }?;
    Ok(WindowSystem { current_context, proc_address })
}

/// The library exports the functions of OpenGL 1.1, and WGL finds only the later ones.
unsafe extern "system" fn proc_address(name: *const c_char) -> *mut c_void {
    type Find = unsafe extern "system" fn(*const c_char) -> *mut c_void;
    let Some(library) = OPENGL32.get() else { return std::ptr::null_mut() };
    // SAFETY: the name is NUL-terminated, and `Find` is the function's specified type.
    unsafe {
        let exported = library.get::<*mut c_void>(CStr::from_ptr(name).to_bytes_with_nul());
        let found = || library.get::<Find>(b"wglGetProcAddress").map(|find| find(name));
        exported.map(|address| *address).or_else(|_| found()).unwrap_or(std::ptr::null_mut())
    }
}
