//! The workloads on OpenGL and OpenGL ES, in a context with no window.

pub mod calls;
mod programs;

use std::cell::RefCell;
use std::collections::HashMap;

use gputally_core::{Error, Result};
use gputally_opengl::{Context, Flavour, Headless, OpenGl, WindowSystem};

use crate::Workload::{self, *};
use crate::{Rig, TARGET_SIZE, VIEWPORT_SIZE};
use calls::*;
use programs::Recipe;

/// Room for 256 captured floats.
const BUFFER_BYTES: usize = 1024;

/// A context that does the workloads. It must stay current on its thread while it lives.
pub struct OpenGlRig {
    /// The open context.
    pub context: Context,
    /// Its functions.
    pub gl: Calls,
    programs: RefCell<HashMap<Recipe, Result<u32, String>>>,
    /// One for each stream, and the last for the compute shader.
    buffers: [u32; 5],
    headless: Headless,
}

impl OpenGlRig {
    /// A rig on one of the [`Headless::device_count`] devices.
    pub fn new(device: usize, flavour: Flavour) -> Result<Self> {
        let headless = Headless::new(device, flavour)?;
        let too_old =
            || Error::Unsupported("the workloads need OpenGL 3.3 or OpenGL ES 3.0".into());
        let gl = Calls::load(headless.window_system()).ok_or_else(too_old)?;
        // SAFETY: the context is current, and new.
        let buffers = unsafe {
            create_target(&gl);
            create_buffers(&gl)
        };
        let rig =
            Self { context: Context::open()?, gl, programs: RefCell::default(), buffers, headless };
        rig.check_errors().map(|()| rig).map_err(|_| too_old())
    }

    /// Where the context's functions come from.
    pub fn window_system(&self) -> WindowSystem {
        self.headless.window_system()
    }

    /// Fails if any call since the last check raised an OpenGL error.
    pub fn check_errors(&self) -> Result<()> {
        // SAFETY: the context is current.
        match unsafe { (self.gl.GetError)() } {
            0 => Ok(()),
            error => Err(Error::Driver(format!("a call raised OpenGL error {error:#x}"))),
        }
    }

    fn program(&self, workload: &Workload) -> Result<u32, String> {
        // SAFETY: the context is current.
        let build =
            |recipe: &Recipe| unsafe { recipe.build(&self.gl, self.context.info().embedded) };
        self.programs.borrow_mut().entry(Recipe::of(workload)).or_insert_with_key(build).clone()
    }

    fn draw(&self, mode: u32, vertices: u32, [width, height]: [u32; 2], indexed: bool) {
        // SAFETY: the context is current, and indices come from the bound buffer.
        unsafe {
            (self.gl.Scissor)(0, 0, width, height);
            match indexed {
                true => (self.gl.DrawElements)(mode, vertices, UNSIGNED_BYTE, std::ptr::null()),
                false => (self.gl.DrawArrays)(mode, 0, vertices),
            }
        }
    }

    fn capture(&self, points: u32, room: &[u32]) {
        let gl = &self.gl;
        // SAFETY: the context is current, and no pointer is passed.
        unsafe {
            for ((stream, buffer), room) in (0..).zip(self.buffers).zip(room) {
                (gl.BindBufferRange)(
                    TRANSFORM_FEEDBACK_BUFFER,
                    stream,
                    buffer,
                    0,
                    4 * *room as isize,
                );
            }
            (gl.Enable)(RASTERIZER_DISCARD);
            (gl.BeginTransformFeedback)(POINTS);
            (gl.DrawArrays)(POINTS, 0, points);
            (gl.EndTransformFeedback)();
            (gl.Disable)(RASTERIZER_DISCARD);
        }
    }
}

impl Rig for OpenGlRig {
    type Api = OpenGl;

    fn context(&self) -> &gputally_core::Context<OpenGl> {
        &self.context
    }

    fn lacks(&self, workload: &Workload) -> Option<String> {
        self.program(workload).err()
    }

    fn record(&self, (): (), workload: &Workload) {
        let Ok(program) = self.program(workload) else { return };
        // SAFETY: the context is current.
        unsafe { (self.gl.UseProgram)(program) };
        match *workload {
            Triangles { count, scissor } | Discarded { count, scissor } => {
                self.draw(TRIANGLES, 3 * count, scissor, false);
            }
            Indexed { count, scissor } => self.draw(TRIANGLES, 3 * count, scissor, true),
            Outside { count } => self.draw(TRIANGLES, 3 * count, [TARGET_SIZE; 2], false),
            Patches { count, scissor } => self.draw(PATCHES, 3 * count, scissor, false),
            Amplified { count, scissor } => self.draw(POINTS, count, scissor, false),
            Captured { count, room } => self.capture(count, &[room]),
            Streams { count, room } => self.capture(count, &room),
            // SAFETY: the context is current, and it has compute shaders since one was built.
            Dispatch { groups: [x, y, z] } => unsafe {
                (self.gl.BindBufferBase)(SHADER_STORAGE_BUFFER, 0, self.buffers[4]);
                (self.gl.DispatchCompute)(x, y, z);
            },
        }
    }

    fn submit(&self, (): ()) -> Result<()> {
        self.check_errors()
    }
}

/// # Safety
/// The context of `gl` must be current.
unsafe fn create_target(gl: &Calls) {
    let (mut colour, mut target) = (0, 0);
    // SAFETY: the context is current, and one name is written each time.
    unsafe {
        (gl.GenRenderbuffers)(1, &mut colour);
        (gl.BindRenderbuffer)(RENDERBUFFER, colour);
        (gl.RenderbufferStorage)(RENDERBUFFER, RGBA8, TARGET_SIZE, TARGET_SIZE);
        (gl.GenFramebuffers)(1, &mut target);
        (gl.BindFramebuffer)(FRAMEBUFFER, target);
        (gl.FramebufferRenderbuffer)(FRAMEBUFFER, COLOR_ATTACHMENT0, RENDERBUFFER, colour);
        (gl.Viewport)(0, 0, VIEWPORT_SIZE, VIEWPORT_SIZE);
        (gl.Enable)(SCISSOR_TEST);
    }
}

/// Leaves bound a further buffer, of the indices 0, 1, 2, 0, 1, 2 and so on.
///
/// # Safety
/// The context of `gl` must be current.
unsafe fn create_buffers(gl: &Calls) -> [u32; 5] {
    let (mut array, mut names) = (0, [0; 6]);
    let indices: [u8; BUFFER_BYTES] = std::array::from_fn(|index| (index % 3) as u8);
    // SAFETY: the context is current, and each count is that of its array.
    unsafe {
        (gl.GenVertexArrays)(1, &mut array);
        (gl.BindVertexArray)(array);
        (gl.GenBuffers)(names.len() as i32, names.as_mut_ptr());
        for name in names {
            (gl.BindBuffer)(ELEMENT_ARRAY_BUFFER, name);
            (gl.BufferData)(
                ELEMENT_ARRAY_BUFFER,
                BUFFER_BYTES as isize,
                indices.as_ptr(),
                STATIC_DRAW,
            );
        }
    }
    let [buffers @ .., _indices] = names;
    buffers
}
