//! AMD's counter catalogs and hardware limits, whatever the API.
//!
//! This crate is internal. The data is under `catalogs/`. Its event numbers, limits and formulas are
//! those of AMD's GPUPerfAPI 4.3 for Radeons, and of ROCm's profilers for Instinct GPUs. Its device
//! ids are theirs, and those of AMD's device_info. All are under the MIT licence.

#![forbid(unsafe_code)]

mod blocks;
mod catalog;
mod gpu;
mod instinct;
mod select;

pub use gpu::{DriverBlock, Generation, Gpu};
pub use instinct::Instinct;
pub use select::{Select, Timer, TimerPart, select, stage_mask, timer};

/// The cells of each line of a data table, without its comments.
fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split_ascii_whitespace().collect())
}

/// A number in a built-in table, all of which the tests read.
fn number<T: std::str::FromStr>(cell: &str) -> T {
    cell.parse().unwrap_or_else(|_| panic!("a built-in table has {cell:?} for a number"))
}
