//! Hooks on kernels and copies. One that is timed gets an event, to which we keep a reference.

use std::ffi::c_void;

use gputally_opencl::cl::table::{self as cl, Function};
use gputally_opencl::cl::{Event, Handle, Object, SUCCESS, Status, Table};
use gputally_spool::{CallKind, Span, now_ns};

use super::{below, next};
use crate::opencl::record::{self, Command, Enqueued, Likeness, Range};

/// What a call says of its command before the driver has looked at it.
pub struct Asked {
    queue: Handle,
    event: *mut Handle,
    blocks: bool,
    likeness: Likeness,
}

impl Asked {
    fn kernel(queue: Handle, event: *mut Handle, kernel: Handle, range: Option<Range>) -> Self {
        Self { queue, event, blocks: false, likeness: Likeness::Kernel(kernel, range) }
    }

    pub fn copy(queue: Handle, event: *mut Handle, blocks: bool, name: &'static str) -> Self {
        Self { queue, event, blocks, likeness: Likeness::Copy(name) }
    }
}

/// Calls `enqueue`, with a place for its event if it is to be timed, and records `command` if the
/// driver accepts it.
///
/// # Safety
/// The queue and the event are the program's arguments to the call that `enqueue` makes.
pub unsafe fn traced(
    table: &'static Table,
    Asked { queue, event, blocks, likeness }: Asked,
    enqueue: impl FnOnce(*mut Handle) -> Status,
    command: impl FnOnce() -> Command,
) -> Status {
    let Some(tracer) = record::tracer().filter(|it| it.recorder.gate().is_open()) else {
        let status = enqueue(event);
        blocks.then(|| record::with(record::Tracer::report_awaited));
        return status;
    };
    let issue = tracer.enqueuing.begin();
    let is_timed =
        tracer.recorder.guard(|| tracer.wants_timing(likeness, issue.start_ns)) == Some(true);
    let mut own = Handle::NULL;
    let enqueued_ns = now_ns();
    let status = enqueue(if is_timed && event.is_null() { &raw mut own } else { event });
    let driver = Span::between(enqueued_ns, now_ns());
    if status != SUCCESS {
        return status;
    }
    // SAFETY: the driver took the queue and made the event, and the program has neither back yet.
    let (queue, event) = unsafe {
        let event = match is_timed {
            true if event.is_null() => Some(Event::adopt(table, own)),
            true => Event::share(table, *event).ok(),
            false => None,
        };
        (Object::new(table, queue), event)
    };
    tracer.recorder.guard(|| {
        let (command, start_ns) = (command(), issue.start_ns);
        tracer.enqueued(Enqueued { queue, command, event, start_ns, driver });
        tracer.recorder.gate().budget().waited(driver.start_ns, driver.end_ns());
        if blocks {
            // What was added until now is the enqueuing call's.
            let elsewhere_ns = now_ns().saturating_sub(start_ns);
            tracer.report_awaited();
            tracer
                .recorder
                .call(tracer.recorder.enter(start_ns).finish(CallKind::Wait, elsewhere_ns));
        }
    });
    status
}

/// # Safety
/// The sizes are null or one for each dimension.
pub unsafe fn range_of(dimensions: u32, global: *const usize, local: *const usize) -> Range {
    let sizes = |list: *const usize| {
        // SAFETY: by the contract.
        let size = |axis| if axis < dimensions as usize { unsafe { *list.add(axis) } } else { 1 };
        (!list.is_null()).then(|| std::array::from_fn(size))
    };
    Range { global: sizes(global).unwrap_or_default(), local: sizes(local) }
}

