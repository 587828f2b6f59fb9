//! `VK_AMD_gpa_interface`, as the Vulkan specification declares it.

use std::ffi::{CStr, c_void};

use ash::vk;

use crate::driver::Driver;

pub(crate) const NAME: &CStr = c"VK_AMD_gpa_interface";

/// The start of a structure, whose type is the extension's `N`th.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Header<const N: i32> {
    s_type: vk::StructureType,
    /// An address, so that the features can be kept and shared between threads.
    p_next: usize,
}

impl<const N: i32> Header<N> {
    const TYPE: vk::StructureType = vk::StructureType::from_raw(1_000_133_000 + N);
}

impl<const N: i32> Default for Header<N> {
    fn default() -> Self {
        Self { s_type: Self::TYPE, p_next: 0 }
    }
}

/// `VkPhysicalDeviceGpaFeaturesAMD`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    header: Header<0>,
    pub(crate) counters: vk::Bool32,
    pub(crate) streaming: vk::Bool32,
    pub(crate) thread_tracing: vk::Bool32,
    pub(crate) clock_modes: vk::Bool32,
}

#[repr(C)]
#[derive(Default)]
pub(super) struct Properties {
    header: Header<1>,
    flags: u32,
    pub max_trace_bytes_per_engine: u64,
    pub shader_engines: u32,
    pub block_count: u32,
    pub blocks: *mut BlockProperties,
}

#[repr(C)]
#[derive(Default)]
pub(super) struct Revision {
    header: Header<5>,
    pub id: u32,
}

// SAFETY: each starts with a header of its type, and extends these structures by the specification.
unsafe impl vk::TaggedStructure for Features {
    const STRUCTURE_TYPE: vk::StructureType = Header::<0>::TYPE;
}
// SAFETY: as above.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Features {}
// SAFETY: as above.
unsafe impl vk::ExtendsDeviceCreateInfo for Features {}
// SAFETY: as above.
unsafe impl vk::ExtendsPhysicalDeviceProperties2 for Properties {}
// SAFETY: as above.
unsafe impl vk::ExtendsPhysicalDeviceProperties2 for Revision {}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct BlockProperties {
    pub block: u32,
    flags: u32,
    pub instances: u32,
    pub max_event: u32,
    pub max_global_only_counters: u32,
    pub max_global_shared_counters: u32,
    pub max_streaming_counters: u32,
}

/// `VkGpaPerfCounterAMD`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter {
    /// A `VkGpaPerfBlockAMD`.
    pub block: u32,
    /// Which of the block's instances.
    pub instance: u32,
    /// The event's number in the block.
    pub event: u32,
}

pub(super) const CUMULATIVE: u32 = 0;
pub(super) const TRACE: u32 = 1;
pub(super) const TIMING: u32 = 2;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct SampleBeginInfo {
    pub header: Header<2>,
    pub sample_type: u32,
    pub internal_operations: vk::Bool32,
    pub flush_caches: vk::Bool32,
    pub stage_mask_enabled: vk::Bool32,
    pub stage_mask: u32,
    pub counter_count: u32,
    pub counters: *const Counter,
    pub stream_interval: u32,
    pub stream_bytes: u64,
    pub thread_trace: vk::Bool32,
    pub suppress_instructions: vk::Bool32,
    pub trace_bytes: u64,
    pub timing_before: vk::PipelineStageFlags,
    pub timing_after: vk::PipelineStageFlags,
}

#[repr(C)]
pub(super) struct SessionCreateInfo {
    pub header: Header<3>,
    pub copy_source: Session,
}

#[repr(C)]
#[derive(Default)]
pub(super) struct ClockModeInfo {
    pub header: Header<4>,
    pub mode: u32,
    pub ratios_to_peak: [f32; 2],
}

/// `VkGpaSessionAMD`; 0 is none.
pub(super) type Session = u64;

pub(super) struct Functions {
    pub create: unsafe extern "system" fn(
        vk::Device,
        &SessionCreateInfo,
        *const c_void,
        &mut Session,
    ) -> vk::Result,
    pub destroy: unsafe extern "system" fn(vk::Device, Session, *const c_void),
    pub set_clock_mode: unsafe extern "system" fn(vk::Device, &mut ClockModeInfo) -> vk::Result,
    pub begin_session: unsafe extern "system" fn(vk::CommandBuffer, Session) -> vk::Result,
    pub end_session: unsafe extern "system" fn(vk::CommandBuffer, Session) -> vk::Result,
    pub begin_sample: unsafe extern "system" fn(
        vk::CommandBuffer,
        Session,
        &SampleBeginInfo,
        &mut u32,
    ) -> vk::Result,
    pub end_sample: unsafe extern "system" fn(vk::CommandBuffer, Session, u32),
    pub copy: unsafe extern "system" fn(vk::CommandBuffer, Session),
    pub status: unsafe extern "system" fn(vk::Device, Session) -> vk::Result,
    pub results:
        unsafe extern "system" fn(vk::Device, Session, u32, &mut usize, *mut u8) -> vk::Result,
}

impl Functions {
    /// `None` if the extension is not enabled.
    pub fn load(driver: &Driver) -> Option<Self> {
        // SAFETY: each field has the type of the function that it is loaded from.
        unsafe {
            Some(Self {
                create: driver.function(c"vkCreateGpaSessionAMD")?,
                destroy: driver.function(c"vkDestroyGpaSessionAMD")?,
                set_clock_mode: driver.function(c"vkSetGpaDeviceClockModeAMD")?,
                begin_session: driver.function(c"vkCmdBeginGpaSessionAMD")?,
                end_session: driver.function(c"vkCmdEndGpaSessionAMD")?,
                begin_sample: driver.function(c"vkCmdBeginGpaSampleAMD")?,
                end_sample: driver.function(c"vkCmdEndGpaSampleAMD")?,
                copy: driver.function(c"vkCmdCopyGpaSessionResultsAMD")?,
                status: driver.function(c"vkGetGpaSessionStatusAMD")?,
                results: driver.function(c"vkGetGpaSessionResultsAMD")?,
            })
        }
    }
}
