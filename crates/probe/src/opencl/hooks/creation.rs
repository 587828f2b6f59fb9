//! Hooks on making contexts and queues.

use std::ffi::c_void;

use gputally_opencl::cl::table::{self as cl, Notify};
use gputally_opencl::cl::{Context, Handle, Object, PROFILING, Status, Table};

use super::{below, next};
use crate::opencl::{queues, record};

/// No extension makes a list of queue properties nearly this long.
const MOST_PROPERTIES: usize = 256;

pub fn install<const N: usize>(table: &mut Table) {
    table.replace(&cl::clCreateContext, create_context::<N>);
    table.replace(&cl::clCreateContextFromType, create_context_from_type::<N>);
    table.replace(&cl::clCreateCommandQueue, create_queue::<N>);
    table.replace(&cl::clCreateCommandQueueWithProperties, create_queue_with_properties::<N>);
}

unsafe extern "system" fn create_context<const N: usize>(
    properties: *const isize,
    count: u32,
    devices: *const Handle,
    notify: Notify,
    data: *mut c_void,
    status: *mut Status,
) -> Handle {
    // SAFETY: the program's own arguments, and the context that the driver made of them.
    unsafe {
        context_made::<N>(next::<N, _>(&cl::clCreateContext)(
            properties, count, devices, notify, data, status,
        ))
    }
}

unsafe extern "system" fn create_context_from_type<const N: usize>(
    properties: *const isize,
    kind: u64,
    notify: Notify,
    data: *mut c_void,
    status: *mut Status,
) -> Handle {
    // SAFETY: as above.
    unsafe {
        context_made::<N>(next::<N, _>(&cl::clCreateContextFromType)(
            properties, kind, notify, data, status,
        ))
    }
}

/// Devices are declared this early so that the launcher's sampler runs before the first launch.
unsafe fn context_made<const N: usize>(context: Handle) -> Handle {
    if context != Handle::NULL {
        // SAFETY: the program has yet to get the context, and so cannot release it.
        let context = unsafe { Object::<Context>::new(below::<N>(), context) };
        record::start(|tracer| {
            context.devices().into_iter().flatten().for_each(|it| drop(tracer.device(it)));
        });
    }
    context
}

unsafe extern "system" fn create_queue<const N: usize>(
    context: Handle,
    device: Handle,
    bits: u64,
    status: *mut Status,
) -> Handle {
    // SAFETY: the program's own arguments, with or without one more property.
    let create =
        |bits| unsafe { next::<N, _>(&cl::clCreateCommandQueue)(context, device, bits, status) };
    let altered = (bits & PROFILING == 0).then_some(|| create(bits | PROFILING));
    // SAFETY: both give a new queue or null.
    unsafe { make_queue::<N>(altered, || create(bits), Vec::new()) }
}

unsafe extern "system" fn create_queue_with_properties<const N: usize>(
    context: Handle,
    device: Handle,
    properties: *const u64,
    status: *mut Status,
) -> Handle {
    let driver = next::<N, _>(&cl::clCreateCommandQueueWithProperties);
    // SAFETY: the program's own arguments, with its list or ours.
    let create = |properties| unsafe { driver(context, device, properties, status) };
    // SAFETY: the program's list is null, or pairs that end with 0.
    let asked = unsafe { read_properties(properties) };
    let ours = asked.as_deref().and_then(queues::with_profiling);
    let altered = ours.as_ref().map(|ours| || create(ours.as_ptr()));
    // SAFETY: both give a new queue or null.
    unsafe { make_queue::<N>(altered, || create(properties), asked.unwrap_or_default()) }
}

/// If the altered call fails, the program gets the result of its own.
unsafe fn make_queue<const N: usize>(
    altered: Option<impl FnOnce() -> Handle>,
    unaltered: impl FnOnce() -> Handle,
    asked: Vec<u64>,
) -> Handle {
    let altered = altered.map(|create| create()).filter(|&queue| queue != Handle::NULL);
    let queue = altered.unwrap_or_else(unaltered);
    if queue != Handle::NULL {
        queues::created(queue, altered.map(|_| asked));
        // SAFETY: the program has yet to get the queue, and so cannot release it.
        let object = unsafe { Object::new(below::<N>(), queue) };
        record::start(|tracer| drop(tracer.add_queue(object)));
    }
    queue
}

/// The list with its final 0; `None` if it is too long to be one.
unsafe fn read_properties(list: *const u64) -> Option<Vec<u64>> {
    if list.is_null() {
        return Some(Vec::new());
    }
    // SAFETY: the caller's list goes on at least to its first name that is 0.
    unsafe {
        let end = (0..MOST_PROPERTIES).step_by(2).find(|&index| *list.add(index) == 0)?;
        Some(std::slice::from_raw_parts(list, end + 1).to_vec())
    }
}
