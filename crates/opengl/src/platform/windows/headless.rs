//! A context on a window that is never shown. WGL has no other kind, and no choice of device.

use std::ffi::{c_char, c_void};
use std::io;
use std::ptr::{null, null_mut};

use gputally_core::{Error, Result};
use libloading::os::windows::Library;

use crate::platform::{Flavour, WindowSystem};

type Handle = *mut c_void;

/// `PIXELFORMATDESCRIPTOR`. With the rest 0, it asks for any format of RGBA.
#[repr(C)]
struct PixelFormat {
    size: u16,
    version: u16,
    flags: u32,
    rest: [u8; 32],
}

const DRAW_TO_WINDOW: u32 = 0x04;
const SUPPORT_OPENGL: u32 = 0x20;

#[link(name = "user32")]
unsafe extern "system" {
    fn CreateWindowExA(
        extended_style: u32,
        class: *const c_char,
        title: *const c_char,
        style: u32,
        x: i32,
        y: i32,
        width: i32,
        height: i32,
        parent: Handle,
        menu: Handle,
        instance: Handle,
        parameter: Handle,
    ) -> Handle;
    fn GetDC(window: Handle) -> Handle;
    fn ReleaseDC(window: Handle, surface: Handle) -> i32;
    fn DestroyWindow(window: Handle) -> i32;
}

#[link(name = "gdi32")]
unsafe extern "system" {
    fn ChoosePixelFormat(surface: Handle, wanted: &PixelFormat) -> i32;
    fn SetPixelFormat(surface: Handle, format: i32, wanted: &PixelFormat) -> i32;
}

/// A context that is current on the thread that made it until it is dropped.
pub struct Headless {
    wgl: Wgl,
    window: Window,
    context: Handle,
}

impl Headless {
    /// How many devices there are.
    pub fn device_count() -> Result<usize> {
        Ok(1)
    }

    /// Makes the newest context of this flavour that the device has.
    pub fn new(device: usize, flavour: Flavour) -> Result<Self> {
        if device != 0 {
            return Err(Error::IndexOutOfRange { what: "device", index: device, len: 1 });
        }
        if flavour == Flavour::Embedded {
            return Err(Error::Unsupported("Windows has no OpenGL ES of its own".into()));
        }
        // GDI has pixel formats only once OpenGL's library is loaded.
        let (wgl, window) = (Wgl::load()?, Window::new()?);
        // SAFETY: the surface is live and has a pixel format. A null context is only an error.
        unsafe {
            let headless = Self { context: (wgl.create_context)(window.surface), wgl, window };
            let made = (wgl.make_current)(headless.window.surface, headless.context) != 0;
            match made && !headless.context.is_null() {
                true => Ok(headless),
                false => Err(failure("create a context")),
            }
        }
    }

    /// Where the context's functions come from.
    pub fn window_system(&self) -> WindowSystem {
        self.wgl.system
    }
}

impl Drop for Headless {
    fn drop(&mut self) {
        // SAFETY: this is the context's thread, where deleting it also makes it not current.
        unsafe { (self.wgl.delete_context)(self.context) };
    }
}

#[derive(Clone, Copy)]
struct Wgl {
    system: WindowSystem,
    create_context: unsafe extern "system" fn(Handle) -> Handle,
    make_current: unsafe extern "system" fn(Handle, Handle) -> i32,
    delete_context: unsafe extern "system" fn(Handle) -> i32,
}

impl Wgl {
    fn load() -> Result<Self> {
        // SAFETY: it is the system's library, and each field has its function's specified type.
        let load = || unsafe {
            let system = Library::new(super::FILE).and_then(super::keep).ok()?;
            Some(Self {
                system,
                create_context: system.function(c"wglCreateContext")?,
                make_current: system.function(c"wglMakeCurrent")?,
                delete_context: system.function(c"wglDeleteContext")?,
            })
        };
        load().ok_or_else(|| Error::Unsupported(format!("this system has no {}", super::FILE)))
    }
}

struct Window {
    handle: Handle,
    surface: Handle,
}

impl Window {
    fn new() -> Result<Self> {
        let (size, flags) = (size_of::<PixelFormat>() as u16, DRAW_TO_WINDOW | SUPPORT_OPENGL);
        let wanted = PixelFormat { size, version: 1, flags, rest: [0; 32] };
        let (class, none) = (c"STATIC".as_ptr(), null_mut());
        // SAFETY: the class is one of the system's, and a null handle is only an error.
        unsafe {
            let handle = CreateWindowExA(0, class, null(), 0, 0, 0, 1, 1, none, none, none, none);
            if handle.is_null() {
                return Err(failure("create a window"));
            }
            let window = Self { handle, surface: GetDC(handle) };
            let format = ChoosePixelFormat(window.surface, &wanted);
            match SetPixelFormat(window.surface, format, &wanted) {
                0 => Err(failure("set a pixel format")),
                _ => Ok(window),
            }
        }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // SAFETY: both are live, and this is the window's thread.
        unsafe {
            ReleaseDC(self.handle, self.surface);
            DestroyWindow(self.handle);
        }
    }
}

fn failure(action: &str) -> Error {
    Error::Driver(format!("WGL cannot {action}: {}", io::Error::last_os_error()))
}
