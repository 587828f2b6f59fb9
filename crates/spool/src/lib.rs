//! The append-only records that a profiled process writes.
//!
//! A spool is a folder: the run's [`Settings`] and [`Control`], and for each [`Writer`] a head and
//! segments of [`Record`]s. This crate is internal to gputally, and its interface changes between
//! releases.

#![deny(unsafe_code)]

mod control;
mod counted;
mod errand;
mod frame;
pub mod handover;
mod head;
mod host;
#[expect(unsafe_code, reason = "it maps files")]
mod mapping;
mod numbered;
#[cfg_attr(windows, path = "platform_windows.rs")]
#[cfg_attr(unix, expect(unsafe_code, reason = "it calls the system"))]
mod platform;
mod portable;
mod reader;
mod record;
mod segment;
mod settings;
#[cfg_attr(windows, path = "threads_windows.rs")]
#[cfg_attr(unix, expect(unsafe_code, reason = "it calls the system"))]
mod threads;
mod value;
mod writer;

pub use control::{Control, Unrecorded};
pub use errand::apart;
pub use frame::{Decoder, FrameSource};
pub use head::files;
pub use host::{job, now_ns, rank, ranks};
pub use numbered::{LabelPattern, label_patterns, without_counters};
pub use portable::Portable;
pub use reader::{ReadError, Reader, WriterState};
pub use record::*;
pub use segment::segments;
pub use settings::{FOLDER_VARIABLE, Mode, Settings};
#[cfg(unix)]
pub use threads::{block_signals, leave_descriptors};
pub use value::{Reason, Value};
pub use writer::Writer;
