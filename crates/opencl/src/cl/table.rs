//! OpenCL's functions, by their slots in the dispatch table of `cl_icd.h`.

use std::ffi::{c_char, c_void};
use std::marker::PhantomData;
use std::sync::OnceLock;

use gputally_core::{Error, Result};
use libloading::Library;

use super::{Handle, Status, platform};

/// The slots of OpenCL 3.0.
pub const SLOTS: usize = 149;

/// The slot of a function whose pointer has the type `F`.
pub struct Function<F> {
    slot: usize,
    pub(super) name: &'static str,
    signature: PhantomData<F>,
}

impl<F> Function<F> {
    /// # Safety
    /// `F` is the type of a pointer to the function in that slot.
    pub const unsafe fn new(slot: usize, name: &'static str) -> Self {
        assert!(size_of::<F>() == size_of::<usize>() && slot < SLOTS);
        Self { slot, name, signature: PhantomData }
    }
}

/// Called by a driver when a context has an error.
pub type Notify = *const c_void;
/// The shape of the `clGet...Info` functions that ask about one object.
pub type GetInfo = unsafe extern "system" fn(Handle, u32, usize, *mut c_void, *mut usize) -> Status;
/// The same for an object on one device.
pub type GetDeviceInfo =
    unsafe extern "system" fn(Handle, Handle, u32, usize, *mut c_void, *mut usize) -> Status;

macro_rules! functions {
    ($($slot:literal $name:ident: $signature:ty;)*) => {
        $(
            #[allow(non_upper_case_globals, missing_docs)]
            // SAFETY: the slots and signatures are those of `cl_icd.h`.
            pub const $name: Function<$signature> = unsafe { Function::new($slot, stringify!($name)) };
        )*
        const NAMES: &[(usize, &str)] = &[$(($slot, stringify!($name))),*];
    };
}

macro_rules! c {
    (($($argument:ty),*) -> $result:ty) => { unsafe extern "system" fn($($argument),*) -> $result };
}

functions! {
    0 clGetPlatformIDs: c!((u32, *mut Handle, *mut u32) -> Status);
    1 clGetPlatformInfo: GetInfo;
    2 clGetDeviceIDs: c!((Handle, u64, u32, *mut Handle, *mut u32) -> Status);
    3 clGetDeviceInfo: GetInfo;
    4 clCreateContext: c!((*const isize, u32, *const Handle, Notify, *mut c_void, *mut Status) -> Handle);
    5 clCreateContextFromType: c!((*const isize, u64, Notify, *mut c_void, *mut Status) -> Handle);
    7 clReleaseContext: c!((Handle) -> Status);
    8 clGetContextInfo: GetInfo;
    9 clCreateCommandQueue: c!((Handle, Handle, u64, *mut Status) -> Handle);
    10 clRetainCommandQueue: c!((Handle) -> Status);
    11 clReleaseCommandQueue: c!((Handle) -> Status);
    12 clGetCommandQueueInfo: GetInfo;
    14 clCreateBuffer: c!((Handle, u64, usize, *mut c_void, *mut Status) -> Handle);
    18 clReleaseMemObject: c!((Handle) -> Status);
    27 clCreateProgramWithBinary:
        c!((Handle, u32, *const Handle, *const usize, *const *const u8, *mut Status, *mut Status) -> Handle);
    29 clReleaseProgram: c!((Handle) -> Status);
    30 clBuildProgram: c!((Handle, u32, *const Handle, *const c_char, Notify, *mut c_void) -> Status);
    32 clGetProgramInfo: GetInfo;
    33 clGetProgramBuildInfo: GetDeviceInfo;
    39 clGetKernelInfo: GetInfo;
    40 clGetKernelWorkGroupInfo: GetDeviceInfo;
    42 clGetEventInfo: GetInfo;
    43 clRetainEvent: c!((Handle) -> Status);
    44 clReleaseEvent: c!((Handle) -> Status);
    45 clGetEventProfilingInfo: GetInfo;
    46 clFlush: c!((Handle) -> Status);
    59 clEnqueueNDRangeKernel:
        c!((Handle, Handle, u32, *const usize, *const usize, *const usize, u32, *const Handle, *mut Handle) -> Status);
    60 clEnqueueTask: c!((Handle, Handle, u32, *const Handle, *mut Handle) -> Status);
    99 clLinkProgram:
        c!((Handle, u32, *const Handle, *const c_char, u32, *const Handle, Notify, *mut c_void, *mut Status) -> Handle);
    102 clEnqueueFillBuffer:
        c!((Handle, Handle, *const c_void, usize, usize, usize, u32, *const Handle, *mut Handle) -> Status);
    106 clEnqueueBarrierWithWaitList: c!((Handle, u32, *const Handle, *mut Handle) -> Status);
    107 clGetExtensionFunctionAddressForPlatform: c!((Handle, *const c_char) -> *const c_void);
    123 clCreateCommandQueueWithProperties: c!((Handle, Handle, *const u64, *mut Status) -> Handle);
}

/// A dispatch table: the loader's, a driver's or a layer's. An empty slot is 0.
#[derive(Clone)]
#[repr(transparent)]
pub struct Table([usize; SLOTS]);

impl Table {
    /// The system's OpenCL loader, which stays loaded.
    pub fn system() -> Result<&'static Self> {
        static SYSTEM: OnceLock<Result<(Table, Library)>> = OnceLock::new();
        let loaded = SYSTEM.get_or_init(Self::load).as_ref();
        loaded.map(|(table, _)| table).map_err(Clone::clone)
    }

    fn load() -> Result<(Self, Library)> {
        // SAFETY: a loader does nothing until it is first called.
        let library = unsafe { Library::new(platform::LOADER) }.map_err(|_| {
            let (loader, fix) = (platform::LOADER, platform::LOADER_FIX);
            Error::Unsupported(format!("there is no OpenCL loader ({loader}): {fix}"))
        })?;
        let mut slots = [0; SLOTS];
        for &(slot, name) in NAMES {
            // SAFETY: only the address is read.
            slots[slot] = unsafe { library.get::<usize>(name.as_bytes()) }.map_or(0, |it| *it);
        }
        Ok((Self(slots), library))
    }

    /// Copies the first slots of a table in memory.
    ///
    /// # Safety
    /// `slots` points to `count` slots, each empty or with its function, which is never unloaded.
    pub unsafe fn copy_of(slots: *const usize, count: usize) -> Self {
        // SAFETY: by the contract.
        Self(std::array::from_fn(|slot| if slot < count { unsafe { *slots.add(slot) } } else { 0 }))
    }

    /// The function in a slot, if there is one.
    pub fn get<F: Copy>(&self, function: &Function<F>) -> Option<F> {
        let address = &self.0[function.slot];
        // SAFETY: `Function::new` vouches that `F` is the type of that slot's pointer.
        (*address != 0).then(|| unsafe { std::mem::transmute_copy(address) })
    }

    /// Puts `hook` in a slot, unless the slot is empty.
    pub fn replace<F: Copy>(&mut self, function: &Function<F>, hook: F) {
        if self.0[function.slot] != 0 {
            // SAFETY: `Function::new` vouches that `F` is a pointer.
            self.0[function.slot] = unsafe { std::mem::transmute_copy(&hook) };
        }
    }

    /// Every slot's address.
    pub fn slots(&self) -> &[usize; SLOTS] {
        &self.0
    }
}
