//! The library that gputally loads into a profiled program.
//!
//! It is a CUDA injection, a Vulkan layer and an OpenCL layer in one. It is a guest: it never
//! blocks the program's threads on I/O, bounds its memory, and turns itself off on a fault.

#[cfg(target_os = "linux")]
mod cuda;
mod guest;
mod opencl;
#[cfg(target_os = "linux")]
mod preload;
mod vulkan;
