//! The library as a whole: starting, stopping, its version and the names of its enums.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering};

use super::context;
use crate::boundary::Out;
use crate::client::Client;
use crate::describe;
use crate::stamp::Release;
use crate::status::{Outcome, Refusal, Status};

static INITIALIZED: AtomicBool = AtomicBool::new(false);

/// `GpaInitialize`. Its flags prepare AMD's Direct3D driver, and change nothing here.
pub fn initialize(flags: u32) -> Outcome {
    if !matches!(flags, 0 | 1 | 3) {
        return Err(Status::InvalidParameter.because(format_args!("{flags:#x} is no known flag")));
    }
    if INITIALIZED.swap(true, Ordering::AcqRel) {
        return Err(Status::GpaAlreadyInitialized.because("the library is initialised already"));
    }
    Ok(())
}

/// `GpaDestroy`: closes every context.
pub fn destroy() -> Outcome {
    if !INITIALIZED.swap(false, Ordering::AcqRel) {
        return Err(not_initialized());
    }
    context::close_all();
    Ok(())
}

/// Refuses a call before `GpaInitialize`.
pub fn check_initialized() -> Outcome {
    INITIALIZED.load(Ordering::Acquire).then_some(()).ok_or_else(not_initialized)
}

fn not_initialized() -> Refusal {
    Status::GpaNotInitialized.because("call GpaInitialize first")
}

/// `GpaGetVersion`: the release that the library answers as.
pub fn version(client: Client, outs: [Out<u32>; 4]) -> Outcome {
    let Release(major, minor) = client.release();
    outs.iter().try_for_each(Out::check)?;
    outs.iter().zip([major, minor, 0, 0]).try_for_each(|(out, number)| out.set(number.into()))
}

/// `GpaGetDataTypeAsStr`.
pub fn data_type_name(data_type: u32, out: Out<*const c_char>) -> Outcome {
    out.set(name_of(&describe::DATA_TYPES, data_type, "data type")?)
}

/// `GpaGetUsageTypeAsStr`.
pub fn usage_name(client: Client, usage: u32, out: Out<*const c_char>) -> Outcome {
    out.set(name_of(describe::usages(client.release()), usage, "usage")?)
}

fn name_of(names: &[&'static CStr], value: u32, what: &str) -> Outcome<*const c_char> {
    let unknown = || Status::InvalidParameter.because(format_args!("{value} is no {what}"));
    Ok(names.get(value as usize).ok_or_else(unknown)?.as_ptr())
}
