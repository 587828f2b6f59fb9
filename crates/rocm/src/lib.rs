//! Bindings to AMD's compute stack, all loaded at run time: the ROCr runtime under HIP and OpenMP,
//! and aqlprofile, which programs the counters.
//!
//! This crate is internal. A handle can be had only from the runtime, and must be used only while
//! the object that it names is alive.

#[macro_use]
mod library;

mod aqlprofile;
mod gpu;
mod hsa;
mod kernel;
mod packet;
mod selection;
pub mod table;
pub mod workload;

use std::fmt;

pub use aqlprofile::{Aqlprofile, CounterPass};
pub use gpu::{Gpu, driver_fault};
pub use hsa::{Agent, Hsa, Pool, Queue, SUCCESS, Signal, Status, Ticks};
pub use kernel::Kernel;
pub use packet::{Dispatch, MarkerCallback, Packet, PacketKind};
pub use selection::Selection;

/// What went wrong, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// What happened.
    pub cause: String,
    /// The command or change that mends it.
    pub fix: Option<String>,
}

/// The result of a call into ROCm.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// A cause with a known fix.
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: Some(fix.into()) }
    }
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self { cause, fix: None }
    }
}

impl From<&str> for Error {
    fn from(cause: &str) -> Self {
        cause.to_owned().into()
    }
}

impl From<gputally_core::Error> for Error {
    fn from(error: gputally_core::Error) -> Self {
        error.to_string().into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.fix.iter().try_for_each(|fix| write!(f, "; {fix}"))
    }
}

impl std::error::Error for Error {}
