//! Workloads with known answers, which check any back end. This crate is internal.
//!
//! An API implements [`Rig`], and [`run`] takes it through every scenario. The tests do that on
//! each back end, and `gputally check` does it on the user's hardware.

#[cfg(feature = "opengl")]
pub mod opengl;
mod report;
mod scenarios;
#[cfg(feature = "vulkan")]
pub mod vulkan;
mod workload;

use gputally_core::{Api, Context, ListKind, Result};

pub use report::{Check, KnownFailure, Outcome, Report};
pub use scenarios::run;
pub use workload::{Expected, LOCAL_SIZE, TARGET_SIZE, VIEWPORT_SIZE, Workload};

/// What a rig records into.
pub type Commands<R> = <<R as Rig>::Api as Api>::Commands;

/// A device that can do the [`Workload`]s through one API.
///
/// An API whose one list is implicit needs only the first three methods.
pub trait Rig {
    /// The API.
    type Api: Api<Commands: Copy + Default>;

    /// The open device.
    fn context(&self) -> &Context<Self::Api>;

    /// Why the device cannot do this work, if it cannot.
    fn lacks(&self, workload: &Workload) -> Option<String>;

    /// Records the work, with whatever it needs around it.
    fn record(&self, commands: Commands<Self>, workload: &Workload);

    /// Whether there are secondary lists, and several lists can be open at once.
    fn has_command_lists(&self) -> bool {
        false
    }

    /// Begins a list.
    fn begin(&self, _kind: ListKind) -> Result<Commands<Self>> {
        Ok(Default::default())
    }

    /// Ends a list.
    fn end(&self, _commands: Commands<Self>) -> Result<()> {
        Ok(())
    }

    /// Records an execution of an ended secondary list.
    fn execute(&self, _primary: Commands<Self>, _secondary: Commands<Self>) {}

    /// Sends an ended primary list to the device, and waits for it.
    fn submit(&self, _commands: Commands<Self>) -> Result<()> {
        Ok(())
    }
}
