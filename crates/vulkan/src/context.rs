//! Opening a device for counting.

use std::ops::Deref;
use std::sync::Arc;

use ash::vk::{self, Handle};
use gputally_core::backend::{Backend, WithStream};
use gputally_core::{Api, Result, vendor};

use crate::Options;
use crate::backend::VulkanBackend;

/// Vulkan, as the type of a context's sessions. Their work is recorded into command buffers.
#[derive(Clone, Copy, Debug)]
pub enum Vulkan {}

impl Api for Vulkan {
    type Commands = vk::CommandBuffer;

    fn raw(commands: vk::CommandBuffer) -> u64 {
        commands.as_raw()
    }
}

/// A device as a layer or a C program knows it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Handles {
    /// Finds the instance's functions. `None` is the system's loader; a layer gives the next one's.
    pub get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    /// Finds the device's functions. `None` asks `get_instance_proc_addr` for it.
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    /// The instance that the device belongs to.
    pub instance: vk::Instance,
    /// What the device was created from.
    pub physical_device: vk::PhysicalDevice,
    /// The device.
    pub device: vk::Device,
}

impl Handles {
    /// A device of the system's loader. A layer then sets the two functions.
    pub fn new(
        instance: vk::Instance,
        physical_device: vk::PhysicalDevice,
        device: vk::Device,
    ) -> Self {
        Self {
            get_instance_proc_addr: None,
            get_device_proc_addr: None,
            instance,
            physical_device,
            device,
        }
    }
}

/// One queue family of a Vulkan device, open for counting.
pub struct Context {
    sessions: gputally_core::Context<Vulkan>,
    backend: Arc<VulkanBackend>,
}

impl Context {
    /// Opens a device whose instance came from the system's loader.
    ///
    /// # Safety
    /// - The device outlives the context and its sessions, and its sampled command buffers have
    ///   finished when the last of those is dropped.
    /// - The device was made by [`create_device`](crate::create_device), or has the features
    ///   `pipelineStatisticsQuery` and `occlusionQueryPrecise` where it supports them, and the
    ///   features of any counter extension that it enables.
    /// - A sampled command buffer is being recorded, was begun after its session, and is submitted
    ///   once, to the context's queue family. A sample obeys the rules of a query: it ends in the
    ///   subpass where it began, holds no query of the program's, and holds no
    ///   `vkCmdExecuteCommands`.
    /// - Samples are copied outside a render pass, after each execution of their secondary list,
    ///   which never runs on two queues at once; but see [`Options::secondaries_run_once`].
    /// - Without `VK_EXT_host_query_reset`, beginning a session or a sample may submit to the
    ///   family's first queue, so no other thread uses that queue at the time.
    pub unsafe fn open(
        instance: &ash::Instance,
        physical_device: vk::PhysicalDevice,
        device: &ash::Device,
    ) -> Result<Self> {
        // SAFETY: the caller's contract.
        unsafe { Self::open_with(instance, physical_device, device, &Options::default()) }
    }

    /// Opens a device for another queue family, or with fewer features.
    ///
    /// # Safety
    /// As for [`Context::open`], but for what `options` says otherwise.
    pub unsafe fn open_with(
        instance: &ash::Instance,
        physical_device: vk::PhysicalDevice,
        device: &ash::Device,
        options: &Options,
    ) -> Result<Self> {
        let mut handles = Handles::new(instance.handle(), physical_device, device.handle());
        handles.get_device_proc_addr = Some(instance.fp_v1_0().get_device_proc_addr);
        // SAFETY: the caller's contract.
        unsafe { Self::from_handles(&handles, options) }
    }

    /// Opens a device from its raw handles.
    ///
    /// # Safety
    /// As for [`Context::open_with`]; and the handles and functions belong together.
    pub unsafe fn from_handles(handles: &Handles, options: &Options) -> Result<Self> {
        // SAFETY: the caller's contract.
        let backend = Arc::new(unsafe { VulkanBackend::open(handles, options) }?);
        let support = &backend.driver.support;
        let sessions = if support.properties.vendor_id == vendor::NVIDIA {
            let uuid =
                support.more_properties(vk::PhysicalDeviceIDProperties::default()).device_uuid;
            let source = gputally_nvidia::stream_source(uuid);
            gputally_core::Context::new(WithStream { backend: Arc::clone(&backend), source })
        } else {
            gputally_core::Context::new(Arc::clone(&backend))
        };
        Ok(Self { sessions, backend })
    }

    /// The device's name, ids and limits.
    pub fn properties(&self) -> &vk::PhysicalDeviceProperties {
        &self.backend.driver.support.properties
    }

    /// The extension that gives discrete samples their hardware counters, or why none does.
    pub fn hardware_counters(&self) -> Result<&'static str> {
        self.backend.hardware_counters().map(|(extension, _)| extension)
    }

    /// The raw collection, without a session's rules or NVIDIA's streams.
    #[doc(hidden)]
    pub fn backend(&self) -> Arc<dyn Backend> {
        Arc::clone(&self.backend) as _
    }

    /// The chip as AMD's own driver describes it, if it has a catalog.
    #[doc(hidden)]
    pub fn amd_gpu(&self) -> Option<&gputally_amd::Gpu> {
        self.backend.amd.as_ref()?.gpu.as_ref().ok()
    }
}

impl Deref for Context {
    type Target = gputally_core::Context<Vulkan>;

    fn deref(&self) -> &Self::Target {
        &self.sessions
    }
}
