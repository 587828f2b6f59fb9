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
//!
//! # Sample types
//!
//! | [`SampleType`] | Passes | A [`Sample`] has |
//! | --- | --- | --- |
//! | `Discrete` | Any number | `values()` |
//! | `Streaming` | One | `stream()`, with values for each interval; `values()` are over all of it |
//! | `Instructions` | One, with no counters | `instructions()`: program counters on NVIDIA, a thread trace on AMD |
//! | `StreamingAndInstructions` | One | Both |
//!
//! Choose one with [`Context::plan_for`], and give its [`Settings`] to [`Context::session_with`].
//! `gputally devices` shows which types each device has.
//!
//! A stream has no total if it overflowed, or if the work was shorter than its interval. A ratio
//! that the driver computes has no value in a sample that was continued over several lists.

pub use gputally_core::{
    Api, Catalog, ClockMode, CommandList, Context, Counter, DataType, Error, InstructionHit,
    Instructions, Interval, Limit, ListHandle, ListKind, MissingCounter, Pass, PassPlan, Pending,
    Plan, PlanOptions, Quality, Result, Results, Sample, SampleId, SampleType, SecondaryList,
    Session, SessionHandle, SessionState, Settings, Source, Stream, Unit, Uuid, Value,
};

#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(all(windows, feature = "d3d"))]
pub mod d3d11;
#[cfg(all(windows, feature = "d3d"))]
pub mod d3d12;
#[cfg(feature = "opencl")]
pub mod opencl;
#[cfg(feature = "opengl")]
pub mod opengl;
#[cfg(feature = "vulkan")]
pub mod vulkan;
