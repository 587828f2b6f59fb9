//! The current context through WGL.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use gputally_core::{Error, Result};
use libloading::os::windows::Library;

use super::{Flavour, WindowSystem};

static OPENGL32: OnceLock<Library> = OnceLock::new();

/// WGL, if it has a context current on this thread.
pub fn current() -> Option<WindowSystem> {
    let library = Library::open_already_loaded("opengl32.dll").ok()?;
    let library = OPENGL32.get_or_init(|| library);
    // SAFETY: the field has the function's specified type.
    let current_context = *unsafe { library.get(b"wglGetCurrentContext") }.ok()?;
    Some(WindowSystem { current_context, proc_address }).filter(|system| system.context() != 0)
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

/// A context with no window, which WGL cannot make.
pub enum Headless {}

impl Headless {
    /// How many devices there are.
    pub fn device_count() -> Result<usize> {
        Err(needs_window())
    }

    /// Makes the newest context of this flavour that the device has.
    pub fn new(_device: usize, _flavour: Flavour) -> Result<Self> {
        Err(needs_window())
    }

    /// Where the context's functions come from.
    pub fn window_system(&self) -> WindowSystem {
        match *self {}
    }
}

fn needs_window() -> Error {
    Error::Unsupported(
        "OpenGL devices are not listed on Windows; sessions work on a program's own context".into(),
    )
}
