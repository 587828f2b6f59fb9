//! Handles that are known to be alive, and the questions that any of them answers.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;

use gputally_core::{Error, Result};

use super::table::{self, Function, GetInfo};
use super::{Handle, Status, Table, call, check, find, platform};

const ALL_DEVICES: u64 = 0xffff_ffff;
const DEVICE_PLATFORM: u32 = 0x1031;

/// A kind of object, by the function that describes it.
pub trait Kind: Copy {
    /// Its `clGet...Info`.
    const INFO: Function<GetInfo>;
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident: $info:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub enum $name {}

        impl $crate::cl::Kind for $name {
            const INFO: $crate::cl::table::Function<$crate::cl::table::GetInfo> = $crate::cl::table::$info;
        }
    )*};
}
pub(super) use kinds;

kinds! {
    /// A `cl_platform_id`.
    Platform: clGetPlatformInfo;
    /// A `cl_device_id`.
    Device: clGetDeviceInfo;
}

/// A type for which any bits are a value, and so one that a driver may fill.
pub trait Plain: Copy + Default {}
impl Plain for u8 {}
impl Plain for u32 {}
impl Plain for i32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for Handle {}
impl Plain for [u8; 16] {}
impl Plain for [usize; 3] {}

/// An object that something else keeps alive, and the table that it is used through.
#[derive(Clone, Copy)]
pub struct Object<K> {
    pub(super) table: &'static Table,
    pub(super) handle: Handle,
    kind: PhantomData<K>,
}

impl<K: Kind> Object<K> {
    /// # Safety
    /// `handle` is an object of this kind, for as long as the result or what it leads to is used.
    pub unsafe fn new(table: &'static Table, handle: Handle) -> Self {
        Self { table, handle, kind: PhantomData }
    }

    /// Its handle.
    pub fn handle(self) -> Handle {
        self.handle
    }

    /// A property of a fixed size.
    pub fn value<T: Plain>(self, name: u32) -> Result<T> {
        let info = find(self.table, &K::INFO)?;
        // SAFETY: the object is alive, and `value` passes room for `size` bytes.
        value(K::INFO.name, |size, out, found| unsafe { info(self.handle, name, size, out, found) })
    }

    /// A property that is a list.
    pub fn list<T: Plain>(self, name: u32) -> Result<Vec<T>> {
        let info = find(self.table, &K::INFO)?;
        // SAFETY: as above.
        list(K::INFO.name, |size, out, found| unsafe { info(self.handle, name, size, out, found) })
    }

    /// A property that is text.
    pub fn text(self, name: u32) -> Result<String> {
        self.list(name).map(|bytes| text(&bytes))
    }

    /// An object of the kind `R` that this one keeps alive, and that the driver named.
    pub(super) fn relative<R>(self, handle: Handle) -> Object<R> {
        Object { table: self.table, handle, kind: PhantomData }
    }
}

pub(super) fn value<T: Plain>(
    function: &str,
    ask: impl Fn(usize, *mut c_void, *mut usize) -> Status,
) -> Result<T> {
    let mut value = T::default();
    check(function, ask(size_of::<T>(), (&raw mut value).cast(), ptr::null_mut())).map(|()| value)
}

pub(super) fn list<T: Plain>(
    function: &str,
    ask: impl Fn(usize, *mut c_void, *mut usize) -> Status,
) -> Result<Vec<T>> {
    let mut size = 0;
    check(function, ask(0, ptr::null_mut(), &mut size))?;
    let mut items = vec![T::default(); size.div_ceil(size_of::<T>())];
    if size > 0 {
        check(function, ask(size, items.as_mut_ptr().cast(), ptr::null_mut()))?;
    }
    Ok(items)
}

pub(super) fn text(bytes: &[u8]) -> String {
    let end = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..end]).trim().to_owned()
}

/// Lists handles through a function that takes their count, their place and a place for the count.
fn handles(ask: impl Fn(u32, *mut Handle, *mut u32) -> Result<()>) -> Vec<Handle> {
    let mut count = 0;
    let mut found =
        ask(0, ptr::null_mut(), &mut count).map_or(vec![], |()| vec![Handle::NULL; count as usize]);
    if found.is_empty() || ask(count, found.as_mut_ptr(), ptr::null_mut()).is_err() {
        found.clear();
    }
    found
}

impl Object<Device> {
    /// The devices of every platform. Having none is an error, with the fix.
    pub fn all(table: &'static Table) -> Result<Vec<Self>> {
        // SAFETY: `handles` passes room for `count` handles.
        let platforms = handles(|count, out, found| unsafe {
            call!(table, clGetPlatformIDs(count, out, found))
        });
        let of_platform = |platform| {
            // SAFETY: as above; a platform lasts as long as the process.
            handles(|count, out, found| unsafe {
                call!(table, clGetDeviceIDs(platform, ALL_DEVICES, count, out, found))
            })
        };
        let devices = platforms.into_iter().flat_map(of_platform);
        // SAFETY: so does a platform's own device.
        let devices: Vec<Self> =
            devices.map(|device| unsafe { Self::new(table, device) }).collect();
        if devices.is_empty() {
            return Err(Error::Unsupported(format!(
                "OpenCL has no device: {}",
                platform::DRIVER_FIX
            )));
        }
        Ok(devices)
    }

    /// Its platform.
    pub fn platform(self) -> Result<Object<Platform>> {
        self.value(DEVICE_PLATFORM).map(|handle| self.relative(handle))
    }

    /// The address of an extension's function on its platform; `None` if there is none.
    pub(super) fn extension(self, name: &std::ffi::CStr) -> Option<*const c_void> {
        let lookup = self.table.get(&table::clGetExtensionFunctionAddressForPlatform)?;
        // SAFETY: the platform is the driver's own, and the name ends with a zero.
        Some(unsafe { lookup(self.platform().ok()?.handle, name.as_ptr()) })
            .filter(|it| !it.is_null())
    }
}
