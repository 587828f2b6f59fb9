//! `VK_AMD_gpa_interface`: counters, streams, thread traces and clocks on AMD's own drivers.

pub(crate) mod ffi;
mod recorder;
mod request;
pub mod rgp;

use std::sync::Arc;

use ash::{amd, vk};
use gputally_amd::{DriverBlock, Gpu};
use gputally_core::{Catalog, ClockMode, Error, Result, SampleType};
use parking_lot::Mutex;

pub(crate) use recorder::AmdPass;

use crate::Support;
use crate::driver::{Driver, failed};

pub(crate) struct Amd {
    driver: Arc<Driver>,
    functions: ffi::Functions,
    features: ffi::Features,
    shader_engines: u32,
    /// The chip, or why it has no catalog.
    pub gpu: Result<Gpu>,
    clocks_changed: Mutex<bool>,
    /// Sessions whose work may be pending, which are destroyed when the context closes.
    abandoned: Mutex<Vec<ffi::Session>>,
}

impl Amd {
    /// `None` if the device does not have the extension enabled.
    pub fn open(driver: &Arc<Driver>) -> Option<Self> {
        let features = driver.support.gpa()?;
        let functions = ffi::Functions::load(driver)?;
        let (shader_engines, blocks) = blocks(&driver.support);
        Some(Self {
            driver: Arc::clone(driver),
            functions,
            features,
            shader_engines,
            gpu: describe(&driver.support, shader_engines, blocks),
            clocks_changed: Mutex::new(false),
            abandoned: Mutex::default(),
        })
    }

    pub fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        let needs = [
            (sample_type == SampleType::Discrete, self.features.counters, "perfCounters"),
            (sample_type.streams(), self.features.streaming, "streamingPerfCounters"),
            (sample_type.traces(), self.features.thread_tracing, "sqThreadTracing"),
        ];
        match needs.iter().find(|(needed, present, _)| *needed && *present == vk::FALSE) {
            Some((.., name)) => {
                Err(Error::Unsupported(format!("this driver has no {name} feature")))
            }
            None if sample_type == SampleType::Instructions => Ok(Catalog::new()),
            None => self.gpu.as_ref().map_err(Error::clone)?.catalog(sample_type),
        }
    }

    pub fn set_clock_mode(&self, mode: ClockMode) -> Result<()> {
        if self.features.clock_modes == vk::FALSE {
            return Err(Error::Unsupported("this driver cannot set its clocks".into()));
        }
        let number = match mode {
            ClockMode::Default => 0,
            ClockMode::Profiling => 2,
            ClockMode::MinMemory => 3,
            ClockMode::MinEngine => 4,
            ClockMode::Peak => 5,
            _ => return Err(Error::Unsupported(format!("this driver has no {mode:?} clock mode"))),
        };
        let mut changed = self.clocks_changed.lock();
        let mut info = ffi::ClockModeInfo { mode: number, ..Default::default() };
        // SAFETY: the device is live.
        let result =
            unsafe { (self.functions.set_clock_mode)(self.driver.device.handle(), &mut info) };
        result.result().map_err(|result| {
            Error::Unsupported(format!(
                "the driver did not set its clocks (VK_{result:?}): on Linux that needs write \
                 access to the device's power_dpm_force_performance_level"
            ))
        })?;
        *changed = mode != ClockMode::Default;
        Ok(())
    }

    fn create_session(&self, copy_source: ffi::Session) -> Result<ffi::Session> {
        let (info, mut session) =
            (ffi::SessionCreateInfo { header: Default::default(), copy_source }, 0);
        // SAFETY: the source is none, or a live session.
        unsafe {
            (self.functions.create)(
                self.driver.device.handle(),
                &info,
                std::ptr::null(),
                &mut session,
            )
        }
        .result_with_success(session)
        .map_err(failed("vkCreateGpaSessionAMD"))
    }

    /// # Safety
    /// No pending work uses the session, and it is not used again.
    unsafe fn destroy_session(&self, session: ffi::Session) {
        // SAFETY: the caller's contract.
        unsafe { (self.functions.destroy)(self.driver.device.handle(), session, std::ptr::null()) };
    }
}

impl Drop for Amd {
    fn drop(&mut self) {
        for session in std::mem::take(self.abandoned.get_mut()) {
            // SAFETY: by the context's contract, the sampled work has finished.
            unsafe { self.destroy_session(session) };
        }
        if *self.clocks_changed.get_mut() {
            // There is nobody left to tell of a failure.
            self.set_clock_mode(ClockMode::Default).ok();
        }
    }
}

/// The shader engines, and the blocks.
fn blocks(support: &Support) -> (u32, Vec<DriverBlock>) {
    let mut properties = support.more_properties(ffi::Properties::default());
    let mut blocks = vec![ffi::BlockProperties::default(); properties.block_count as usize];
    properties.blocks = blocks.as_mut_ptr();
    let properties = support.more_properties(properties);
    let blocks = blocks.iter().take(properties.block_count as usize).map(|block| DriverBlock {
        id: block.block,
        instances: block.instances,
        max_event: block.max_event,
        counters: Some(block.max_global_shared_counters).filter(|count| *count > 0),
        streaming_counters: Some(block.max_streaming_counters),
    });
    (properties.shader_engines.max(1), blocks.collect())
}

/// The table's chip, corrected by all that the driver tells.
fn describe(support: &Support, shader_engines: u32, blocks: Vec<DriverBlock>) -> Result<Gpu> {
    let revision = support.more_properties(ffi::Revision::default()).id;
    let mut gpu = Gpu::from_ids(support.properties.device_id, Some(revision))?;
    gpu.timestamp_hz = 1e9 / f64::from(support.properties.limits.timestamp_period);
    gpu.driver_blocks = Some(blocks);
    let mut arrays_per_engine = gpu.shader_arrays / gpu.shader_engines;
    gpu.compute_units = gpu.compute_units * shader_engines / gpu.shader_engines;
    let mut simds_per_unit = 2;
    if support.offers(amd::shader_core_properties::NAME) {
        let core = support.more_properties(vk::PhysicalDeviceShaderCorePropertiesAMD::default());
        (arrays_per_engine, simds_per_unit) =
            (core.shader_arrays_per_engine_count, core.simd_per_compute_unit);
        gpu.waves_per_simd = core.wavefronts_per_simd;
    }
    if support.offers(amd::shader_core_properties2::NAME) {
        let core = support.more_properties(vk::PhysicalDeviceShaderCoreProperties2AMD::default());
        gpu.compute_units = core.active_compute_unit_count;
    }
    gpu.shader_engines = shader_engines;
    gpu.shader_arrays = shader_engines * arrays_per_engine;
    gpu.simds = gpu.compute_units * simds_per_unit;
    Ok(gpu)
}
