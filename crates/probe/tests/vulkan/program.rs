//! What the tests' programs share.

use std::ffi::CStr;

use ash::prelude::VkResult;
use ash::{ext, vk};
pub use gputally_conformance::vulkan::Target;

pub const SIDE: u32 = 64;
pub const PIXELS: u64 = (SIDE * SIDE) as u64;
pub const THREADS: u32 = 8;
pub const ADDRESSED_BYTES: u64 = 16 << 20;

pub const PRIMARY: vk::CommandBufferLevel = vk::CommandBufferLevel::PRIMARY;
pub const SECONDARY: vk::CommandBufferLevel = vk::CommandBufferLevel::SECONDARY;
pub const PLAIN: vk::CommandBufferUsageFlags = vk::CommandBufferUsageFlags::empty();
pub const SIMULTANEOUS: vk::CommandBufferUsageFlags = vk::CommandBufferUsageFlags::SIMULTANEOUS_USE;
pub const INLINE: vk::SubpassContents = vk::SubpassContents::INLINE;

/// A device of Vulkan 1.1, with no feature.
pub fn plain() -> VkResult<Kit> {
    open(vk::API_VERSION_1_1, &[], Default::default())
}

/// A device of Vulkan 1.3, with the features that the tests use.
pub fn modern(extensions: &[&CStr]) -> VkResult<Kit> {
    modern_with(extensions, Default::default())
}

pub fn modern_with(extensions: &[&CStr], info: vk::DeviceCreateInfo) -> VkResult<Kit> {
    let core = vk::PhysicalDeviceFeatures::default()
        .multi_draw_indirect(true)
        .pipeline_statistics_query(true);
    let mut v10 =
        vk::PhysicalDeviceFeatures2::default().features(core.occlusion_query_precise(true));
    let mut v11 = vk::PhysicalDeviceVulkan11Features::default().multiview(true);
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default()
        .buffer_device_address(true)
        .draw_indirect_count(true)
        .timeline_semaphore(true);
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default()
        .dynamic_rendering(true)
        .synchronization2(true);
    let info = info.push_next(&mut v10).push_next(&mut v11).push_next(&mut v12).push_next(&mut v13);
    open(vk::API_VERSION_1_3, extensions, info)
}

pub fn open(version: u32, extensions: &[&CStr], info: vk::DeviceCreateInfo) -> VkResult<Kit> {
    let program = vk::ApplicationInfo::default().api_version(version);
    let debug = [ext::debug_utils::NAME.as_ptr(), ext::debug_report::NAME.as_ptr()];
    let wanted = vk::InstanceCreateInfo::default()
        .application_info(&program)
        .enabled_extension_names(&debug);
    let queues =
        [vk::DeviceQueueCreateInfo::default().queue_family_index(0).queue_priorities(&[1.0])];
    let extensions: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
    let mut info = info.enabled_extension_names(&extensions);
    if info.queue_create_info_count == 0 {
        info = info.queue_create_infos(&queues);
    }
    unsafe {
        let loader = ash::Entry::load().expect("install libvulkan1");
        let instance = loader.create_instance(&wanted, None)?;
        let physical = instance.enumerate_physical_devices()?[0];
        let device = instance.create_device(physical, &info, None)?;
        Ok(Kit(gputally_conformance::vulkan::Kit::new(loader, instance, physical, device, 0)))
    }
}

/// The demo's kit, with shorthands.
pub struct Kit(gputally_conformance::vulkan::Kit);

