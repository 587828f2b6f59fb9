//! Counter sessions for Direct3D 12. They have the 29 query counters, and none of AMD's hardware
//! counters, streams or clock modes.
//!
//! COM objects are passed as pointers, so any binding will do. An object of the wrong type, another
//! device's list or a removed device is refused with the cause. Lists may be recorded on many threads
//! at once. End sampling on a list before its `Close`.
//!
//! | List | Has |
//! | --- | --- |
//! | Direct | Every counter |
//! | Compute | The time |
//! | Copy | The time, where the device has timestamps on copy queues |
//! | Bundle | Nothing: Direct3D 12 allows no query in one. Its samples can be copied, and are unavailable. Put the sample around `ExecuteBundle` |
//!
//! Under Wine each timestamp is followed by another, since Mesa's CPU driver takes them late.

pub use gputally_d3d::DeviceInfo;
pub use gputally_d3d::d3d12::{Context, D3d12};
