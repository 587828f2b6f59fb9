//! The library that gputally loads into a profiled program.
//!
//! It is a CUDA injection, a Vulkan layer, an OpenCL layer, a ROCm tool and hooks on OpenGL in one.
//! It is a guest: it never blocks the program's threads on I/O, bounds its memory, and turns
//! itself off on a fault.

#[cfg(target_os = "linux")]
mod cuda;
mod guest;
#[cfg(target_os = "linux")]
mod hip;
#[cfg(target_os = "linux")]
mod image;
mod opencl;
#[cfg(target_os = "linux")]
mod opengl;
#[cfg(target_os = "linux")]
mod preload;
mod vulkan;
