//! Counter sessions for Direct3D 11 and 12. On other systems than Windows, this crate is empty.
//!
//! This crate is internal: programs use it as `gputally::d3d11` and `gputally::d3d12`.

#![cfg(windows)]

mod backend;
mod com;
pub mod d3d11;
pub mod d3d12;
mod queries;

pub use com::DeviceInfo;

/// Why a Direct3D device has only the query counters.
pub const NO_HARDWARE_COUNTERS: &str =
    "AMD's and other hardware counters do not work on Direct3D yet: count through Vulkan";
