//! Contexts, programs and kernels.

use std::ffi::{CString, c_void};
use std::ptr;

use gputally_core::{Error, Result};

use super::object::{self, Plain, kinds};
use super::table::{self, GetDeviceInfo};
use super::{Device, Handle, Object, call, create, find};

const CONTEXT_DEVICES: u32 = 0x1081;
const PROGRAM_CONTEXT: u32 = 0x1161;
const PROGRAM_DEVICES: u32 = 0x1163;
const BINARY_SIZES: u32 = 0x1165;
const BINARIES: u32 = 0x1166;
const BUILD_OPTIONS: u32 = 0x1182;
const BUILD_LOG: u32 = 0x1183;
const KERNEL_PROGRAM: u32 = 0x1194;

kinds! {
    /// A `cl_context`.
    Context: clGetContextInfo;
    /// A `cl_program`.
    Program: clGetProgramInfo;
    /// A `cl_kernel`.
    Kernel: clGetKernelInfo;
}

impl Object<Context> {
    /// Its devices.
    pub fn devices(self) -> Result<Vec<Object<Device>>> {
        Ok(self.list(CONTEXT_DEVICES)?.into_iter().map(|it| self.relative(it)).collect())
    }
}

impl Object<Kernel> {
    /// The program that it is part of.
    pub fn program(self) -> Result<Object<Program>> {
        self.value(KERNEL_PROGRAM).map(|handle| self.relative(handle))
    }

    /// A property from `clGetKernelWorkGroupInfo`.
    pub fn value_on<T: Plain>(self, device: Object<Device>, name: u32) -> Result<T> {
        self.ask(find(self.table, &table::clGetKernelWorkGroupInfo)?, device, name)
    }

    /// A count from AMD's `clGetKernelInfoAMD`; `None` if the driver has no such function.
    pub fn amd_count(self, device: Object<Device>, name: u32) -> Option<usize> {
        let address = device.extension(c"clGetKernelInfoAMD")?;
        // SAFETY: this is its signature in AMD's `cl_kernel_info_amd.h`.
        let info = unsafe { std::mem::transmute::<*const c_void, GetDeviceInfo>(address) };
        self.ask(info, device, name).ok()
    }

    fn ask<T: Plain>(self, info: GetDeviceInfo, device: Object<Device>, name: u32) -> Result<T> {
        // SAFETY: both objects are alive, and `value` passes room for `size` bytes.
        let ask =
            |size, out, found| unsafe { info(self.handle, device.handle, name, size, out, found) };
        object::value("a question about a kernel", ask)
    }
}

impl Object<Program> {
    /// Its compiled form for a device; `None` if that is larger than `most` bytes.
    pub fn binary(self, device: Object<Device>, most: usize) -> Result<Option<Vec<u8>>> {
        let (devices, sizes) = (self.list::<Handle>(PROGRAM_DEVICES)?, self.list(BINARY_SIZES)?);
        let index = devices.iter().position(|&it| it == device.handle);
        let Some(index) = index.filter(|&index| sizes.get(index).is_some_and(|&size| size <= most))
        else {
            return Ok(None);
        };
        // Some drivers write through a null place, so every device gets one.
        let mut binaries: Vec<Vec<u8>> = sizes.iter().map(|&size| vec![0; size]).collect();
        let mut places: Vec<*mut u8> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
        let (size, out) = (size_of_val(&places[..]), places.as_mut_ptr().cast());
        // SAFETY: the program is alive, and each place has the room that the driver asked for.
        unsafe {
            call!(self.table, clGetProgramInfo(self.handle, BINARIES, size, out, ptr::null_mut()))
        }?;
        Ok(Some(binaries.swap_remove(index)))
    }

    /// The options that it was built with.
    pub fn options(self, device: Object<Device>) -> Result<String> {
        self.build_text(device, BUILD_OPTIONS)
    }

    /// Builds `binary` as another program of the same context, and keeps only that build's log.
    pub fn log_of_building(
        self,
        device: Object<Device>,
        binary: &[u8],
        options: &str,
    ) -> Result<String> {
        let options = CString::new(options).map_err(|error| Error::Driver(error.to_string()))?;
        let (context, devices) = (self.value(PROGRAM_CONTEXT)?, &device.handle);
        let (size, bytes, table) = (binary.len(), binary.as_ptr(), self.table);
        // SAFETY: the context and device are alive, and each list has the one item stated. With no
        // callback, the build ends before the call does. The new program is released last.
        unsafe {
            let copy = create!(
                table,
                clCreateProgramWithBinary(context, 1, devices, &size, &bytes, ptr::null_mut())
            )?;
            let built = call!(
                table,
                clBuildProgram(copy, 1, devices, options.as_ptr(), ptr::null(), ptr::null_mut())
            );
            let log =
                built.and_then(|()| self.relative::<Program>(copy).build_text(device, BUILD_LOG));
            call!(table, clReleaseProgram(copy)).and(log)
        }
    }

    fn build_text(self, device: Object<Device>, name: u32) -> Result<String> {
        let info = find(self.table, &table::clGetProgramBuildInfo)?;
        // SAFETY: both objects are alive, and `list` passes room for `size` bytes.
        let ask =
            |size, out, found| unsafe { info(self.handle, device.handle, name, size, out, found) };
        object::list("clGetProgramBuildInfo", ask).map(|bytes| object::text(&bytes))
    }
}
