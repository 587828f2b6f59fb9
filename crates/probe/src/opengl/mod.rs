//! Traces OpenGL and OpenGL ES, through EGL and GLX.
//!
//! OpenGL has no layers, so `hook` puts stand-ins in the place of the system's functions. A
//! context's queries can be used only on the thread where it is current, so all that `record` asks
//! of a driver is asked within the program's own calls.

mod hook;
mod record;

pub use hook::lookup_for;
