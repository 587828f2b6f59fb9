//! The C ABI of AMD's GPUPerfAPI, releases 3.0 to 4.3, translated to gputally's sessions.
//!
//! This crate is internal: its product is the shared library that `gputally gpa` writes out
//! under each of GPUPerfAPI's names.

pub mod boundary;
mod counters;
pub mod handles;
pub mod logging;
pub mod release;
pub mod stamp;
pub mod status;
