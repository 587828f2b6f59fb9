//! The OpenGL calls that counting needs, made safe.
//!
//! A function is loaded only if the context's version or extensions promise it, and can be called
//! only through [`Current`], which proves that the context is current. No call here raises an
//! OpenGL error or leaves any state changed, and `glGetError` is the program's alone.

mod features;
pub mod monitor;
pub mod query;

use std::ffi::{CString, c_char};
use std::marker::PhantomData;

use gputally_core::{Error, Result};

pub use features::Features;

use crate::platform::{WindowSystem, owned};

const VENDOR: u32 = 0x1F00;
const RENDERER: u32 = 0x1F01;
const VERSION: u32 = 0x1F02;
const EXTENSIONS: u32 = 0x1F03;
const NUM_EXTENSIONS: u32 = 0x821D;
const DEVICE_UUID: u32 = 0x9597;

/// One context, and its functions.
pub struct Gl {
    system: WindowSystem,
    context: usize,
    /// On Mesa, the address of the context's own version string.
    version_address: Option<usize>,
    /// The version and extensions.
    pub features: Features,
    get_string: unsafe extern "system" fn(u32) -> *const c_char,
    get_integer: unsafe extern "system" fn(u32, *mut i32),
    flush: unsafe extern "system" fn(),
    queries: Option<query::Functions>,
    monitors: Option<monitor::Functions>,
}

impl Gl {
    /// Loads the functions of the context that is current.
    pub fn load(system: WindowSystem) -> Result<Self> {
        let no_driver = || Error::Driver("the OpenGL driver lacks its basic functions".into());
        // SAFETY: each field has the type that OpenGL specifies for its function.
        let mut gl = unsafe {
            Self {
                system,
                context: Some(system.context()).filter(|&it| it != 0).ok_or_else(no_context)?,
                version_address: None,
                features: Features::default(),
                get_string: system.function(c"glGetString").ok_or_else(no_driver)?,
                get_integer: system.function(c"glGetIntegerv").ok_or_else(no_driver)?,
                flush: system.function(c"glFlush").ok_or_else(no_driver)?,
                queries: None,
                monitors: None,
            }
        };
        gl.features = gl.current()?.read_features();
        let is_mesa = gl.current()?.string(VERSION).contains("Mesa");
        gl.version_address = is_mesa.then(|| gl.current_version_address());
        gl.queries = query::Functions::load(&gl);
        gl.monitors = monitor::Functions::load(&gl);
        Ok(gl)
    }

    /// Access to the context, if it is current on this thread.
    pub fn current(&self) -> Result<Current<'_>> {
        // Asking EGL or GLX costs a system call, more than all the rest of a sample. Mesa gives
        // each context a version string of its own, which tells as much.
        let seen = self.version_address.is_some_and(|own| own == self.current_version_address());
        if !seen && self.system.context() != self.context {
            return Err(Error::Driver(
                "the OpenGL context that was opened is not current on this thread: make it current"
                    .into(),
            ));
        }
        Ok(Current { gl: self, thread: PhantomData })
    }

    /// The same, without asking.
    ///
    /// # Safety
    /// The context must be current on this thread.
    pub unsafe fn assume_current(&self) -> Current<'_> {
        Current { gl: self, thread: PhantomData }
    }

    fn current_version_address(&self) -> usize {
        // SAFETY: this is called only on Mesa, where with no context the function gives null.
        unsafe { (self.get_string)(VERSION) as usize }
    }

    /// The function `name` + `suffix`, if `promised`.
    ///
    /// # Safety
    /// `F` must be that function's pointer type.
    pub unsafe fn function<F: Copy>(&self, promised: bool, name: &str, suffix: &str) -> Option<F> {
        let name = CString::new([name, suffix].concat()).ok().filter(|_| promised)?;
        // SAFETY: by the caller's contract.
        unsafe { self.system.function(&name) }
    }
}

/// The refusal to open a context when there is none.
pub fn no_context() -> Error {
    Error::Unsupported("no OpenGL context is current on this thread: make one current".into())
}

/// A context that is current on this thread. It is never kept across a return to the program.
#[derive(Clone, Copy)]
pub struct Current<'g> {
    gl: &'g Gl,
    thread: PhantomData<*const ()>,
}

impl<'g> Current<'g> {
    /// The version and extensions.
    pub fn features(self) -> &'g Features {
        &self.gl.features
    }

    /// The vendor, the renderer and the version, as the driver words them.
    pub fn names(self) -> [String; 3] {
        [VENDOR, RENDERER, VERSION].map(|name| self.string(name))
    }

    /// The UUID that Vulkan and CUDA have for the same device.
    pub fn device_uuid(self) -> Option<[u8; 16]> {
        type Get = unsafe extern "system" fn(u32, u32, *mut u8);
        let promised =
            ["EXT_memory_object", "EXT_semaphore"].iter().any(|it| self.features().has(it));
        let mut uuid = [0; 16];
        // SAFETY: `Get` is the function's type, and a UUID has 16 bytes.
        unsafe {
            let get: Get = self.gl.function(promised, "glGetUnsignedBytei_v", "EXT")?;
            get(DEVICE_UUID, 0, uuid.as_mut_ptr());
        }
        (uuid != [0; 16]).then_some(uuid)
    }

    /// Sends the commands so far to the GPU.
    pub fn flush(self) {
        // SAFETY: the context is current.
        unsafe { (self.gl.flush)() }
    }

    fn string(self, name: u32) -> String {
        // SAFETY: the context is current, and the result is null or NUL-terminated.
        unsafe { owned((self.gl.get_string)(name)) }
    }

    /// `name` must be state that is one integer.
    fn integer(self, name: u32) -> i32 {
        let mut value = 0;
        // SAFETY: the context is current, and one integer is written.
        unsafe { (self.gl.get_integer)(name, &mut value) };
        value
    }

    fn read_features(self) -> Features {
        type Get = unsafe extern "system" fn(u32, u32) -> *const c_char;
        let features = Features::of_version(&self.string(VERSION));
        let indexed = features.desktop(3, 0) || features.embedded(3, 0);
        // SAFETY: `Get` is the function's type.
        match unsafe { self.gl.function::<Get>(indexed, "glGetStringi", "") } {
            Some(get) => features.with((0..self.integer(NUM_EXTENSIONS)).map(|index| {
                // SAFETY: the index is in range, and the result is NUL-terminated.
                unsafe { owned(get(EXTENSIONS, index as u32)) }
            })),
            None => features.with(self.string(EXTENSIONS).split(' ').map(String::from)),
        }
    }
}
