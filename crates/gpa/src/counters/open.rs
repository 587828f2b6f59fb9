//! Opening a context for a chip, in the form of each family of releases.

use gputally_amd::Gpu;
use gputally_core::{SampleType, vendor};

use super::context::{Context, OPEN};
use crate::boundary::{In, Out};
use crate::handles::Handle;
use crate::stamp::Release;
use crate::status::{Outcome, Status};

const HIDE_DERIVED: u32 = 0x01;
const ENABLE_HARDWARE: u32 = 0x80;

/// `GpaApiType`. Direct3D 11, Direct3D 12 and OpenGL come first in every release.
const DIRECT3D_12: u32 = 1;
pub const VULKAN_IN_4: u32 = 3;
pub const VULKAN_IN_3: u32 = 5;

/// `GpaCounterContextHardwareInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HardwareInfo {
    vendor: u32,
    device: u32,
    revision: u32,
    /// Each a `GpaHardwareAttributeType` and its value.
    attributes: *const [u32; 2],
    attribute_count: u32,
}

/// `GpaSupportedSampleTypeInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SampleTypeQuery {
    vendor: u32,
    device: u32,
    revision: u32,
    driver_type: u32,
    driver_version: [u32; 3],
}

impl HardwareInfo {
    pub fn of_ids(vendor: u32, device: u32, revision: u32) -> Self {
        Self { vendor, device, revision, attributes: std::ptr::null(), attribute_count: 0 }
    }

    fn gpu(&self) -> Outcome<Gpu> {
        if self.vendor != vendor::AMD {
            let reason = format_args!("vendor {:#x} is not AMD", self.vendor);
            return Err(Status::HardwareNotSupported.because(reason));
        }
        let mut gpu = Gpu::from_ids(self.device, Some(self.revision))
            .map_err(|error| Status::HardwareNotSupported.because(error))?;
        let count = if self.attributes.is_null() { 0 } else { self.attribute_count as usize };
        for index in 0..count {
            // SAFETY: the client promises `attribute_count` attributes, until the call returns.
            match unsafe { self.attributes.add(index).read_unaligned() } {
                [_, 0] => {}
                [0, engines] => gpu.shader_engines = engines,
                [1, arrays] => gpu.shader_arrays = arrays,
                [2, simds] => gpu.simds = simds,
                [3, units] => gpu.compute_units = units,
                [7, hertz] => gpu.timestamp_hz = hertz.into(),
                [11, waves] => gpu.waves_per_simd = waves,
                _ => {}
            }
        }
        Ok(gpu)
    }
}

/// `OpenCounterContext` of 3.x. OpenCL, which those releases had, has no catalog here.
pub fn open_3(
    release: Release,
    api: u32,
    hardware: HardwareInfo,
    flags: u32,
    out: Out<Handle>,
) -> Outcome {
    out.check()?;
    check_api(api < VULKAN_IN_4 || api == VULKAN_IN_3)?;
    open(release, SampleType::Discrete, hardware, flags, out)
}

/// `OpenCounterContext` of 4.x.
pub fn open_4(
    api: u32,
    sample_type: u32,
    hardware: HardwareInfo,
    flags: u32,
    out: Out<Handle>,
) -> Outcome {
    out.check()?;
    check_api(api <= VULKAN_IN_4)?;
    let sample_type = match sample_type {
        0 => SampleType::Discrete,
        1 | 3 => SampleType::Streaming,
        _ => return Err(Status::InvalidParameter.because("that sample type has no counters")),
    };
    open(Release::NEWEST, sample_type, hardware, flags, out)
}

fn check_api(is_known: bool) -> Outcome {
    is_known.then_some(()).ok_or_else(|| Status::ApiNotSupported.because("that API has no catalog"))
}

fn open(
    release: Release,
    sample_type: SampleType,
    hardware: HardwareInfo,
    flags: u32,
    out: Out<Handle>,
) -> Outcome {
    let (derived, raw_events) = (flags & HIDE_DERIVED == 0, flags & ENABLE_HARDWARE != 0);
    if !derived && !raw_events {
        return Err(Status::InvalidParameter.because("the flags hide every counter"));
    }
    let catalog = hardware.gpu()?.catalog(sample_type);
    let catalog = catalog.map_err(|error| Status::HardwareNotSupported.because(error))?;
    out.set(OPEN.insert(Context::new(release, catalog, derived, raw_events)))
}

/// `GpaCounterLibGetSupportedSampleTypes`.
pub fn sample_types(api: u32, query: In<SampleTypeQuery>, out: Out<u32>) -> Outcome {
    const DISCRETE: u32 = 1;
    const STREAMING: u32 = 2;
    const THREAD_TRACE: u32 = 4;
    check_api(api <= VULKAN_IN_4)?;
    out.check()?;
    let query = query.get()?;
    let gpu = HardwareInfo::of_ids(query.vendor, query.device, query.revision).gpu()?;
    if query.driver_type > 1 {
        return Err(Status::InvalidParameter.because("there is no such type of driver"));
    }
    out.set(match (api, gpu.cannot_stream()) {
        (DIRECT3D_12 | VULKAN_IN_4, None) => DISCRETE | STREAMING | THREAD_TRACE,
        (DIRECT3D_12 | VULKAN_IN_4, Some(_)) => DISCRETE | THREAD_TRACE,
        _ => DISCRETE,
    })
}
