//! The Vulkan layer under real programs, on the CPU driver, with the validation layer below it.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the validation layer checks each call")]

mod all_work;
mod buffers;
mod calls;
mod devices;
mod exact;
mod exits;
mod harness;
#[cfg(unix)]
mod host;
mod install;
mod names;
mod passes;
mod profile;
mod program;
mod windows;
mod work;
