//! Hooks on the program's allocations. The level in use is known where a context has one device.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use gputally_opencl::cl::table::{Function, GetInfo};
use gputally_opencl::cl::{Context, Handle, Object, SUCCESS, Status, Table};
use gputally_spool::CallKind;

use super::{below, next};
use crate::opencl::record::{self, Device, Tracer};

type Pointer = *const c_void;
type Destructor = unsafe extern "system" fn(Handle, *mut c_void);

const FLAGS: u32 = 0x1101;
const SIZE: u32 = 0x1102;
const ASSOCIATED_OBJECT: u32 = 0x1107;
/// `CL_MEM_USE_HOST_PTR` and `CL_MEM_ALLOC_HOST_PTR`.
const ON_HOST: u64 = 8 | 16;

// SAFETY: the slot and signature are those of `cl_icd.h`.
const INFO: Function<GetInfo> = unsafe { Function::new(20, "clGetMemObjectInfo") };
const SET_DESTRUCTOR: Function<unsafe extern "system" fn(Handle, Destructor, Pointer) -> Status> =
    // SAFETY: likewise.
    unsafe { Function::new(83, "clSetMemObjectDestructorCallback") };

pub fn install<const N: usize>(table: &mut Table) {
    hook! { table;
        14 clCreateBuffer(context: Handle, flags: u64, size: usize, from: Pointer, status: Pointer)
            -> Handle = |driver| create::<N>(context, || driver(context, flags, size, from, status));
        146 clCreateBufferWithProperties(context: Handle, list: Pointer, flags: u64, size: usize,
            from: Pointer, status: Pointer)
            -> Handle = |driver| create::<N>(context, || driver(context, list, flags, size, from, status));
        15 clCreateImage2D(context: Handle, flags: u64, format: Pointer, x: usize, y: usize, row: usize,
            from: Pointer, status: Pointer) -> Handle
            = |driver| create::<N>(context, || driver(context, flags, format, x, y, row, from, status));
        16 clCreateImage3D(context: Handle, flags: u64, format: Pointer, x: usize, y: usize, z: usize,
            row: usize, slice: usize, from: Pointer, status: Pointer) -> Handle = |driver| {
                create::<N>(context, || driver(context, flags, format, x, y, z, row, slice, from, status))
            };
        96 clCreateImage(context: Handle, flags: u64, format: Pointer, shape: Pointer, from: Pointer,
            status: Pointer) -> Handle
            = |driver| create::<N>(context, || driver(context, flags, format, shape, from, status));
        147 clCreateImageWithProperties(context: Handle, list: Pointer, flags: u64, format: Pointer,
            shape: Pointer, from: Pointer, status: Pointer) -> Handle
            = |driver| create::<N>(context, || driver(context, list, flags, format, shape, from, status));

        126 clSVMAlloc(context: Handle, flags: u64, size: usize, alignment: u32) -> Handle = |driver| {
            record::around(CallKind::Allocate, || driver(context, flags, size, alignment), |tracer, &at| {
                if at != Handle::NULL && let Some(device) = only_device::<N>(tracer, context) {
                    device.memory.add(tracer.recorder, at.0 as u64, size as u64);
                }
            })
        };
        127 clSVMFree(context: Handle, at: Handle) -> () = |driver| {
            freed(at);
            record::around(CallKind::Allocate, || driver(context, at), |_, ()| {})
        };
        128 clEnqueueSVMFree(queue: Handle, length: u32, starts: *const Handle, free: Pointer,
            data: Pointer, count: u32, awaited: Pointer, event: Pointer) -> Status = |driver| {
                let status = driver(queue, length, starts, free, data, count, awaited, event);
                if status == SUCCESS && !starts.is_null() {
                    (0..length as usize).for_each(|index| freed(*starts.add(index)));
                }
                status
            };
    }
}

/// # Safety
/// `call` makes a memory object in `context`, or gives null.
unsafe fn create<const N: usize>(context: Handle, call: impl FnOnce() -> Handle) -> Handle {
    unsafe extern "system" fn destroyed(object: Handle, _: *mut c_void) {
        freed(object);
    }
    // SAFETY: the program has yet to get the object, and each answer is of 8 bytes or fewer.
    record::around(CallKind::Allocate, call, |tracer, &object| unsafe {
        let ask = |name| {
            let (info, mut value) = (below::<N>().get(&INFO)?, 0_u64);
            let status = info(object, name, 8, (&raw mut value).cast(), ptr::null_mut());
            (status == SUCCESS).then_some(value)
        };
        if object != Handle::NULL
            && ask(FLAGS).is_some_and(|flags| flags & ON_HOST == 0)
            && ask(ASSOCIATED_OBJECT).unwrap_or(0) == 0
            && let Some((device, bytes)) = only_device::<N>(tracer, context).zip(ask(SIZE))
            && let Some(set_destructor) = below::<N>().get(&SET_DESTRUCTOR)
            && set_destructor(object, destroyed, ptr::null()) == SUCCESS
        {
            device.memory.add(tracer.recorder, object.0 as u64, bytes);
        }
    })
}

fn freed(handle: Handle) {
    record::with(|it| it.each_device(|device| device.memory.remove(it.recorder, handle.0 as u64)));
}

/// # Safety
/// The driver has just accepted `context`.
unsafe fn only_device<const N: usize>(tracer: &Tracer, context: Handle) -> Option<Arc<Device>> {
    // SAFETY: by the contract.
    match unsafe { Object::<Context>::new(below::<N>(), context) }.devices().ok()?[..] {
        [only] => Some(tracer.device(only)),
        _ => None,
    }
}
