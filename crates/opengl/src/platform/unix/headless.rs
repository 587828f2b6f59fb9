//! Contexts with no window, one for each of EGL's devices.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;

use gputally_core::{Error, Result};

use crate::platform::{Flavour, WindowSystem};

type Object = *mut c_void;

const PLATFORM_DEVICE: u32 = 0x313F;
const OPENGL_ES_API: u32 = 0x30A0;
const OPENGL_API: u32 = 0x30A2;
const MAJOR_VERSION: i32 = 0x3098;
const MINOR_VERSION: i32 = 0x30FB;
const NONE: i32 = 0x3038;
const MOST_DEVICES: usize = 64;

/// A context with no surface, which is current on the thread that made it until it is dropped.
pub struct Headless {
    egl: Egl,
    display: Object,
    context: Object,
    thread: PhantomData<*const ()>,
}

impl Headless {
    /// How many devices there are.
    pub fn device_count() -> Result<usize> {
        Ok(Egl::load()?.devices().len())
    }

    /// Makes the newest context of this flavour that the device has.
    pub fn new(device: usize, flavour: Flavour) -> Result<Self> {
        let egl = Egl::load()?;
        let devices = egl.devices();
        let missing = Error::IndexOutOfRange { what: "device", index: device, len: devices.len() };
        let display = egl.display(*devices.get(device).ok_or(missing)?)?;
        let headless =
            Self { egl, display, context: egl.context(display, flavour)?, thread: PhantomData };
        // SAFETY: the display and the context are live.
        match unsafe { (egl.make_current)(display, null_mut(), null_mut(), headless.context) } {
            0 => Err(egl.failure("make a context with no surface current")),
            _ => Ok(headless),
        }
    }

    /// Where the context's functions come from.
    pub fn window_system(&self) -> WindowSystem {
        self.egl.system
    }
}

impl Drop for Headless {
    // The display is not terminated, because the rest of the process shares it.
    fn drop(&mut self) {
        // SAFETY: the display and the context are live, and this is the context's thread.
        unsafe {
            if self.egl.system.context() == self.context as usize {
                (self.egl.make_current)(self.display, null_mut(), null_mut(), null_mut());
            }
            (self.egl.destroy_context)(self.display, self.context);
        }
    }
}

#[derive(Clone, Copy)]
struct Egl {
    system: WindowSystem,
    query_devices: unsafe extern "system" fn(i32, *mut Object, *mut i32) -> u32,
    platform_display: unsafe extern "system" fn(u32, Object, *const i32) -> Object,
    initialize: unsafe extern "system" fn(Object, *mut i32, *mut i32) -> u32,
    bind_api: unsafe extern "system" fn(u32) -> u32,
    create_context: unsafe extern "system" fn(Object, Object, Object, *const i32) -> Object,
    make_current: unsafe extern "system" fn(Object, Object, Object, Object) -> u32,
    destroy_context: unsafe extern "system" fn(Object, Object) -> u32,
    get_error: unsafe extern "system" fn() -> i32,
}

impl Egl {
    fn load() -> Result<Self> {
        unsafe fn get<F: Copy>(system: &WindowSystem, name: &CStr) -> Result<F> {
            // SAFETY: the caller vouches for the type.
            unsafe { system.function(name) }.ok_or_else(|| {
                Error::Unsupported(format!("EGL has no {name:?}: install an OpenGL driver"))
            })
        }
        let system = super::load(super::EGL, 0).map_err(|error| {
            Error::Unsupported(format!("{error}: install EGL (libegl1 on Debian and Ubuntu)"))
        })?;
        // SAFETY: each field has the type that EGL specifies for its function.
        unsafe {
            Ok(Self {
                system,
                query_devices: get(&system, c"eglQueryDevicesEXT")?,
                platform_display: get(&system, c"eglGetPlatformDisplayEXT")?,
                initialize: get(&system, c"eglInitialize")?,
                bind_api: get(&system, c"eglBindAPI")?,
                create_context: get(&system, c"eglCreateContext")?,
                make_current: get(&system, c"eglMakeCurrent")?,
                destroy_context: get(&system, c"eglDestroyContext")?,
                get_error: get(&system, c"eglGetError")?,
            })
        }
    }

    fn devices(&self) -> Vec<Object> {
        let (mut devices, mut count) = (vec![null_mut(); MOST_DEVICES], 0);
        // SAFETY: there is room for as many devices as are asked for.
        unsafe { (self.query_devices)(MOST_DEVICES as i32, devices.as_mut_ptr(), &mut count) };
        devices.truncate(count as usize);
        devices
    }

    fn display(&self, device: Object) -> Result<Object> {
        // SAFETY: the device is EGL's own, and a null display is only an error to EGL.
        unsafe {
            let display = (self.platform_display)(PLATFORM_DEVICE, device, &NONE);
            match (self.initialize)(display, null_mut(), null_mut()) {
                0 => Err(self.failure("open the device: check access to /dev/dri")),
                _ => Ok(display),
            }
        }
    }

    /// Drivers give the newest version that is compatible with the one asked for.
    fn context(&self, display: Object, flavour: Flavour) -> Result<Object> {
        let (api, versions) = match flavour {
            Flavour::Desktop => (OPENGL_API, [[3, 2], [2, 0]]),
            Flavour::Embedded => (OPENGL_ES_API, [[3, 0], [2, 0]]),
        };
        let create = |[major, minor]: [i32; 2]| {
            let attributes = [MAJOR_VERSION, major, MINOR_VERSION, minor, NONE];
            // SAFETY: the display is initialised, and the attributes are terminated.
            let context = unsafe {
                ((self.bind_api)(api) != 0).then(|| {
                    (self.create_context)(display, null_mut(), null_mut(), attributes.as_ptr())
                })
            };
            context.filter(|context| !context.is_null())
        };
        versions.into_iter().find_map(create).ok_or_else(|| self.failure("create a context"))
    }

    fn failure(&self, action: &str) -> Error {
        // SAFETY: the function takes nothing.
        let code = unsafe { (self.get_error)() };
        Error::Driver(format!("EGL error {code:#x}: cannot {action}"))
    }
}
