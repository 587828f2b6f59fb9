//! The calls that the probe makes beside those on queries. None raises an error or changes state.

use gputally_opengl::WindowSystem;
use gputally_opengl::raw::{Current, Gl, Queries};

const CURRENT_PROGRAM: u32 = 0x8B8D;
const LINK_STATUS: u32 = 0x8B82;
const ATTACHED_SHADERS: u32 = 0x8B85;
const SHADER_TYPE: u32 = 0x8B4F;
const SHADER_SOURCE_LENGTH: u32 = 0x8B88;
const COMPUTE_WORK_GROUP_SIZE: u32 = 0x8267;
const PIXEL_PACK_BUFFER_BINDING: u32 = 0x88ED;
const PIXEL_UNPACK_BUFFER_BINDING: u32 = 0x88EF;
const PRIMITIVE_RESTART: u32 = 0x8F9D;
const PRIMITIVE_RESTART_FIXED_INDEX: u32 = 0x8D69;

/// One context's functions.
pub struct Driver {
    gl: Gl,
    finish: unsafe extern "C" fn(),
    get_integer: unsafe extern "C" fn(u32, *mut i32),
    is_enabled: unsafe extern "C" fn(u32) -> u8,
    /// The switches of primitive restart that the context has.
    restarts: Vec<u32>,
    has_pixel_buffers: bool,
    programs: Option<Programs>,
}

struct Programs {
    is_program: unsafe extern "C" fn(u32) -> u8,
    get_program: unsafe extern "C" fn(u32, u32, *mut i32),
    get_shader: unsafe extern "C" fn(u32, u32, *mut i32),
    get_attached: unsafe extern "C" fn(u32, i32, *mut i32, *mut u32),
    get_source: unsafe extern "C" fn(u32, i32, *mut i32, *mut u8),
}

/// A shader of a program, with its type. One that was given as a binary has no source.
pub struct Attached {
    pub name: u32,
    pub sort: u32,
    pub source: Vec<u8>,
}

impl Driver {
    /// Of the context that is current.
    pub fn load(system: WindowSystem) -> Option<Self> {
        let gl = Gl::load(system).ok()?;
        let has = &gl.features;
        let shaders = has.desktop(2, 0) || has.embedded(2, 0);
        let fixed = has.embedded(3, 0) || has.since(4, 3, "ARB_ES3_compatibility");
        let restarts =
            [(PRIMITIVE_RESTART, has.desktop(3, 1)), (PRIMITIVE_RESTART_FIXED_INDEX, fixed)];
        // SAFETY: each field has the type that OpenGL specifies for its function.
        unsafe {
            let programs = || {
                Some(Programs {
                    is_program: gl.function(shaders, "glIsProgram", "")?,
                    get_program: gl.function(shaders, "glGetProgramiv", "")?,
                    get_shader: gl.function(shaders, "glGetShaderiv", "")?,
                    get_attached: gl.function(shaders, "glGetAttachedShaders", "")?,
                    get_source: gl.function(shaders, "glGetShaderSource", "")?,
                })
            };
            Some(Self {
                finish: system.function(c"glFinish")?,
                get_integer: system.function(c"glGetIntegerv")?,
                is_enabled: system.function(c"glIsEnabled")?,
                restarts: restarts.into_iter().filter(|it| it.1).map(|it| it.0).collect(),
                has_pixel_buffers: has.since(2, 1, "ARB_pixel_buffer_object") || has.embedded(3, 0),
                programs: programs(),
                gl,
            })
        }
    }

    /// # Safety
    /// The context must be current on this thread, and not between `glBegin` and `glEnd`.
    pub unsafe fn assume_current(&self) -> Live<'_> {
        // SAFETY: by the contract.
        Live { driver: self, gl: unsafe { self.gl.assume_current() } }
    }
}

/// A context that is current on this thread.
#[derive(Clone, Copy)]
pub struct Live<'a> {
    driver: &'a Driver,
    pub gl: Current<'a>,
}

impl<'a> Live<'a> {
    pub fn queries(self) -> Option<Queries<'a>> {
        self.gl.queries()
    }

    pub fn finish(self) {
        // SAFETY: the context is current.
        unsafe { (self.driver.finish)() }
    }

    /// Whether an index may restart a primitive, and so be no vertex.
    pub fn restarts_primitives(self) -> bool {
        // SAFETY: the context is current, and has these switches.
        self.driver.restarts.iter().any(|&switch| unsafe { (self.driver.is_enabled)(switch) != 0 })
    }

    pub fn has_pixel_buffer(self, for_reading: bool) -> bool {
        let name =
            if for_reading { PIXEL_PACK_BUFFER_BINDING } else { PIXEL_UNPACK_BUFFER_BINDING };
        let mut buffer = 0;
        if self.driver.has_pixel_buffers {
            // SAFETY: the context is current, and one integer is written.
            unsafe { (self.driver.get_integer)(name, &mut buffer) };
        }
        buffer != 0
    }

    pub fn current_program(self) -> u32 {
        let mut program = 0;
        if self.driver.programs.is_some() {
            // SAFETY: the context is current, and one integer is written.
            unsafe { (self.driver.get_integer)(CURRENT_PROGRAM, &mut program) };
        }
        program as u32
    }

    fn programs(self, program: u32) -> Option<&'a Programs> {
        // SAFETY: the context is current.
        self.driver.programs.as_ref().filter(|it| unsafe { (it.is_program)(program) != 0 })
    }

    /// `None` if it is no program. This does not wait for the compiler.
    pub fn attached_to(self, program: u32) -> Option<Vec<Attached>> {
        let gl = self.programs(program)?;
        // SAFETY: the context is current, the objects exist, and each array has the size given.
        unsafe {
            let ask = |get: unsafe extern "C" fn(u32, u32, *mut i32), object, name| {
                let mut value = 0;
                get(object, name, &mut value);
                value.max(0)
            };
            let (most, mut count) = (ask(gl.get_program, program, ATTACHED_SHADERS), 0);
            let mut names = vec![0; most as usize];
            (gl.get_attached)(program, most, &mut count, names.as_mut_ptr());
            let shader = |name| {
                let (most, mut length) = (ask(gl.get_shader, name, SHADER_SOURCE_LENGTH).max(1), 0);
                let mut source = vec![0; most as usize];
                (gl.get_source)(name, most, &mut length, source.as_mut_ptr());
                source.truncate(length as usize);
                Attached { name, sort: ask(gl.get_shader, name, SHADER_TYPE) as u32, source }
            };
            Some(names.into_iter().take(count as usize).map(shader).collect())
        }
    }

    /// The threads in a workgroup. The program must have a compute shader of a fixed size.
    pub fn workgroup_of(self, program: u32) -> Option<u32> {
        let (gl, mut is_linked, mut size) = (self.programs(program)?, 0, [0; 3]);
        // SAFETY: the context is current, and each call writes as many integers as it is given.
        unsafe {
            (gl.get_program)(program, LINK_STATUS, &mut is_linked);
            if is_linked != 0 {
                (gl.get_program)(program, COMPUTE_WORK_GROUP_SIZE, size.as_mut_ptr());
            }
        }
        size.into_iter().try_fold(1, |all: u32, it| all.checked_mul(it as u32)).filter(|&it| it > 0)
    }
}
