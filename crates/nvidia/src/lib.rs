//! NVIDIA's counters, through CUPTI, whatever API does the work.
//!
//! This crate is internal: programs use what `gputally` re-exports.

mod catalog;
mod clock;
pub mod cuda;
pub mod cupti;
mod driver;
mod error;
mod memory;
mod platform;
mod portable;
mod selection;
mod stream;
mod turn;

pub use catalog::{arch_catalog, catalog, event_names, is_additive, raw};
pub use clock::UnixClock;
pub use cupti::activity::{serial_trace_overhead, tracer_instructions};
pub use driver::{Context, Driver, Gpu};
pub use error::{Error, Result};
pub use memory::memory_in_use;
pub use portable::{default_counters, is_portable, sets, upper_bound};
pub use selection::Selection;
pub use stream::stream_source;
pub use turn::Turn;
