//! Profiles as tables, pages and data files, and advice on them: one module for each output.
//!
//! This crate is internal to gputally, and its interface changes between releases.

#![forbid(unsafe_code)]

pub mod csv;
pub mod findings;
pub mod hotspots;
pub mod html;
pub mod json;
pub mod names;
mod report;
pub mod table;
pub mod text;
pub mod units;

pub use report::Report;