impl std::ops::Deref for Kit {
    type Target = gputally_conformance::vulkan::Kit;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Kit {
    /// Records one primary buffer, and runs it.
    pub unsafe fn once(&self, work: impl FnOnce(vk::CommandBuffer)) -> VkResult<()> {
        unsafe { self.run(&[self.primary(PLAIN, work)?]) }
    }

    pub unsafe fn primary(
        &self,
        flags: vk::CommandBufferUsageFlags,
        work: impl FnOnce(vk::CommandBuffer),
    ) -> VkResult<vk::CommandBuffer> {
        let commands = self.commands(PRIMARY)?;
        unsafe { self.record(commands, flags, || work(commands)) }.map(|()| commands)
    }

    pub unsafe fn secondary(
        &self,
        mut flags: vk::CommandBufferUsageFlags,
        within: Option<&Target>,
        work: impl FnOnce(vk::CommandBuffer),
    ) -> VkResult<vk::CommandBuffer> {
        let commands = self.commands(SECONDARY)?;
        let mut inherited = vk::CommandBufferInheritanceInfo::default();
        if let Some(target) = within {
            inherited.render_pass = target.pass;
            flags |= vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE;
        }
        let info = vk::CommandBufferBeginInfo::default().flags(flags).inheritance_info(&inherited);
        unsafe {
            self.device.begin_command_buffer(commands, &info)?;
            work(commands);
            self.device.end_command_buffer(commands).map(|()| commands)
        }
    }

    /// A buffer, and its address.
    pub unsafe fn addressed(&self, usage: vk::BufferUsageFlags) -> VkResult<(vk::Buffer, u64)> {
        let always =
            vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(ADDRESSED_BYTES).usage(usage | always);
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let room = vk::MemoryAllocateInfo::default().allocation_size(2 * ADDRESSED_BYTES);
        let device = &self.device;
        unsafe {
            let memory = device.allocate_memory(&room.push_next(&mut flags), None)?;
            self.keep(memory, ash::Device::free_memory);
            let buffer = self.keep(device.create_buffer(&info, None)?, ash::Device::destroy_buffer);
            device.bind_buffer_memory(buffer, memory, 0)?;
            let whose = vk::BufferDeviceAddressInfo::default().buffer(buffer);
            Ok((buffer, device.get_buffer_device_address(&whose)))
        }
    }

    /// A labelled draw of this many quads.
    pub unsafe fn quads(
        &self,
        commands: vk::CommandBuffer,
        pipeline: vk::Pipeline,
        name: &CStr,
        count: u32,
    ) {
        unsafe {
            self.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
            self.labelled(commands, name, || self.device.cmd_draw(commands, 6, count, 0, 0));
        }
    }

    /// A labelled dispatch of the bound counter, and a barrier.
    pub unsafe fn groups(&self, commands: vk::CommandBuffer, name: &CStr, count: u32) {
        unsafe {
            self.labelled(commands, name, || self.device.cmd_dispatch(commands, count, 1, 1));
            self.barrier(commands);
        }
    }

    /// A primary buffer that holds one such dispatch.
    pub unsafe fn dispatcher(
        &self,
        flags: vk::CommandBufferUsageFlags,
        name: &CStr,
        count: u32,
    ) -> VkResult<vk::CommandBuffer> {
        let counter = self.counter(THREADS)?;
        unsafe {
            self.primary(flags, |commands| {
                self.bind(commands, &counter);
                self.groups(commands, name, count);
            })
        }
    }

    pub unsafe fn submit(&self, buffers: &[vk::CommandBuffer]) -> VkResult<()> {
        let batch = vk::SubmitInfo::default().command_buffers(buffers);
        unsafe { self.device.queue_submit(self.queue, &[batch], vk::Fence::null()) }
    }

    /// Submits buffers that wait until the returned function is called.
    pub unsafe fn submit_held(
        &self,
        buffers: &[vk::CommandBuffer],
    ) -> VkResult<impl FnOnce() -> VkResult<()> + use<'_>> {
        let mut timeline =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        unsafe {
            let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
            let gate = self.device.create_semaphore(&info, None)?;
            self.keep(gate, ash::Device::destroy_semaphore);
            let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&[1]);
            let batch = vk::SubmitInfo::default()
                .wait_semaphores(std::slice::from_ref(&gate))
                .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
                .command_buffers(buffers)
                .push_next(&mut values);
            self.device.queue_submit(self.queue, &[batch], vk::Fence::null())?;
            Ok(move || {
                self.device
                    .signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(gate).value(1))
            })
        }
    }
}
