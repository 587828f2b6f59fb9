//! What both versions need of COM and DXGI: the caller's pointers, errors, and the adapter.

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use gputally_core::{Error, Result};
use windows::Win32::Graphics::Dxgi::IDXGIAdapter;
use windows::core::{IUnknown, Interface};

/// The adapter behind a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its description.
    pub name: String,
    /// The vendor's PCI id.
    pub vendor_id: u32,
    /// The device's PCI id.
    pub device_id: u32,
    /// The device's PCI revision.
    pub revision: u32,
}

impl DeviceInfo {
    pub(crate) fn of(adapter: &IDXGIAdapter) -> windows::core::Result<Self> {
        // SAFETY: the adapter is live.
        let adapter = unsafe { adapter.GetDesc() }?;
        let name = adapter.Description.split(|unit| *unit == 0).next().unwrap_or_default();
        Ok(Self {
            name: String::from_utf16_lossy(name),
            vendor_id: adapter.VendorId,
            device_id: adapter.DeviceId,
            revision: adapter.Revision,
        })
    }
}

/// A reference of our own to the caller's object, whose type is still to be asked.
///
/// # Safety
/// `pointer` is null, or a live COM object.
pub unsafe fn object(pointer: *mut c_void) -> Result<IUnknown> {
    // SAFETY: by the contract.
    let object = unsafe { IUnknown::from_raw_borrowed(&pointer) };
    object.cloned().ok_or_else(|| Error::BadSetting("the Direct3D object is null".into()))
}

/// Whether Direct3D is Wine's.
pub fn is_wine() -> bool {
    unsafe extern "system" {
        fn GetModuleHandleA(name: *const c_char) -> *mut c_void;
        fn GetProcAddress(module: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    // SAFETY: both names are C strings, and every process has that module.
    static IS_WINE: LazyLock<bool> = LazyLock::new(|| unsafe {
        !GetProcAddress(GetModuleHandleA(c"ntdll".as_ptr()), c"wine_get_version".as_ptr()).is_null()
    });
    *IS_WINE
}

/// Names the call that failed.
pub fn failed(call: &'static str) -> impl Fn(windows::core::Error) -> Error {
    move |error| Error::Driver(format!("{call} failed: {error}"))
}

/// Refuses to go on with a device, given its `GetDeviceRemovedReason`.
pub fn check_present(reason: windows::core::Result<()>) -> Result<()> {
    reason.map_err(|error| {
        let code = error.code();
        Error::Driver(format!("the device was removed ({code}): open a context on a new one"))
    })
}
