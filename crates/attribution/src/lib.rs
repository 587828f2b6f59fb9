//! Gives launches their counters without replaying them, in two ways.
//!
//! - [`sampled`] fits a stream of device-wide samples to a trace, and aims the next burst.
//! - [`exact`] gives successive repetitions successive passes, and joins them.
//!
//! Both work while the program runs, in bounded memory, and touch no driver or file. This crate is
//! internal to gputally.

#![forbid(unsafe_code)]

pub mod exact;
mod kinds;
mod outcome;
pub mod sampled;

pub use kinds::{RowKey, Site};
pub use outcome::{Columns, Outcome, Part};
