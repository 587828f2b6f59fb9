//! The functions that stand in the dispatch table.
//!
//! Each has the contract of the OpenCL function whose place it takes, and passes the program's
//! arguments on as they are. A handle is looked at only after the driver has accepted it.
//!
//! A hook has no argument that says which table it was called through, so there is a copy of each
//! for every table: `N` is its place in `BELOW`.

/// Hooks functions, as `slot name(arguments) -> result = |driver| body;`. A body is unsafe code
/// that passes the program's own arguments to `driver`.
macro_rules! hook {
    ($table:ident; $($slot:literal $name:ident($($argument:ident: $type:ty),*) -> $result:ty
        = |$driver:ident| $body:expr;)*) => {$({
        type Signature = unsafe extern "system" fn($($type),*) -> $result;
        const FUNCTION: gputally_opencl::cl::table::Function<Signature> =
            // SAFETY: the slots and signatures are those of `cl_icd.h`.
            unsafe { gputally_opencl::cl::table::Function::new($slot, stringify!($name)) };

        unsafe extern "system" fn hook<const N: usize>($($argument: $type),*) -> $result {
            let $driver = next::<N, _>(&FUNCTION);
            // SAFETY: the contract of the function whose place this takes.
            unsafe { $body }
        }
        $table.replace(&FUNCTION, hook::<N>);
    })*};
}

mod command_buffers;
mod creation;
mod enqueue;
mod extensions;
mod hiding;
mod memory;
mod programs;
mod waits;

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use gputally_opencl::cl::table::Function;
use gputally_opencl::cl::{SUCCESS, Status, Table};

use super::{platform, record};

pub const INVALID_VALUE: Status = -30;

/// The loader's table, or without layers, each driver's.
static BELOW: [AtomicPtr<Table>; 4] = [const { AtomicPtr::new(ptr::null_mut()) }; 4];
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// A table whose hooks lead to `below`; `None` if this run records nothing, or no place is left.
/// The libraries that `below` leads into stay loaded, since the probe's thread calls them.
pub fn over(below: Table) -> Option<Table> {
    let place = record::is_wanted().then(|| TAKEN.fetch_add(1, Ordering::Relaxed))?;
    platform::keep_loaded(below.slots());
    let install =
        [install::<0>, install::<1>, install::<2>, install::<3>].into_iter().nth(place)?;
    let mut hooked = below.clone();
    BELOW[place].store(Box::into_raw(Box::new(below)), Ordering::Release);
    install(&mut hooked);
    Some(hooked)
}

/// Frees every place, once no table holds a hook.
pub fn forget_all() {
    TAKEN.store(0, Ordering::Relaxed);
}

fn install<const N: usize>(table: &mut Table) {
    creation::install::<N>(table);
    enqueue::install::<N>(table);
    extensions::install::<N>(table);
    hiding::install::<N>(table);
    memory::install::<N>(table);
    programs::install::<N>(table);
    waits::install::<N>(table);
}

fn below<const N: usize>() -> &'static Table {
    // SAFETY: `over` stored a leaked table here before any hook with this `N` was handed out.
    unsafe { &*BELOW[N].load(Ordering::Acquire) }
}

/// The function that a hook took the place of.
fn next<const N: usize, F: Copy>(function: &Function<F>) -> F {
    below::<N>().get(function).expect("`Table::replace` hooks only slots that hold a function")
}

/// Answers a `clGet...Info` call with these items.
///
/// # Safety
/// `out` is null or has room for `size` bytes, and `found` is null or a place for a size.
pub unsafe fn answer<T>(items: &[T], size: usize, out: *mut c_void, found: *mut usize) -> Status {
    let needed = size_of_val(items);
    if !out.is_null() && size < needed {
        return INVALID_VALUE;
    }
    // SAFETY: by the contract.
    unsafe {
        if !out.is_null() {
            ptr::copy_nonoverlapping(items.as_ptr().cast::<u8>(), out.cast(), needed);
        }
        if !found.is_null() {
            *found = needed;
        }
    }
    SUCCESS
}
