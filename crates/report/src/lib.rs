//! Profiles as tables, pages and data files, and advice on them: one module for each output.
//!
//! This crate is internal to gputally, and its interface changes between releases.

#![forbid(unsafe_code)]

mod coverage;
pub mod csv;
pub mod diff;
pub mod findings;
pub mod folded;
mod glossary;
mod headings;
mod hotspots;
pub mod html;
mod idle;
mod job;
pub mod json;
pub mod names;
pub mod occupancy;
pub mod parquet;
pub mod perfetto;
pub mod pprof;
mod ranks;
pub mod rcp;
mod report;
pub mod sites;
mod steps;
pub mod table;
pub mod text;
mod trust;
pub mod units;

pub use report::{Report, Rows};
