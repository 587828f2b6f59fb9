//! The OpenGL functions and constants that the workloads use. All are in OpenGL 3.3 and
//! OpenGL ES 3.0, but for `glDispatchCompute`.

#![allow(missing_docs, non_snake_case, reason = "these are OpenGL's own names")]

use std::ffi::{CString, c_char, c_void};

use gputally_opengl::WindowSystem;

pub const POINTS: u32 = 0;
pub const TRIANGLES: u32 = 4;
pub const PATCHES: u32 = 0xE;
pub const SCISSOR_TEST: u32 = 0x0C11;
pub const UNSIGNED_BYTE: u32 = 0x1401;
pub const RGBA8: u32 = 0x8058;
pub const ELEMENT_ARRAY_BUFFER: u32 = 0x8893;
pub const STATIC_DRAW: u32 = 0x88E4;
pub const FRAGMENT_SHADER: u32 = 0x8B30;
pub const VERTEX_SHADER: u32 = 0x8B31;
pub const LINK_STATUS: u32 = 0x8B82;
pub const RASTERIZER_DISCARD: u32 = 0x8C89;
pub const SEPARATE_ATTRIBS: u32 = 0x8C8D;
pub const TRANSFORM_FEEDBACK_BUFFER: u32 = 0x8C8E;
pub const COLOR_ATTACHMENT0: u32 = 0x8CE0;
pub const FRAMEBUFFER: u32 = 0x8D40;
pub const RENDERBUFFER: u32 = 0x8D41;
pub const GEOMETRY_SHADER: u32 = 0x8DD9;
pub const TESS_EVALUATION_SHADER: u32 = 0x8E87;
pub const TESS_CONTROL_SHADER: u32 = 0x8E88;
pub const SHADER_STORAGE_BUFFER: u32 = 0x90D2;
pub const COMPUTE_SHADER: u32 = 0x91B9;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Calls {
            $(pub $name: unsafe extern "system" fn($($argument),*) $(-> $result)?,)*
        }

        impl Calls {
            pub fn load(system: WindowSystem) -> Option<Self> {
                let name = |name| CString::new(format!("gl{name}")).ok();
                // SAFETY: each field has the type that OpenGL specifies for its function.
                unsafe { Some(Self { $($name: system.function(&name(stringify!($name))?)?,)* }) }
            }
        }
    };
}

functions! {
    AttachShader(u32, u32);
    BeginTransformFeedback(u32);
    BindBuffer(u32, u32);
    BindBufferBase(u32, u32, u32);
    BindBufferRange(u32, u32, u32, isize, isize);
    BindFramebuffer(u32, u32);
    BindRenderbuffer(u32, u32);
    BindVertexArray(u32);
    BufferData(u32, isize, *const u8, u32);
    CompileShader(u32);
    CreateProgram() -> u32;
    CreateShader(u32) -> u32;
    Disable(u32);
    DispatchCompute(u32, u32, u32);
    DrawArrays(u32, i32, u32);
    DrawElements(u32, u32, u32, *const c_void);
    Enable(u32);
    EndTransformFeedback();
    FramebufferRenderbuffer(u32, u32, u32, u32);
    GenBuffers(i32, *mut u32);
    GenFramebuffers(i32, *mut u32);
    GenRenderbuffers(i32, *mut u32);
    GenVertexArrays(i32, *mut u32);
    GetError() -> u32;
    GetProgramInfoLog(u32, i32, *mut i32, *mut u8);
    GetProgramiv(u32, u32, *mut i32);
    LinkProgram(u32);
    RenderbufferStorage(u32, u32, u32, u32);
    Scissor(i32, i32, u32, u32);
    ShaderSource(u32, i32, *const *const u8, *const i32);
    TransformFeedbackVaryings(u32, i32, *const *const c_char, u32);
    UseProgram(u32);
    Viewport(i32, i32, u32, u32);
}