unsafe extern "system" fn enqueue_kernel<const N: usize>(
    queue: Handle,
    kernel: Handle,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: u32,
    awaited: *const Handle,
    event: *mut Handle,
) -> Status {
    let driver = next::<N, _>(&cl::clEnqueueNDRangeKernel);
    // SAFETY: the program's own arguments. Every driver reads the sizes of up to three dimensions,
    // and the driver has accepted the kernel before it is looked at.
    unsafe {
        let sizes = (1..=3).contains(&dimensions).then(|| range_of(dimensions, global, local));
        traced(
            below::<N>(),
            Asked::kernel(queue, event, kernel, sizes),
            |event| driver(queue, kernel, dimensions, offset, global, local, count, awaited, event),
            || {
                Command::Kernel(
                    Object::new(below::<N>(), kernel),
                    range_of(dimensions, global, local),
                )
            },
        )
    }
}

unsafe extern "system" fn enqueue_task<const N: usize>(
    queue: Handle,
    kernel: Handle,
    count: u32,
    awaited: *const Handle,
    event: *mut Handle,
) -> Status {
    let range = Range { global: [1; 3], local: Some([1; 3]) };
    // SAFETY: as above.
    unsafe {
        traced(
            below::<N>(),
            Asked::kernel(queue, event, kernel, Some(range)),
            |event| next::<N, _>(&cl::clEnqueueTask)(queue, kernel, count, awaited, event),
            || Command::Kernel(Object::new(below::<N>(), kernel), range),
        )
    }
}

/// Hooks each copy: its slot, its name, its arguments between the queue and the wait list, and the
/// one that makes it block.
macro_rules! copies {
    ($table:ident; $($slot:literal $name:ident($($argument:ident: $type:ty),*) $(if $blocks:ident)?;)*) => {$({
        type Signature = unsafe extern "system" fn(Handle, $($type,)* u32, *const Handle, *mut Handle) -> Status;
        // SAFETY: the slots and signatures are those of `cl_icd.h`.
        const FUNCTION: Function<Signature> = unsafe { Function::new($slot, stringify!($name)) };

        unsafe extern "system" fn hook<const N: usize>(
            queue: Handle,
            $($argument: $type,)*
            count: u32,
            awaited: *const Handle,
            event: *mut Handle,
        ) -> Status {
            // SAFETY: the program's own arguments.
            unsafe {
                let enqueue = |event| next::<N, _>(&FUNCTION)(queue, $($argument,)* count, awaited, event);
                let asked = Asked::copy(queue, event, false $(|| $blocks != 0)?, stringify!($name));
                traced(below::<N>(), asked, enqueue, || Command::Copy(stringify!($name)))
            }
        }
        $table.replace(&FUNCTION, hook::<N>);
    })*};
}

/// The same for maps, which return an address and have a place for their status.
macro_rules! maps {
    ($table:ident; $($slot:literal $name:ident($($argument:ident: $type:ty),*) $(if $blocks:ident)?;)*) => {$({
        type Signature =
            unsafe extern "system" fn(Handle, $($type,)* u32, *const Handle, *mut Handle, *mut Status) -> Memory;
        // SAFETY: the slots and signatures are those of `cl_icd.h`.
        const FUNCTION: Function<Signature> = unsafe { Function::new($slot, stringify!($name)) };

        unsafe extern "system" fn hook<const N: usize>(
            queue: Handle,
            $($argument: $type,)*
            count: u32,
            awaited: *const Handle,
            event: *mut Handle,
            status: *mut Status,
        ) -> Memory {
            let (mut mapped, mut own) = (std::ptr::null(), SUCCESS);
            let status = if status.is_null() { &raw mut own } else { status };
            // SAFETY: the program's own arguments, with a place for the status if it had none.
            unsafe {
                let enqueue = |event| {
                    mapped = next::<N, _>(&FUNCTION)(queue, $($argument,)* count, awaited, event, status);
                    *status
                };
                let asked = Asked::copy(queue, event, false $(|| $blocks != 0)?, stringify!($name));
                traced(below::<N>(), asked, enqueue, || Command::Copy(stringify!($name)));
            }
            mapped
        }
        $table.replace(&FUNCTION, hook::<N>);
    })*};
}

type Memory = *const c_void;
/// An origin or a region: three sizes.
type Box3 = *const usize;

