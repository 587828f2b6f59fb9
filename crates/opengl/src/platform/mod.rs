//! The window systems: how to find the current context and its functions, and how to make one.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::ffi::{CStr, c_char, c_void};

pub use system::{Headless, current};

/// The two functions that are needed of EGL, GLX or WGL.
#[derive(Clone, Copy)]
pub struct WindowSystem {
    /// The context that is current on the calling thread, or null.
    pub current_context: unsafe extern "system" fn() -> *mut c_void,
    /// The address of a function. It may be non-null for one that the driver lacks.
    pub proc_address: unsafe extern "system" fn(*const c_char) -> *mut c_void,
}

impl WindowSystem {
    /// The context that is current on this thread, or 0.
    pub fn context(&self) -> usize {
        // SAFETY: the function takes nothing and may be called on any thread at any time.
        unsafe { (self.current_context)() as usize }
    }

    /// The function with this name.
    ///
    /// # Safety
    /// `F` must be that function's pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        // SAFETY: the name is NUL-terminated, and the caller vouches for the type.
        unsafe {
            let address = (self.proc_address)(name.as_ptr());
            (!address.is_null()).then(|| std::mem::transmute_copy(&address))
        }
    }
}

/// Which of the two APIs a context has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// OpenGL.
    Desktop,
    /// OpenGL ES.
    Embedded,
}

/// Copies a string that a driver returned.
///
/// # Safety
/// `text` must be null or NUL-terminated.
pub(crate) unsafe fn owned(text: *const c_char) -> String {
    // SAFETY: by the caller's contract.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    text.to_string_lossy().into_owned()
}
