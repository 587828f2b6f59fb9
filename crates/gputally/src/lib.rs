//! GPU performance counters for a program's own work.
//!
//! Each API has a module, behind a feature of its name, whose `Context` opens a device. The rest is
//! the same for all of them: plan some counters, repeat the work once for each pass, and mark the
//! pieces that you want measured as samples.
//!
//! ```no_run
//! # #[cfg(feature = "vulkan")]
//! # mod example {
//! use std::time::Duration;
//!
//! use gputally::vulkan::{self, ash::vk};
//! use gputally::SampleId;
//!
//! fn measure(context: &vulkan::Context) -> gputally::Result<()> {
//!     let plan = context.plan(["time_ns", "fragment_invocations"])?;
//!     let session = context.session(&plan)?;
//!     for pass in session.passes() {
//!         let commands = begin_commands();
//!         let mut list = pass.command_list(commands)?;
//!         list.sample(SampleId(1), || draw_scene(commands))?;
//!         list.end()?;
//!         submit(commands);
//!     }
//!     let results = session.end()?.wait(Duration::from_secs(5))?;
//!     println!("{:?}", results.sample(SampleId(1))?.value("fragment_invocations")?);
//!     Ok(())
//! }
//! # fn begin_commands() -> vk::CommandBuffer { unimplemented!() }
//! # fn draw_scene(_: vk::CommandBuffer) {}
//! # fn submit(_: vk::CommandBuffer) {}
//! # }
//! ```
//!
//! A [`Value`] is a number with how it is known, or the reason why there is none: never a silent 0.
//! Drivers are loaded at run time, so no feature needs an SDK to build.

pub use gputally_core::{
    Api, Catalog, ClockMode, CommandList, Context, Counter, DataType, Error, InstructionHit,
    Instructions, Interval, Limit, ListHandle, ListKind, MissingCounter, Pass, PassPlan, Pending,
    Plan, PlanOptions, Quality, Result, Results, Sample, SampleId, SampleType, SecondaryList,
    Session, SessionHandle, SessionState, Settings, Source, Stream, Unit, Uuid, Value,
};

/// Counter sessions for Vulkan.
#[cfg(feature = "vulkan")]
pub mod vulkan {
    pub use gputally_vulkan::{Context, Handles, Options, Vulkan, ash, create_device};
}

/// Counter sessions for OpenGL and OpenGL ES, on the context that is current.
#[cfg(feature = "opengl")]
pub mod opengl {
    pub use gputally_opengl::{Context, DeviceInfo, OpenGl};
}

/// Counter sessions for OpenCL, on one command queue.
#[cfg(feature = "opencl")]
pub mod opencl {
    pub use gputally_opencl::{Context, DeviceInfo, OpenCl};
}

/// Counter sessions for Direct3D 11.
#[cfg(all(windows, feature = "d3d"))]
pub mod d3d11 {
    pub use gputally_d3d::DeviceInfo;
    pub use gputally_d3d::d3d11::{Context, D3d11};
}

/// Counter sessions for Direct3D 12.
#[cfg(all(windows, feature = "d3d"))]
pub mod d3d12 {
    pub use gputally_d3d::DeviceInfo;
    pub use gputally_d3d::d3d12::{Context, D3d12};
}

/// Counter sessions for CUDA.
///
/// A sample holds all work that the context is given while it is open, on any stream. Its ends wait
/// for that work, so keep kernels that wait for one another within one sample.
#[cfg(feature = "cuda")]
pub mod cuda {
    pub use gputally_cuda::{Context, Cuda};
}
