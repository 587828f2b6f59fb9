//! The OpenCL layer: it times every kernel and copy by its event.
//!
//! `hooks` stand between the program and the driver, and keep what they add out of the program's
//! sight. `record` turns completed events into records. `layer` and `old_loader` are the two ways in.

mod hooks;
mod layer;
mod old_loader;
#[cfg_attr(windows, path = "platform_windows.rs")]
mod platform;
mod queues;
mod record;
