//! Counter sessions for Direct3D 11, on a device's immediate context.

mod recorder;

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use gputally_core::{Api, Error, Result};
use windows::Win32::Graphics::Direct3D11::*;
use windows::Win32::Graphics::Dxgi::IDXGIDevice;
use windows::core::{IUnknown, Interface};

use crate::DeviceInfo;
use crate::backend::Queries;
use crate::com::{self, failed};
use recorder::Immediate;

/// Direct3D 11. Its one command list is the immediate context, so it is named by `()`, and a
/// session stays on one thread.
pub struct D3d11(PhantomData<*const ()>);

impl Api for D3d11 {
    type Commands = ();

    fn raw((): ()) -> u64 {
        0
    }
}

/// A Direct3D 11 device, open for counting.
pub struct Context {
    context: gputally_core::Context<D3d11>,
    info: DeviceInfo,
}

impl Context {
    /// Opens an `ID3D11Device` or its immediate context, and keeps a reference to it.
    ///
    /// # Safety
    /// `device` is null or a live COM object. No other thread uses the immediate context during a
    /// call on a session, be it one that records or one that polls.
    pub unsafe fn open(device: *mut c_void) -> Result<Self> {
        // SAFETY: by the contract.
        let device = device_of(&unsafe { com::object(device) }?)?;
        // SAFETY: the device is live.
        let (context, adapter) = unsafe {
            com::check_present(device.GetDeviceRemovedReason())?;
            (
                device.GetImmediateContext(),
                device.cast().and_then(|it: IDXGIDevice| it.GetAdapter()),
            )
        };
        let context = context.map_err(failed("GetImmediateContext"))?;
        let info = adapter.and_then(|it| DeviceInfo::of(&it)).map_err(failed("GetAdapter"))?;
        let backend = Queries(Arc::new(Immediate { device, context }));
        Ok(Self { context: gputally_core::Context::new(backend), info })
    }

    /// The adapter.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }
}

impl Deref for Context {
    type Target = gputally_core::Context<D3d11>;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

fn device_of(object: &IUnknown) -> Result<ID3D11Device> {
    let refuse = |cause: &str| Error::BadSetting(format!("{cause}: pass an ID3D11Device"));
    // SAFETY: each object is live.
    unsafe {
        if object
            .cast()
            .is_ok_and(|it: ID3D11DeviceContext| it.GetType() == D3D11_DEVICE_CONTEXT_DEFERRED)
        {
            return Err(refuse("a deferred context cannot be counted"));
        }
        let of_child = |_| object.cast::<ID3D11DeviceChild>()?.GetDevice();
        object.cast().or_else(of_child).map_err(|_| refuse("the object is not of Direct3D 11"))
    }
}
