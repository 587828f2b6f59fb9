//! Counter sessions for Direct3D 12.

mod chunk;
mod device;
mod recorder;

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::Arc;

use gputally_core::backend::{Backend, Collector, Recorder};
use gputally_core::{Api, Catalog, ListKind, Plan, Result, SampleType, Settings};

use crate::queries::{Kind, Layout, only_discrete};
use crate::{DeviceInfo, com};
use device::Device;
use recorder::ListRecorder;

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
        Ok(Self { context: gputally_core::Context::new(Shared(Arc::new(device))), info })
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

struct Shared(Arc<Device>);

impl Backend for Shared {
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        only_discrete(sample_type)?;
        let mut catalog = Catalog::new();
        catalog.add_queries(|event| self.0.has(Kind::of(event)?.0));
        Ok(catalog)
    }

    fn start(&self, plan: &Plan, _settings: &Settings) -> Result<Box<dyn Collector>> {
        self.0.check_present()?;
        let layouts = plan.passes().iter().map(|pass| Layout::of(pass).map(Arc::new));
        Ok(Box::new(Passes(Arc::clone(&self.0), layouts.collect::<Result<_>>()?)))
    }
}

struct Passes(Arc<Device>, Vec<Arc<Layout>>);

impl Collector for Passes {
    fn begin_list(&self, pass: usize, commands: u64, kind: ListKind) -> Result<Box<dyn Recorder>> {
        // SAFETY: by the contract of `Context::open`.
        let list = unsafe { com::object(commands as *mut c_void) }?;
        let (device, layout) = (Arc::clone(&self.0), Arc::clone(&self.1[pass]));
        Ok(Box::new(ListRecorder::begin(device, layout, &list, kind)?))
    }
}
