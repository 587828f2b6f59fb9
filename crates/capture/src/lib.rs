//! Joins the events in a spool into a timeline, and keeps windows of it as profiles.
//!
//! This crate is internal to gputally, and its interface changes between releases.

#![forbid(unsafe_code)]

mod activity;
mod builder;
mod gather;
pub mod sampling;
mod source;
mod stacks;
mod tally;
mod vendor;

pub use builder::{Builder, build, open};
pub use vendor::Vendor;
