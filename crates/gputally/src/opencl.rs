//! Counter sessions for OpenCL, on one command queue, which is named by `()`.
//!
//! A sample is the time between two barriers on the queue, so it includes any time that the queue
//! waits for the host. Each end is timed by filling one word of memory, which adds a few microseconds.

pub use gputally_opencl::{Context, DeviceInfo, OpenCl};
