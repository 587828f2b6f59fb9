//! The workloads' shaders and pipelines.

use gputally_vulkan::ash::prelude::VkResult;
use gputally_vulkan::ash::{self, vk};
use vk::ShaderStageFlags as Stage;

use super::objects::Objects;
use crate::{VIEWPORT_SIZE, Workload};

type Shader = (Stage, &'static [u8]);

macro_rules! shader {
    ($stage:ident, $file:literal) => {
        (Stage::$stage, include_bytes!(concat!("../../shaders/", $file, ".spv")).as_slice())
    };
}

/// The shaders that a workload runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Program {
    Triangles,
    Patches,
    Amplified,
    Captured,
    Streams,
    Compute,
}

impl Program {
    pub const GRAPHICS: [Self; 5] =
        [Self::Triangles, Self::Patches, Self::Amplified, Self::Captured, Self::Streams];

    pub fn of(workload: &Workload) -> Self {
        match workload {
            Workload::Patches { .. } => Self::Patches,
            Workload::Amplified { .. } => Self::Amplified,
            Workload::Captured { .. } => Self::Captured,
            Workload::Streams { .. } => Self::Streams,
            Workload::Dispatch { .. } => Self::Compute,
            _ => Self::Triangles,
        }
    }

    fn shaders(self) -> Vec<Shader> {
        let (triangle, point) = (shader!(VERTEX, "triangle.vert"), shader!(VERTEX, "point.vert"));
        let colour = shader!(FRAGMENT, "colour.frag");
        match self {
            Self::Triangles => vec![triangle, colour],
            Self::Patches => {
                let control = shader!(TESSELLATION_CONTROL, "quad.tesc");
                vec![triangle, control, shader!(TESSELLATION_EVALUATION, "quad.tese"), colour]
            }
            Self::Amplified => vec![point, shader!(GEOMETRY, "twice.geom"), colour],
            Self::Captured => vec![shader!(VERTEX, "capture.vert")],
            Self::Streams => vec![point, shader!(GEOMETRY, "streams.geom")],
            Self::Compute => vec![shader!(COMPUTE, "count.comp")],
        }
    }

    fn topology(self) -> vk::PrimitiveTopology {
        match self {
            Self::Triangles => vk::PrimitiveTopology::TRIANGLE_LIST,
            Self::Patches => vk::PrimitiveTopology::PATCH_LIST,
            _ => vk::PrimitiveTopology::POINT_LIST,
        }
    }
}

impl Objects {
    /// A layout of one storage buffer and two push constants, and a set with the buffer.
    pub fn layout(&mut self) -> VkResult<(vk::PipelineLayout, vk::DescriptorSet)> {
        let kind = vk::DescriptorType::STORAGE_BUFFER;
        let buffer = self.buffer(vk::BufferUsageFlags::STORAGE_BUFFER, &[0])?;
        let buffers = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
        let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(kind);
        let bindings = [binding.descriptor_count(1).stage_flags(Stage::COMPUTE)];
        let sizes = [vk::DescriptorPoolSize { ty: kind, descriptor_count: 1 }];
        let constants =
            [vk::PushConstantRange { stage_flags: Stage::ALL_GRAPHICS, offset: 0, size: 8 }];
        // SAFETY: each description is whole, and agrees with the shaders.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let create = |device: &ash::Device| device.create_descriptor_set_layout(&info, None);
            let sets = [self.keep(ash::Device::destroy_descriptor_set_layout, create)?];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let create = |device: &ash::Device| device.create_descriptor_pool(&info, None);
            let pool = self.keep(ash::Device::destroy_descriptor_pool, create)?;
            let info =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&sets);
            let set = self.device.allocate_descriptor_sets(&info)?[0];
            let write = vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(kind);
            self.device.update_descriptor_sets(&[write.buffer_info(&buffers)], &[]);
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&constants);
            let create = |device: &ash::Device| device.create_pipeline_layout(&info, None);
            Ok((self.keep(ash::Device::destroy_pipeline_layout, create)?, set))
        }
    }

    pub fn compute_pipeline(&mut self, layout: vk::PipelineLayout) -> VkResult<vk::Pipeline> {
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(self.stages(Program::Compute)?[0])
            .layout(layout);
        self.keep(ash::Device::destroy_pipeline, |device| {
            // SAFETY: the description is whole.
            first(unsafe { device.create_compute_pipelines(Default::default(), &[info], None) })
        })
    }

    pub fn graphics_pipeline(
        &mut self,
        program: Program,
        layout: vk::PipelineLayout,
        render_pass: vk::RenderPass,
    ) -> VkResult<vk::Pipeline> {
        let stages = self.stages(program)?;
        let side = VIEWPORT_SIZE as f32;
        let viewports = [vk::Viewport::default().width(side).height(side).max_depth(1.0)];
        let colours = [vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA)];
        let input = vk::PipelineVertexInputStateCreateInfo::default();
        let assembly =
            vk::PipelineInputAssemblyStateCreateInfo::default().topology(program.topology());
        let tessellation =
            vk::PipelineTessellationStateCreateInfo::default().patch_control_points(3);
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissor_count(1);
        let raster = vk::PipelineRasterizationStateCreateInfo::default()
            .rasterizer_discard_enable(matches!(program, Program::Captured | Program::Streams))
            .line_width(1.0);
        let samples = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&colours);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::SCISSOR]);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .tessellation_state(&tessellation)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(layout)
            .render_pass(render_pass);
        self.keep(ash::Device::destroy_pipeline, |device| {
            // SAFETY: the description is whole, and the device has the program's features.
            first(unsafe { device.create_graphics_pipelines(Default::default(), &[info], None) })
        })
    }

    fn stages(
        &mut self,
        program: Program,
    ) -> VkResult<Vec<vk::PipelineShaderStageCreateInfo<'static>>> {
        let stage = |(stage, bytes): Shader| {
            let code = ash::util::read_spv(&mut std::io::Cursor::new(bytes))
                .or(Err(vk::Result::ERROR_UNKNOWN))?;
            let info = vk::ShaderModuleCreateInfo::default().code(&code);
            // SAFETY: the code is valid SPIR-V.
            let create = |device: &ash::Device| unsafe { device.create_shader_module(&info, None) };
            let module = self.keep(ash::Device::destroy_shader_module, create)?;
            Ok(vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(module)
                .name(c"main"))
        };
        program.shaders().into_iter().map(stage).collect()
    }
}

fn first(
    made: Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
) -> VkResult<vk::Pipeline> {
    made.map(|pipelines| pipelines[0]).map_err(|(_, result)| result)
}
