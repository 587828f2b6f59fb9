//! Records the workloads. Every command buffer given here is being recorded.

use std::collections::HashMap;

use gputally_vulkan::Standalone;
use gputally_vulkan::ash::prelude::VkResult;
use gputally_vulkan::ash::{ext, vk};

use super::objects::{Objects, Target};
use super::pipelines::Total;
use super::programs::Program;
use crate::{TARGET_SIZE, Workload};

/// The floats in each stream's part of the capture buffer.
const STREAM_ROOM: u64 = 256;

pub(super) struct Scene {
    objects: Objects,
    total: Total,
    indices: vk::Buffer,
    capture: Option<(ext::transform_feedback::Device, vk::Buffer)>,
    /// For one view and for two, on a device with graphics.
    targets: Vec<Target>,
    /// By program and views.
    pipelines: HashMap<(Program, u32), vk::Pipeline>,
}

impl Scene {
    pub fn new(gpu: &Standalone) -> VkResult<Self> {
        let objects = Objects::of(gpu);
        let total = objects.new_total()?;
        let (indices, _) = objects.words(&Vec::from_iter((0..3 * 64).map(|index| index % 3)))?;
        let compute = Program::Compute.pipeline(&objects, &total, vk::RenderPass::null())?;
        let pipelines = HashMap::from([((Program::Compute, 1), compute)]);
        let mut scene = Self { objects, total, indices, capture: None, targets: vec![], pipelines };
        let support = &gpu.adapter.support;
        let family = support.queue_families[support.main_queue_family() as usize];
        if family.queue_flags.contains(vk::QueueFlags::GRAPHICS) {
            scene.add_graphics(gpu)?;
        }
        Ok(scene)
    }

    fn add_graphics(&mut self, gpu: &Standalone) -> VkResult<()> {
        let (objects, support) = (&self.objects, &gpu.adapter.support);
        let mut streams = 0;
        if gpu.extended && support.offers(ext::transform_feedback::NAME) {
            let usage = vk::BufferUsageFlags::TRANSFORM_FEEDBACK_BUFFER_EXT;
            let functions =
                ext::transform_feedback::Device::new(&gpu.adapter.system.instance, &gpu.device);
            self.capture =
                Some((functions, objects.words_for(usage, &[0; 4 * STREAM_ROOM as usize])?.0));
            let blank = vk::PhysicalDeviceTransformFeedbackPropertiesEXT::default();
            streams = support.more_properties(blank).max_transform_feedback_streams;
        }
        let possible = |program: &Program| match program {
            Program::Patches => support.features.tessellation_shader == vk::TRUE,
            Program::Amplified => support.features.geometry_shader == vk::TRUE,
            Program::Captured => streams >= 1,
            Program::Streams => streams >= 4,
            _ => true,
        };
        let programs = Program::GRAPHICS.into_iter().filter(possible).map(|program| (program, 1));
        for (program, views) in programs.chain(gpu.extended.then_some((Program::Triangles, 2))) {
            if self.targets.len() < views as usize {
                // SAFETY: an extended device has multiview.
                self.targets.push(unsafe { objects.target(TARGET_SIZE, views) }?);
            }
            let pass = self.targets[views as usize - 1].pass;
            self.pipelines.insert((program, views), program.pipeline(objects, &self.total, pass)?);
        }
        Ok(())
    }

    pub fn lacks(&self, workload: &Workload) -> Option<String> {
        let program = Program::of(workload);
        let what = match program {
            _ if self.pipelines.contains_key(&(program, 1)) => return None,
            _ if self.targets.is_empty() => "graphics",
            Program::Patches => "tessellation",
            Program::Amplified => "geometry shaders",
            Program::Streams => "four vertex streams",
            _ => "transform feedback",
        };
        Some(format!("the device has no {what}"))
    }

    /// The render pass of one view, on a device with graphics.
    pub fn render_pass(&self) -> Option<vk::RenderPass> {
        self.targets.first().map(|target| target.pass)
    }

    pub fn in_render_pass<T>(
        &self,
        commands: vk::CommandBuffer,
        views: u32,
        contents: vk::SubpassContents,
        record: impl FnOnce() -> T,
    ) -> T {
        // SAFETY: the list is outside a render pass.
        unsafe {
            self.objects.render(commands, &self.targets[views as usize - 1], contents, record)
        }
    }

    pub fn dispatch(&self, commands: vk::CommandBuffer, [x, y, z]: [u32; 3]) {
        // SAFETY: the list is outside a render pass.
        unsafe {
            self.objects.bind_compute(
                commands,
                self.pipelines[&(Program::Compute, 1)],
                &self.total,
            );
            self.objects.device.cmd_dispatch(commands, x, y, z);
        }
    }

    pub fn draw(&self, commands: vk::CommandBuffer, views: u32, workload: &Workload) {
        use Workload::*;
        let device = &self.objects.device;
        let (vertices, [width, height]) = match *workload {
            Triangles { count, scissor }
            | Indexed { count, scissor }
            | Discarded { count, scissor }
            | Patches { count, scissor } => (3 * count, scissor),
            Amplified { count, scissor } => (count, scissor),
            Outside { count } => (3 * count, [TARGET_SIZE; 2]),
            Captured { count, .. } | Streams { count, .. } => (count, [TARGET_SIZE; 2]),
            Dispatch { .. } => return,
        };
        let shift: f32 = if matches!(workload, Outside { .. }) { 4.0 } else { 0.0 };
        let constants =
            [shift.to_ne_bytes(), u32::from(matches!(workload, Discarded { .. })).to_ne_bytes()];
        let pipeline = self.pipelines[&(Program::of(workload), views)];
        // SAFETY: the list is inside the pipeline's render pass.
        unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
            device.cmd_set_scissor(commands, 0, &[vk::Extent2D { width, height }.into()]);
            let stages = vk::ShaderStageFlags::ALL_GRAPHICS;
            device.cmd_push_constants(
                commands,
                self.total.layout,
                stages,
                0,
                constants.as_flattened(),
            );
            match workload {
                Indexed { .. } => {
                    device.cmd_bind_index_buffer(commands, self.indices, 0, vk::IndexType::UINT32);
                    device.cmd_draw_indexed(commands, vertices, 1, 0, 0, 0);
                }
                Captured { room, .. } => self.capture(commands, vertices, &[*room]),
                Streams { room, .. } => self.capture(commands, vertices, room),
                _ => device.cmd_draw(commands, vertices, 1, 0, 0),
            }
        }
    }

    fn capture(&self, commands: vk::CommandBuffer, vertices: u32, room: &[u32]) {
        let Some((functions, buffer)) = &self.capture else { return };
        let (functions, none) = (functions.fp(), std::ptr::null());
        // SAFETY: each stream's room is within its part of the buffer.
        unsafe {
            for (stream, room) in (0..).zip(room) {
                let (offset, size) = (4 * STREAM_ROOM * u64::from(stream), 4 * u64::from(*room));
                (functions.cmd_bind_transform_feedback_buffers_ext)(
                    commands, stream, 1, buffer, &offset, &size,
                );
            }
            (functions.cmd_begin_transform_feedback_ext)(commands, 0, 0, none, none.cast());
            self.objects.device.cmd_draw(commands, vertices, 1, 0, 0);
            (functions.cmd_end_transform_feedback_ext)(commands, 0, 0, none, none.cast());
        }
    }
}
