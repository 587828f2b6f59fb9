//! The C ABI of AMD's GPUPerfAPI, releases 3.0 to 4.3, translated to gputally's sessions.
//!
//! This crate is internal: its product is the shared library that `gputally gpa` writes out
//! under each of GPUPerfAPI's names. `table` lists every entry of the session libraries.

pub mod boundary;
mod client;
mod counters;
pub mod describe;
pub mod handles;
pub mod logging;
mod native;
pub mod release;
mod sessions;
pub mod stamp;
pub mod status;
mod table;
