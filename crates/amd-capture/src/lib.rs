//! AMD behind [`Vendor`](gputally_capture::Vendor): its Radeons, and its compute stack.
//!
//! This crate is internal to gputally, and its interface changes between releases.

#![forbid(unsafe_code)]

mod radeon;
mod rocm;

pub use radeon::Radeon;
pub use rocm::Rocm;
