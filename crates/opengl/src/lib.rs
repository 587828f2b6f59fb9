//! Counter sessions for OpenGL and OpenGL ES, on the context that is current.
//!
//! This crate is internal: programs use it as `gputally::opengl`.

mod backend;
mod clock;
mod device;
mod gl;
mod monitor;
mod platform;
mod queries;
mod recorder;
mod support;

use std::marker::PhantomData;
use std::ops::Deref;

use gputally_core::backend::{StreamSource, WithStream};
use gputally_core::{Api, Result, vendor};

pub use device::DeviceInfo;
#[doc(hidden)]
pub use device::{Listed, devices};
#[doc(hidden)]
pub use platform::{Flavour, Headless, WindowSystem};

/// What the probe of `gputally run` counts with.
#[doc(hidden)]
pub mod raw {
    pub use crate::gl::query::{Queries, Reader, Target};
    pub use crate::gl::{Current, Features, Gl};
    pub use crate::platform::current as current_system;
    pub use crate::support::{Method, method, occlusion_targets};
}

use backend::GlBackend;
use gl::Gl;
use monitor::MonitorCounters;

/// OpenGL and OpenGL ES. Their one command list is implicit, so it is named by `()`, and a session
/// stays on the thread of its context.
pub struct OpenGl(PhantomData<*const ()>);

impl Api for OpenGl {
    type Commands = ();

    fn raw((): ()) -> u64 {
        0
    }
}

/// An OpenGL or OpenGL ES context, open for counting.
///
/// Recording and reading results need that context to be current, and are refused otherwise.
/// Drop this and its sessions before the context is destroyed.
pub struct Context {
    context: gputally_core::Context<OpenGl>,
    info: DeviceInfo,
}

impl Context {
    /// Opens the context that is current on this thread, by EGL, GLX or WGL.
    pub fn open() -> Result<Self> {
        // SAFETY: these are the window system's own functions.
        unsafe { Self::open_through(platform::current().ok_or_else(gl::no_context)?) }
    }

    /// Opens the current context of another window system.
    ///
    /// # Safety
    /// The functions must do what EGL's do, for as long as the context or its sessions live.
    #[doc(hidden)]
    pub unsafe fn open_through(system: WindowSystem) -> Result<Self> {
        let (backend, info) = inspect(system)?;
        let context = match info.uuid.filter(|_| info.vendor_id == vendor::NVIDIA) {
            Some(uuid) => {
                let source = gputally_nvidia::stream_source(uuid);
                gputally_core::Context::new(WithStream { backend, source })
            }
            None => gputally_core::Context::new(backend),
        };
        Ok(Self { context, info })
    }

    /// Opens the current context, with streaming samples from `source`.
    #[doc(hidden)]
    pub fn open_with_stream(source: impl StreamSource) -> Result<Self> {
        let (backend, info) = inspect(platform::current().ok_or_else(gl::no_context)?)?;
        Ok(Self { context: gputally_core::Context::new(WithStream { backend, source }), info })
    }

    /// The device and driver.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }
}

impl Deref for Context {
    type Target = gputally_core::Context<OpenGl>;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

/// Asks the current context what it is and what it counts.
fn inspect(system: WindowSystem) -> Result<(GlBackend, DeviceInfo)> {
    let gl = Gl::load(system)?;
    let absent =
        || (Default::default(), Some("the driver has no GL_AMD_performance_monitor".into()));
    let (counters, lacks) = gl.current()?.monitors().map_or_else(absent, MonitorCounters::read);
    let info = DeviceInfo::read(gl.current()?, counters.chip.clone(), lacks);
    Ok((GlBackend::new(gl, counters)?, info))
}
