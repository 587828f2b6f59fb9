//! Hooks that keep the added profiling and the held events out of the program's sight.
//!
//! A held event may keep its queue and context alive. So before the program counts or gives up
//! its references to those, every event that has completed is let go.

use std::ffi::c_void;

use gputally_opencl::cl::table as cl;
use gputally_opencl::cl::{Event, Handle, PROFILING, SUCCESS, Status, Table};

use super::waits::COMPLETE;
use super::{answer, below, next};
use crate::opencl::queues;
use crate::opencl::record::{self, Tracer};

const PROFILING_INFO_NOT_AVAILABLE: Status = -7;
const CONTEXT_REFERENCE_COUNT: u32 = 0x1080;
const QUEUE_REFERENCE_COUNT: u32 = 0x1092;
const QUEUE_PROPERTIES: u32 = 0x1093;
const QUEUE_PROPERTIES_ARRAY: u32 = 0x1098;
const EVENT_REFERENCE_COUNT: u32 = 0x11d2;
const EVENT_STATUS: u32 = 0x11d3;

pub fn install<const N: usize>(table: &mut Table) {
    table.replace(&cl::clGetContextInfo, context_info::<N>);
    table.replace(&cl::clGetCommandQueueInfo, queue_info::<N>);
    table.replace(&cl::clGetEventInfo, event_info::<N>);
    table.replace(&cl::clGetEventProfilingInfo, event_profiling_info::<N>);
    table.replace(&cl::clReleaseCommandQueue, release_queue::<N>);
    table.replace(&cl::clReleaseContext, release_context::<N>);
}

unsafe extern "system" fn context_info<const N: usize>(
    context: Handle,
    name: u32,
    size: usize,
    out: *mut c_void,
    found: *mut usize,
) -> Status {
    if name == CONTEXT_REFERENCE_COUNT {
        record::release_completed();
    }
    // SAFETY: the program's own arguments.
    unsafe { next::<N, _>(&cl::clGetContextInfo)(context, name, size, out, found) }
}

unsafe extern "system" fn queue_info<const N: usize>(
    queue: Handle,
    name: u32,
    size: usize,
    out: *mut c_void,
    found: *mut usize,
) -> Status {
    let driver = next::<N, _>(&cl::clGetCommandQueueInfo);
    if name == QUEUE_REFERENCE_COUNT {
        record::release_completed();
    }
    // SAFETY: the program's own arguments. Where the driver succeeded, `out` holds its answer.
    unsafe {
        if name == QUEUE_PROPERTIES_ARRAY
            && let Some(asked) = queues::asked_for(queue)
            && driver(queue, name, 0, std::ptr::null_mut(), &mut 0) == SUCCESS
        {
            return answer(&asked, size, out, found);
        }
        let status = driver(queue, name, size, out, found);
        if name == QUEUE_PROPERTIES
            && status == SUCCESS
            && !out.is_null()
            && queues::is_altered(queue)
        {
            out.cast::<u64>().write_unaligned(out.cast::<u64>().read_unaligned() & !PROFILING);
        }
        status
    }
}

unsafe extern "system" fn event_info<const N: usize>(
    event: Handle,
    name: u32,
    size: usize,
    out: *mut c_void,
    found: *mut usize,
) -> Status {
    // SAFETY: the program's own arguments.
    let ask = || unsafe { next::<N, _>(&cl::clGetEventInfo)(event, name, size, out, found) };
    if name != EVENT_REFERENCE_COUNT || out.is_null() {
        let status = ask();
        let is_status = name == EVENT_STATUS && status == SUCCESS && !out.is_null();
        // SAFETY: `out` holds the driver's answer.
        if is_status && unsafe { out.cast::<Status>().read_unaligned() } <= COMPLETE {
            record::with(Tracer::report_awaited);
        }
        return status;
    }
    let (status, is_held) = record::while_holding(event, ask);
    if status == SUCCESS && is_held {
        // SAFETY: `out` holds the driver's count.
        unsafe {
            out.cast::<u32>().write_unaligned(out.cast::<u32>().read_unaligned().saturating_sub(1))
        };
    }
    status
}

unsafe extern "system" fn event_profiling_info<const N: usize>(
    event: Handle,
    name: u32,
    size: usize,
    out: *mut c_void,
    found: *mut usize,
) -> Status {
    // SAFETY: the program's own arguments. The driver checks the event in either call alike.
    let status = unsafe {
        if Event::queue_of(below::<N>(), event).is_ok_and(queues::is_altered) {
            return PROFILING_INFO_NOT_AVAILABLE;
        }
        next::<N, _>(&cl::clGetEventProfilingInfo)(event, name, size, out, found)
    };
    // Only a command that is complete has times.
    if status == SUCCESS {
        record::with(Tracer::report_awaited);
    }
    status
}

unsafe extern "system" fn release_queue<const N: usize>(queue: Handle) -> Status {
    record::release_completed();
    // SAFETY: the program's own argument.
    unsafe { next::<N, _>(&cl::clReleaseCommandQueue)(queue) }
}

unsafe extern "system" fn release_context<const N: usize>(context: Handle) -> Status {
    record::release_completed();
    // SAFETY: the program's own argument.
    unsafe { next::<N, _>(&cl::clReleaseContext)(context) }
}
