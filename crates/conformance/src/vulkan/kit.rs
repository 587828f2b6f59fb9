//! The least that a headless Vulkan program needs, with two pipelines whose counts follow from
//! arithmetic. Such a program knows nothing of gputally, so it can be profiled.
//!
//! The unsafe methods need handles of this kit, used as Vulkan's rules say.

#![allow(clippy::missing_safety_doc, reason = "the module states the one contract")]

use std::ffi::CStr;
use std::ops::Deref;

use gputally_vulkan::ash::prelude::VkResult;
use gputally_vulkan::ash::{self, ext, vk};

use super::objects::{FORMAT, Objects, Target, own};
use super::pipelines::{Shader, Total, shader};

const FIRST_CONSTANT: [vk::SpecializationMapEntry; 1] =
    [vk::SpecializationMapEntry { constant_id: 0, offset: 0, size: 4 }];

/// A device with one queue, and its objects, which live until the kit is dropped.
pub struct Kit {
    /// It has `VK_EXT_debug_utils`.
    pub instance: ash::Instance,
    /// The family's first.
    pub queue: vk::Queue,
    /// Labels and names.
    pub debug: ext::debug_utils::Device,
    family: u32,
    objects: Objects,
    _loader: ash::Entry,
}

/// A compute pipeline whose invocations add themselves up in a buffer.
#[derive(Clone, Copy)]
pub struct Counter {
    /// The pipeline.
    pub pipeline: vk::Pipeline,
    total: Total,
}

impl Kit {
    /// Takes over an instance and a device that has a queue of this family.
    pub unsafe fn new(
        loader: ash::Entry,
        instance: ash::Instance,
        physical: vk::PhysicalDevice,
        device: ash::Device,
        family: u32,
    ) -> Self {
        // SAFETY: the caller's contract.
        let (queue, objects) = unsafe {
            (device.get_device_queue(family, 0), Objects::new(&instance, physical, &device))
        };
        let debug = ext::debug_utils::Device::new(&instance, &device);
        Self { instance, queue, debug, family, objects, _loader: loader }
    }

    /// A pipeline whose instance N covers tile N of a grid with this many to a side. A target with
    /// a null render pass stands for dynamic rendering.
    pub unsafe fn tiles(&self, target: &Target, tiles: u32) -> VkResult<vk::Pipeline> {
        // SAFETY: the caller's contract.
        unsafe { self.graphics(target, shader!(VERTEX, "tiles.vert"), tiles) }
    }

    /// The same with another shader in place of the vertex shader.
    pub unsafe fn graphics(
        &self,
        target: &Target,
        first: Shader,
        tiles: u32,
    ) -> VkResult<vk::Pipeline> {
        let tiles = tiles.to_ne_bytes();
        let constants = vk::SpecializationInfo::default().map_entries(&FIRST_CONSTANT).data(&tiles);
        let stages = [
            self.stage(first)?.specialization_info(&constants),
            self.stage(shader!(FRAGMENT, "tiles.frag"))?,
        ];
        let mut dynamic =
            vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&[FORMAT]);
        let mut info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .layout(self.new_total()?.layout)
            .render_pass(target.pass);
        if target.pass == vk::RenderPass::null() {
            info = info.push_next(&mut dynamic);
        }
        let side = Some(target.area.extent.width);
        self.graphics_pipeline(info, vk::PrimitiveTopology::TRIANGLE_LIST, side)
    }

    /// A counter with this many threads in a workgroup.
    pub fn counter(&self, threads: u32) -> VkResult<Counter> {
        let threads = threads.to_ne_bytes();
        let constants =
            vk::SpecializationInfo::default().map_entries(&FIRST_CONSTANT).data(&threads);
        let stage = self.stage(shader!(COMPUTE, "total.comp"))?.specialization_info(&constants);
        let total = self.new_total()?;
        Ok(Counter { pipeline: self.compute_pipeline(stage, &total)?, total })
    }

    /// Makes the counter what later dispatches run.
    pub unsafe fn bind(&self, commands: vk::CommandBuffer, counter: &Counter) {
        // SAFETY: the caller's contract.
        unsafe { self.bind_compute(commands, counter.pipeline, &counter.total) };
    }

    /// The invocations that a counter has counted. Its work must be complete.
    pub unsafe fn total(&self, counter: &Counter) -> VkResult<u32> {
        // SAFETY: the caller's contract.
        unsafe {
            let mapped = self.device.map_memory(counter.total.memory, 0, 4, Default::default())?;
            let total = mapped.cast::<u32>().read();
            self.device.unmap_memory(counter.total.memory);
            Ok(total)
        }
    }

    /// A command buffer in a pool of its own, which can be recorded again.
    pub fn commands(&self, level: vk::CommandBufferLevel) -> VkResult<vk::CommandBuffer> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(self.family);
        // SAFETY: the objects are made here.
        unsafe {
            let pool = own!(self, create_command_pool(&info), destroy_command_pool)?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).level(level);
            Ok(self.device.allocate_command_buffers(&info.command_buffer_count(1))?[0])
        }
    }

    /// Begins a command buffer, has `work` record into it, and ends it.
    pub unsafe fn record(
        &self,
        commands: vk::CommandBuffer,
        flags: vk::CommandBufferUsageFlags,
        work: impl FnOnce(),
    ) -> VkResult<()> {
        // SAFETY: the caller's contract.
        unsafe {
            self.device.begin_command_buffer(
                commands,
                &vk::CommandBufferBeginInfo::default().flags(flags),
            )?;
            work();
            self.device.end_command_buffer(commands)
        }
    }

    /// Puts a label around `work`.
    pub unsafe fn labelled(&self, commands: vk::CommandBuffer, name: &CStr, work: impl FnOnce()) {
        // SAFETY: the caller's contract.
        unsafe {
            self.debug.cmd_begin_debug_utils_label(
                commands,
                &vk::DebugUtilsLabelEXT::default().label_name(name),
            );
            work();
            self.debug.cmd_end_debug_utils_label(commands);
        }
    }

    /// Makes later work, and the host, wait for earlier work and see what it wrote.
    pub unsafe fn barrier(&self, commands: vk::CommandBuffer) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
        let (from, to) = (Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | Stage::HOST);
        // SAFETY: the caller's contract.
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                from,
                to,
                Default::default(),
                &[memory],
                &[],
                &[],
            )
        };
    }

    /// Submits one batch, and waits for it.
    pub unsafe fn run(&self, buffers: &[vk::CommandBuffer]) -> VkResult<()> {
        let batch = vk::SubmitInfo::default().command_buffers(buffers);
        // SAFETY: the caller's contract.
        unsafe {
            self.device.queue_submit(self.queue, &[batch], vk::Fence::null())?;
            self.device.queue_wait_idle(self.queue)
        }
    }
}

impl Deref for Kit {
    type Target = Objects;

    fn deref(&self) -> &Objects {
        &self.objects
    }
}

impl Drop for Kit {
    fn drop(&mut self) {
        // SAFETY: once the device is idle, nothing uses its objects.
        unsafe {
            _ = self.device.device_wait_idle();
            self.objects.clear();
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
