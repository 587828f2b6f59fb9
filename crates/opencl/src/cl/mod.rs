//! The thin layer over OpenCL's C interface, which the sessions and the probe share.
//!
//! An [`Object`] is made by an unsafe call that vouches for its handle. Its methods are then safe.

mod event;
mod object;
mod platform;
mod program;
mod queue;
pub mod table;

pub use event::{Event, Progress, Times};
pub use object::{Device, Kind, Object, Platform};
pub use program::{Context, Kernel, Program};
pub use queue::{OUT_OF_ORDER, OwnedQueue, PROFILING, Queue, Word};
pub use table::Table;

use gputally_core::{Error, Result};

/// Any `cl_` object. It is a number, so that it can be a key and cross threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    /// No object.
    pub const NULL: Self = Self(0);
}

/// A `cl_int` result.
pub type Status = i32;
/// `CL_SUCCESS`.
pub const SUCCESS: Status = 0;

fn check(function: &str, status: Status) -> Result<()> {
    match status {
        SUCCESS => Ok(()),
        _ => Err(Error::Driver(format!("{function} failed with OpenCL error {status}"))),
    }
}

fn find<F: Copy>(table: &Table, function: &table::Function<F>) -> Result<F> {
    let lacking = || Error::Unsupported(format!("this OpenCL has no {}", function.name));
    table.get(function).ok_or_else(lacking)
}

/// Calls a function that returns a status. The caller vouches for the arguments.
macro_rules! call {
    ($table:expr, $function:ident($($argument:expr),*)) => {
        $crate::cl::find($table, &$crate::cl::table::$function).and_then(|function| {
            $crate::cl::check(stringify!($function), function($($argument),*))
        })
    };
}

/// Calls a function that returns an object, and takes the place for its status last.
macro_rules! create {
    ($table:expr, $function:ident($($argument:expr),*)) => {
        $crate::cl::find($table, &$crate::cl::table::$function).and_then(|function| {
            let mut status = $crate::cl::SUCCESS;
            let handle = function($($argument,)* &mut status);
            $crate::cl::check(stringify!($function), status).map(|()| handle)
        })
    };
}

use {call, create};
