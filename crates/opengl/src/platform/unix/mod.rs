//! Finds whether the current context is EGL's or GLX's.

mod headless;

use libloading::os::unix::{Library, RTLD_LAZY};

use super::WindowSystem;
pub use headless::Headless;

/// A library, and its names for the functions of a [`WindowSystem`].
type Names = [&'static str; 3];

const EGL: Names = ["libEGL.so.1", "eglGetCurrentContext", "eglGetProcAddress"];
const GLX: Names = ["libGLX.so.0", "glXGetCurrentContext", "glXGetProcAddressARB"];
/// GLX on a system without libglvnd.
const LEGACY_GLX: Names = ["libGL.so.1", GLX[1], GLX[2]];

/// The window system that has a context current on this thread.
pub fn current() -> Option<WindowSystem> {
    // A library that the program has not loaded has no current context, so none is loaded here.
    [EGL, GLX, LEGACY_GLX]
        .into_iter()
        .filter_map(|names| load(names, libc::RTLD_NOLOAD).ok())
        .find(|system| system.context() != 0)
}

/// Opens a window system's library for good: drivers do not survive being unloaded.
fn load([file, current, address]: Names, flags: i32) -> Result<WindowSystem, libloading::Error> {
    // SAFETY: these are the system's libraries, and the functions have their specified types.
    unsafe {
        let library = Library::open(Some(file), RTLD_LAZY | libc::RTLD_NODELETE | flags)?;
        Ok(WindowSystem {
            current_context: *library.get(current.as_bytes())?,
            proc_address: *library.get(address.as_bytes())?,
        })
    }
}
