//! Counter sessions for Direct3D 11, at feature level 10_0 or later. They have the 29 query counters,
//! and none of AMD's hardware counters, streams or clock modes.
//!
//! COM objects are passed as pointers, so any binding will do. An object of the wrong type, a
//! deferred context or a removed device is refused with the cause.
//!
//! The one command list is implicit, and is named by `()`. Polling uses the immediate context too, so
//! do it on that context's thread. If the timer was disjoint while a list ran, its times are
//! unavailable.

pub use gputally_d3d::DeviceInfo;
pub use gputally_d3d::d3d11::{Context, D3d11};
