//! A device, its timers' frequencies, and its stock of query heaps.

use std::ffi::c_void;
use std::sync::Arc;

use gputally_core::backend::Recorder;
use gputally_core::{Error, ListKind, Result};
use parking_lot::Mutex;
use windows::Win32::Graphics::Direct3D12::*;
use windows::Win32::Graphics::Dxgi::{CreateDXGIFactory1, IDXGIAdapter, IDXGIFactory4};
use windows::core::{IUnknown, Interface};

use super::chunk;
use super::recorder::ListRecorder;
use super::stock::Stock;
use crate::DeviceInfo;
use crate::backend::Gpu;
use crate::com::{self, failed};
use crate::queries::{Kind, Layout};

/// What the lists of one context share.
pub struct Device {
    pub device: ID3D12Device,
    frequencies: Mutex<Vec<(D3D12_COMMAND_LIST_TYPE, u64)>>,
    pub stock: Mutex<Stock>,
}

impl Device {
    /// The device of a device, a queue or any other child.
    pub fn open(object: &IUnknown) -> Result<Self> {
        let refusal =
            "the object is not of Direct3D 12: pass an ID3D12CommandQueue or ID3D12Device";
        let device = object.cast().ok().or_else(|| owner(&object.cast().ok()?));
        let device = device.ok_or_else(|| Error::BadSetting(refusal.into()))?;
        let queue = object.cast::<ID3D12CommandQueue>().ok();
        // SAFETY: the queue is live.
        let known = queue
            .and_then(|it| unsafe { Some((it.GetDesc().Type, it.GetTimestampFrequency().ok()?)) });
        let frequencies = Mutex::new(Vec::from_iter(known));
        let device = Self { device, frequencies, stock: Mutex::default() };
        device.check_present().map(|()| device)
    }

    pub fn info(&self) -> Result<DeviceInfo> {
        // SAFETY: the device is live.
        let adapter = unsafe {
            CreateDXGIFactory1::<IDXGIFactory4>()
                .and_then(|it| it.EnumAdapterByLuid::<IDXGIAdapter>(self.device.GetAdapterLuid()))
        };
        adapter.and_then(|it| DeviceInfo::of(&it)).map_err(failed("EnumAdapterByLuid"))
    }

    /// Whether `child` was made by this device.
    pub fn owns(&self, child: &ID3D12DeviceChild) -> bool {
        let identity = |device: &ID3D12Device| device.cast::<IUnknown>().ok();
        owner(child).is_some_and(|owner| identity(&owner) == identity(&self.device))
    }

    /// The frequency of the timestamps in lists of this type, if they can have any.
    pub fn frequency(&self, list_type: D3D12_COMMAND_LIST_TYPE) -> Option<u64> {
        let mut known = self.frequencies.lock();
        if let Some((_, frequency)) = known.iter().find(|(it, _)| *it == list_type) {
            return Some(*frequency);
        }
        let description = D3D12_COMMAND_QUEUE_DESC { Type: list_type, ..Default::default() };
        // SAFETY: the device is live, and the description is a local.
        let frequency = unsafe {
            let queue: ID3D12CommandQueue = self.device.CreateCommandQueue(&description).ok()?;
            queue.GetTimestampFrequency().ok()?
        };
        known.push((list_type, frequency));
        Some(frequency)
    }

    /// Whether copy lists can have timestamps.
    pub fn times_copies(&self) -> bool {
        let mut options = D3D12_FEATURE_DATA_D3D12_OPTIONS3::default();
        let (data, bytes) = ((&raw mut options).cast(), size_of_val(&options) as u32);
        // SAFETY: the structure is the one for this feature.
        let asked =
            unsafe { self.device.CheckFeatureSupport(D3D12_FEATURE_D3D12_OPTIONS3, data, bytes) };
        asked.is_ok() && options.CopyQueueTimestampQueriesSupported.as_bool()
    }
}

impl Gpu for Device {
    fn has(&self, kind: Kind) -> Result<(), String> {
        let heap_type = chunk::heap_type(kind, D3D12_COMMAND_LIST_TYPE_DIRECT);
        chunk::create_heap(&self.device, heap_type).map(drop).map_err(|error| error.to_string())
    }

    fn check_present(&self) -> Result<()> {
        // SAFETY: the device is live.
        com::check_present(unsafe { self.device.GetDeviceRemovedReason() })
    }

    fn begin_list(
        self: Arc<Self>,
        layout: Arc<Layout>,
        commands: u64,
        kind: ListKind,
    ) -> Result<Box<dyn Recorder>> {
        // SAFETY: by the contract of `Context::open`.
        let list = unsafe { com::object(commands as *mut c_void) }?;
        Ok(Box::new(ListRecorder::begin(self, layout, &list, kind)?))
    }
}

fn owner(child: &ID3D12DeviceChild) -> Option<ID3D12Device> {
    let mut device = None;
    // SAFETY: the child is live, and the pointer is to a local.
    unsafe { child.GetDevice(&mut device) }.ok().and(device)
}
