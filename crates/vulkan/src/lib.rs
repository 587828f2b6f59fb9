//! Counter sessions for Vulkan. Programs use this crate as `gputally::vulkan`.
//!
//! Create the device with [`create_device`], or enable what you want counted yourself, and open a
//! [`Context`] on it.

mod amd;
mod backend;
mod context;
mod driver;
mod joined;
mod options;
mod performance;
mod queries;
mod setup;
#[doc(hidden)]
pub mod spirv;
mod standalone;
mod support;

pub use ash;
pub use context::{Context, Handles, Vulkan};
pub use options::Options;
pub use setup::create_device;

#[doc(hidden)]
pub use {
    amd::{ffi::Features as GpaFeatures, rgp},
    backend::record_reset,
    standalone::{Adapter, Standalone, System},
    support::Support,
};
