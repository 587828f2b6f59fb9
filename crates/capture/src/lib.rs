//! Joins the events in a spool into a timeline, and keeps windows of it as profiles.
//!
//! This crate is internal to gputally, and its interface changes between releases.

#![forbid(unsafe_code)]

mod activity;
mod builder;
mod gather;
mod source;
mod stacks;
mod tally;

pub use builder::{Builder, build, open};
