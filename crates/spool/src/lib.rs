//! The append-only records that a profiled process writes.
//!
//! A spool is a folder: the run's [`Settings`], and a file of [`Record`]s for each writer. This
//! crate is internal to gputally, and its interface changes between releases.

#![forbid(unsafe_code)]

mod frame;
pub mod handover;
mod host;
mod reader;
mod record;
mod settings;
mod writer;

pub use frame::MAX_FRAME_BYTES;
pub use host::{now_ns, rank};
pub use reader::{ReadError, Reader, files};
pub use record::*;
pub use settings::{FOLDER_VARIABLE, Mode, Settings};
pub use writer::{Batch, Writer};
