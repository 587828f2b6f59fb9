//! Counter catalogs, formulas, the pass planner and sessions.

#![forbid(unsafe_code)]

mod value;

pub use value::{Quality, Value};
