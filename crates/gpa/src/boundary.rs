//! The edge between C and Rust: the client's pointers, and the guard around every call.
//!
//! The pointer types here have no constructor. A value of one only ever arrives as an argument
//! from C, under GPUPerfAPI's contract: it is null, or valid for what its type and the call's
//! counts say, until the call returns. That contract is why their methods are safe.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::logging::{Level, log};
use crate::status::{Outcome, Refusal, Status};

/// Runs one call of the ABI: logs a refusal, and keeps a panic out of the client.
pub fn guard(function: &str, call: impl FnOnce() -> Outcome) -> Status {
    log(Level::Trace, function);
    let outcome = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| {
        Err(Status::Exception.because("a fault in gputally; please report it"))
    });
    match outcome {
        Ok(()) => Status::Ok,
        Err(Refusal { status: Status::ResultNotReady, .. }) => Status::ResultNotReady,
        Err(Refusal { status, reason }) => {
            log(Level::Error, format_args!("{function}: {reason}"));
            status
        }
    }
}

/// The refusal of a null argument.
pub fn null(what: &str) -> Refusal {
    Status::NullPointer.because(format_args!("{what} is null"))
}

/// Where the client wants a result. It need not be aligned or initialised.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    /// Refuses a null pointer. Call it before work that could not be taken back.
    pub fn check(&self) -> Outcome {
        if self.0.is_null() { Err(null("the pointer for the result")) } else { Ok(()) }
    }

    /// Writes one value.
    pub fn set(&self, value: T) -> Outcome {
        self.set_all(&[value])
    }

    /// Writes values one after another. The call's counts must have promised room for them.
    pub fn set_all(&self, values: &[T]) -> Outcome {
        self.check()?;
        // SAFETY: not null, so valid for these bytes by the module's contract.
        unsafe { self.0.cast::<u8>().copy_from(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    /// What the client left there. Every bit pattern must be a `T`.
    pub fn get(&self) -> Outcome<T> {
        In(self.0).get()
    }

    /// The place `bytes` further on, as another type: for a layout that depends on the release.
    pub fn at<U>(&self, bytes: usize) -> Out<U> {
        Out(if self.0.is_null() { self.0 } else { self.0.wrapping_byte_add(bytes) }.cast())
    }
}

/// Values that the client passes by pointer. Every bit pattern must be a `T`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    /// The one value.
    pub fn get(&self) -> Outcome<T> {
        if self.0.is_null() {
            return Err(null("an argument"));
        }
        // SAFETY: not null, so valid by the module's contract.
        Ok(unsafe { self.0.read_unaligned() })
    }

    /// As many values as the call's count promises. Null will do for none.
    pub fn all(&self, count: usize) -> Outcome<Vec<T>> {
        if self.0.is_null() && count > 0 {
            return Err(null("an array"));
        }
        // SAFETY: not null, so valid for `count` values by the module's contract.
        Ok((0..count).map(|index| unsafe { self.0.add(index).read_unaligned() }).collect())
    }

    /// The pointer itself, where it is a handle of the graphics API.
    pub fn pointer(&self) -> *const T {
        self.0
    }

    /// The same place as another type: for a layout that depends on a flag.
    pub fn cast<U>(&self) -> In<U> {
        In(self.0.cast())
    }
}

/// A NUL-terminated string from the client.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    /// The string.
    pub fn get(&self) -> Outcome<Cow<'_, str>> {
        if self.0.is_null() {
            return Err(null("the name"));
        }
        // SAFETY: not null, so NUL-terminated by the module's contract.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_string_lossy())
    }
}
