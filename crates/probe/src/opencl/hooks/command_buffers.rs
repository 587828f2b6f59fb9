//! Hooks on `cl_khr_command_buffer`, whose functions a program gets by name. Only those are hooked
//! that every version of the extension has with the same arguments.
//!
//! Each platform has functions of its own, so there is a copy of each hook for a few: `M` is its
//! place in that hook's `DRIVERS`.

use std::ffi::c_void;
use std::sync::OnceLock;

use gputally_opencl::cl::{self, Handle, Object, SUCCESS, Status, Table};
use gputally_spool::now_ns;

use super::enqueue::range_of;
use crate::opencl::record::{self, Command};

type Pointer = *const c_void;

const MOST_DRIVERS: usize = 4;

/// Gives the address of a hook that leads to `$found`; `None` if no place is left.
macro_rules! hook_over {
    ($below:ident, $found:ident; ($($argument:ident: $type:ty),*) -> $result:ty
        = |$table:pat_param, $driver:ident| $body:expr) => {{
        type Signature = unsafe extern "system" fn($($type),*) -> $result;
        static DRIVERS: [OnceLock<(usize, &Table)>; MOST_DRIVERS] =
            [const { OnceLock::new() }; MOST_DRIVERS];

        unsafe extern "system" fn hook<const M: usize>($($argument: $type),*) -> $result {
            let &(address, $table) = DRIVERS[M].wait();
            // SAFETY: the driver gave the address for this function's name. The body passes on the
            // program's own arguments, and looks at them only once the driver has accepted them.
            unsafe {
                let function = std::mem::transmute::<usize, Signature>(address);
                let $driver = || function($($argument),*);
                $body
            }
        }
        let hooks: [Signature; MOST_DRIVERS] = [hook::<0>, hook::<1>, hook::<2>, hook::<3>];
        let takes = |place: &OnceLock<_>| place.get_or_init(|| ($found as usize, $below)).0 == $found as usize;
        DRIVERS.iter().position(takes).map(|place| hooks[place] as Pointer)
    }};
}

/// What the program gets for `name`, for which the driver has `found`; `None` if no place is left.
pub fn substitute(below: &'static Table, name: &[u8], found: Pointer) -> Option<Pointer> {
    match name {
        b"clCreateCommandBufferKHR" => hook_over! { below, found;
            (count: u32, queues: *const Handle, properties: Pointer, status: Pointer) -> Handle
            = |table, driver| {
                let buffer = driver();
                if buffer != Handle::NULL && let Some(queue) = first_queue(table, count, queues) {
                    record::start(|it| it.command_buffers.created(it, buffer, queue));
                }
                buffer
            }
        },
        b"clRetainCommandBufferKHR" => hook_over! { below, found;
            (buffer: Handle) -> Status = |_, driver| {
                record::with(|it| it.command_buffers.change_references(buffer, 1));
                driver()
            }
        },
        b"clReleaseCommandBufferKHR" => hook_over! { below, found;
            (buffer: Handle) -> Status = |_, driver| {
                record::with(|it| it.command_buffers.change_references(buffer, -1));
                driver()
            }
        },
        b"clCommandNDRangeKernelKHR" => hook_over! { below, found;
            (buffer: Handle, queue: Handle, properties: Pointer, kernel: Handle, dimensions: u32,
                offset: Pointer, global: *const usize, local: *const usize, count: u32,
                awaited: Pointer, point: Pointer, mutable: Pointer) -> Status
            = |table, driver| {
                let status = driver();
                if status == SUCCESS {
                    let queue = (queue != Handle::NULL).then(|| Object::new(table, queue));
                    let range = range_of(dimensions, global, local);
                    let kernel = Command::Kernel(Object::new(table, kernel), range);
                    record::with(|it| it.command_buffers.add(it, buffer, queue, kernel));
                }
                status
            }
        },
        b"clEnqueueCommandBufferKHR" => hook_over! { below, found;
            (length: u32, queues: *const Handle, buffer: Handle, count: u32, awaited: Pointer,
                event: Pointer) -> Status
            = |table, driver| {
                let tracer = record::started().filter(|it| it.recorder.gate().is_open());
                let Some(issue) = tracer.map(|it| it.enqueuing.begin()) else { return driver() };
                let status = driver();
                let times = (issue.start_ns, now_ns().saturating_sub(issue.start_ns));
                if status == SUCCESS {
                    let queue = first_queue(table, length, queues);
                    record::with(|it| it.command_buffers.enqueued(it, buffer, queue, times));
                }
                status
            }
        },
        _ => Some(found),
    }
}

/// # Safety
/// The driver has just accepted the list, and its queues outlive the result.
unsafe fn first_queue(
    table: &'static Table,
    count: u32,
    queues: *const Handle,
) -> Option<Object<cl::Queue>> {
    // SAFETY: by the contract.
    (count > 0 && !queues.is_null()).then(|| unsafe { Object::new(table, *queues) })
}
