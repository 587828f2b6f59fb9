//! What a device can measure, as it was created.

use std::ffi::CStr;

use ash::{ext, khr, vk};

pub struct Abilities {
    pub families: Vec<Family>,
    /// Why there are no pipeline statistics, if there are none.
    pub statistics: Result<(), &'static str>,
    /// Why samples are not counted, if they are not.
    pub occlusion: Result<(), &'static str>,
    /// Reads the device's clock, and the host's too if the flag is set.
    pub calibration: Option<(vk::PFN_vkGetCalibratedTimestampsKHR, bool)>,
    /// Tells what a pipeline's shaders use.
    pub executables: Option<khr::pipeline_executable_properties::DeviceFn>,
    /// Resets queries from the host, where the program has a queue that cannot.
    pub host_reset: Option<vk::PFN_vkResetQueryPool>,
    /// The length of a timestamp's tick.
    pub tick_ns: f64,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    /// Whether the device does one thing at a time, as a CPU driver does.
    pub serial: bool,
    /// Whether it is a group of several GPUs, each with results of its own.
    pub group: bool,
    /// Whether the program may suspend render passes.
    pub dynamic_rendering: bool,
    /// Whether barriers are put around the program's work.
    pub isolate: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Family {
    pub index: u32,
    pub flags: vk::QueueFlags,
    pub timestamp_bits: u32,
    /// How many of its queues the program created.
    pub queues: u32,
}

impl Family {
    /// Whether queries can be reset and copied here.
    pub fn has_queries(&self) -> bool {
        self.flags.intersects(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE)
    }
}

/// The extension that a command belongs to, among those that the layer may add.
pub fn extension_of(command: &CStr) -> Option<&'static CStr> {
    match command.to_bytes() {
        b"vkGetCalibratedTimestampsEXT" => Some(ext::calibrated_timestamps::NAME),
        b"vkGetCalibratedTimestampsKHR" => Some(khr::calibrated_timestamps::NAME),
        name if name.starts_with(b"vkGetPipelineExecutable") => {
            Some(khr::pipeline_executable_properties::NAME)
        }
        b"vkResetQueryPoolEXT" => Some(ext::host_query_reset::NAME),
        name if name.ends_with(b"ProfilingLockKHR") => Some(khr::performance_query::NAME),
        name if name.ends_with(b"AMD") && name.windows(3).any(|part| part == b"Gpa") => {
            Some(c"VK_AMD_gpa_interface")
        }
        _ => None,
    }
}
