//! The C ABI of AMD's GPUPerfAPI, releases 3.0 to 4.3, translated to gputally's sessions.
//!
//! This crate is internal: its product is the shared library that `gputally gpa` writes out
//! under each of GPUPerfAPI's names. `table` lists every entry of the session libraries.

mod boundary;
mod client;
mod counters;
mod describe;
mod handles;
mod logging;
mod native;
mod release;
mod sessions;
pub mod stamp;
mod status;
mod table;