pub fn install<const N: usize>(table: &mut Table) {
    table.replace(&cl::clEnqueueNDRangeKernel, enqueue_kernel::<N>);
    table.replace(&cl::clEnqueueTask, enqueue_task::<N>);
    hook! { table;
        61 clEnqueueNativeKernel(queue: Handle, function: Memory, data: Memory, size: usize, length: u32,
            objects: Memory, places: Memory, count: u32, awaited: Memory, event: *mut Handle) -> Status
            = |driver| traced(below::<N>(),
                Asked::kernel(queue, event, Handle(function as usize), None),
                |event| driver(queue, function, data, size, length, objects, places, count, awaited, event),
                || Command::Native,
            );
    }
    copies! { table;
        48 clEnqueueReadBuffer(from: Handle, blocks: u32, offset: usize, size: usize, to: Memory) if blocks;
        49 clEnqueueWriteBuffer(to: Handle, blocks: u32, offset: usize, size: usize, from: Memory) if blocks;
        50 clEnqueueCopyBuffer(from: Handle, to: Handle, from_at: usize, to_at: usize, size: usize);
        51 clEnqueueReadImage(from: Handle, blocks: u32, at: Box3, region: Box3, row: usize, slice: usize, to: Memory) if blocks;
        52 clEnqueueWriteImage(to: Handle, blocks: u32, at: Box3, region: Box3, row: usize, slice: usize, from: Memory) if blocks;
        53 clEnqueueCopyImage(from: Handle, to: Handle, from_at: Box3, to_at: Box3, region: Box3);
        54 clEnqueueCopyImageToBuffer(from: Handle, to: Handle, from_at: Box3, region: Box3, to_at: usize);
        55 clEnqueueCopyBufferToImage(from: Handle, to: Handle, from_at: usize, to_at: Box3, region: Box3);
        58 clEnqueueUnmapMemObject(of: Handle, mapped: Memory);
        72 clEnqueueAcquireGLObjects(length: u32, objects: *const Handle);
        73 clEnqueueReleaseGLObjects(length: u32, objects: *const Handle);
        86 clEnqueueReadBufferRect(from: Handle, blocks: u32, from_at: Box3, to_at: Box3, region: Box3,
            from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: Memory) if blocks;
        87 clEnqueueWriteBufferRect(to: Handle, blocks: u32, to_at: Box3, from_at: Box3, region: Box3,
            to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: Memory) if blocks;
        88 clEnqueueCopyBufferRect(from: Handle, to: Handle, from_at: Box3, to_at: Box3, region: Box3,
            from_row: usize, from_slice: usize, to_row: usize, to_slice: usize);
        102 clEnqueueFillBuffer(to: Handle, pattern: Memory, pattern_size: usize, offset: usize, size: usize);
        103 clEnqueueFillImage(to: Handle, colour: Memory, at: Box3, region: Box3);
        104 clEnqueueMigrateMemObjects(length: u32, objects: *const Handle, flags: u64);
        120 clEnqueueAcquireEGLObjectsKHR(length: u32, objects: *const Handle);
        121 clEnqueueReleaseEGLObjectsKHR(length: u32, objects: *const Handle);
        129 clEnqueueSVMMemcpy(blocks: u32, to: Memory, from: Memory, size: usize) if blocks;
        130 clEnqueueSVMMemFill(to: Memory, pattern: Memory, pattern_size: usize, size: usize);
        131 clEnqueueSVMMap(blocks: u32, flags: u64, at: Memory, size: usize) if blocks;
        132 clEnqueueSVMUnmap(at: Memory);
        139 clEnqueueSVMMigrateMem(length: u32, starts: *const Memory, sizes: *const usize, flags: u64);
    }
    maps! { table;
        56 clEnqueueMapBuffer(of: Handle, blocks: u32, flags: u64, offset: usize, size: usize) if blocks;
        57 clEnqueueMapImage(of: Handle, blocks: u32, flags: u64, at: Box3, region: Box3,
            row: *mut usize, slice: *mut usize) if blocks;
    }
}
