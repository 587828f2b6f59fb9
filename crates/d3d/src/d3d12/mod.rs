//! Counter sessions for Direct3D 12.

mod chunk;
mod device;
mod recorder;
mod stock;

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::Arc;

use gputally_core::{Api, Result};

use crate::backend::Queries;
use crate::{DeviceInfo, com};
use device::Device;

/// Direct3D 12. Work is recorded into an `ID3D12GraphicsCommandList`.
#[derive(Clone, Copy, Debug)]
pub enum D3d12 {}

impl Api for D3d12 {
    type Commands = *mut c_void;

    fn raw(commands: *mut c_void) -> u64 {
        commands as u64
    }
}

/// A Direct3D 12 device, open for counting.
pub struct Context {
    context: gputally_core::Context<D3d12>,
    info: DeviceInfo,
}

impl Context {
    /// Opens an `ID3D12CommandQueue` or an `ID3D12Device`, and keeps a reference to the device.
    ///
    /// Lists of a given queue's type are timed at that queue's frequency. Any other list is timed
    /// at the frequency of a new queue of its type.
    ///
    /// # Safety
    /// - `object`, and each command list that a session is given, is null or a live COM object.
    /// - A sampled list is open from the beginning of sampling to its end, which is outside any
    ///   render pass, and is executed once.
    /// - Every sampled list has finished when the last of the context and its sessions is dropped.
    pub unsafe fn open(object: *mut c_void) -> Result<Self> {
        // SAFETY: by the contract.
        let device = Device::open(&unsafe { com::object(object) }?)?;
        let info = device.info()?;
        Ok(Self { context: gputally_core::Context::new(Queries(Arc::new(device))), info })
    }

    /// The adapter.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }
}

impl Deref for Context {
    type Target = gputally_core::Context<D3d12>;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}
