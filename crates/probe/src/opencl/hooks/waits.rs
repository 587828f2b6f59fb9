//! Hooks on the ways in which a program learns that its work is done. Each reports that work
//! first, since the program may leave at once. Blocking copies and questions are hooked elsewhere.

use std::ffi::c_void;

use gputally_opencl::cl::{Handle, SUCCESS, Status, Table};
use gputally_spool::CallKind;

use super::next;
use crate::opencl::record::{self, Tracer};

type Callback = unsafe extern "system" fn(Handle, Status, *mut c_void);

/// `CL_COMPLETE`.
pub const COMPLETE: Status = 0;

pub fn install<const N: usize>(table: &mut Table) {
    hook! { table;
        41 clWaitForEvents(count: u32, events: *const Handle) -> Status
            = |driver| wait(|| driver(count, events));
        47 clFinish(queue: Handle) -> Status = |driver| wait(|| driver(queue));
        81 clSetEventCallback(event: Handle, at: Status, callback: Option<Callback>, data: *mut c_void)
            -> Status = |driver| match callback.filter(|_| at == COMPLETE) {
                Some(callback) => with_report(callback, data, |ours, both| driver(event, at, ours, both)),
                None => driver(event, at, callback, data),
            };
    }
}

fn wait(call: impl FnOnce() -> Status) -> Status {
    record::around(CallKind::Wait, call, |tracer, _| tracer.report_awaited())
}

/// Has `register` set a callback that reports, and then calls the program's.
fn with_report(
    callback: Callback,
    data: *mut c_void,
    register: impl FnOnce(Option<Callback>, *mut c_void) -> Status,
) -> Status {
    unsafe extern "system" fn report_first(event: Handle, status: Status, both: *mut c_void) {
        // SAFETY: a callback is called once, with the box that was given up below. The program's
        // gets the arguments that it would have had.
        unsafe {
            let (callback, data) = *Box::from_raw(both.cast::<(Callback, *mut c_void)>());
            record::with(Tracer::report_awaited);
            callback(event, status, data);
        }
    }
    let both = Box::into_raw(Box::new((callback, data)));
    let status = register(Some(report_first), both.cast());
    if status != SUCCESS {
        // SAFETY: the driver refused it, and so will not call it.
        drop(unsafe { Box::from_raw(both) });
    }
    status
}
