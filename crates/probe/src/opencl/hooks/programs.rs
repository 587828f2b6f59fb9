//! Hooks on making, compiling and linking programs, and on making their kernels.

use std::ffi::{CStr, c_char, c_void};
use std::slice;

use gputally_opencl::cl::{Handle, Object, Program, Status, Table};
use gputally_spool::CallKind::Load;

use super::{below, next};
use crate::opencl::record;

type Pointer = *const c_void;

const DEVICES: u32 = 0x1163;

pub fn install<const N: usize>(table: &mut Table) {
    hook! { table;
        27 clCreateProgramWithBinary(context: Handle, count: u32, devices: Pointer, sizes: *const usize,
            binaries: *const *const u8, each: Pointer, status: Pointer) -> Handle = |driver| {
                let create = || driver(context, count, devices, sizes, binaries, each, status);
                record::around(Load, create, |tracer, &program| if program != Handle::NULL {
                    tracer.works.builds.made_of(program, slice::from_raw_parts(*binaries, *sizes));
                })
            };
        30 clBuildProgram(program: Handle, count: u32, devices: Pointer, options: Pointer,
            notify: Pointer, data: Pointer) -> Status
            = |driver| rebuild(program, || driver(program, count, devices, options, notify, data));
        34 clCreateKernel(program: Handle, name: *const c_char, status: Pointer) -> Handle = |driver| {
            let kernel = driver(program, name, status);
            if kernel != Handle::NULL {
                record::with(|it| it.sightings.name(kernel, (program, CStr::from_ptr(name))));
            }
            kernel
        };
        98 clCompileProgram(program: Handle, count: u32, devices: Pointer, options: Pointer,
            length: u32, headers: Pointer, names: Pointer, notify: Pointer, data: Pointer) -> Status
            = |driver| rebuild(program, || {
                driver(program, count, devices, options, length, headers, names, notify, data)
            });
        99 clLinkProgram(context: Handle, count: u32, devices: Pointer, options: Pointer, length: u32,
            inputs: *const Handle, notify: Pointer, data: Pointer, status: Pointer) -> Handle = |driver| {
                let link = || driver(context, count, devices, options, length, inputs, notify, data, status);
                record::around(Load, link, |tracer, &program| if program != Handle::NULL {
                    let code = |&input: &Handle| {
                        let input = Object::<Program>::new(below::<N>(), input);
                        let first = *input.list::<Handle>(DEVICES).ok()?.first()?;
                        tracer.works.builds.code(input, Object::new(below::<N>(), first))
                    };
                    let codes = Vec::from_iter(slice::from_raw_parts(inputs, length as usize).iter().map(code));
                    tracer.works.forget_program(program);
                    tracer.works.builds.made_of(program, codes);
                })
            };
    }
}

fn rebuild(program: Handle, build: impl FnOnce() -> Status) -> Status {
    record::with(|tracer| tracer.works.forget_program(program));
    record::around(Load, build, |_, _| {})
}
