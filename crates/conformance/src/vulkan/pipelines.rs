//! What every pipeline here is made of. The shaders are those under `shaders/`.

use gputally_vulkan::ash::prelude::VkResult;
use gputally_vulkan::ash::{self, vk};

use super::objects::{Objects, own};

/// A stage, and its SPIR-V.
pub type Shader<'a> = (vk::ShaderStageFlags, &'a [u8]);

macro_rules! shader {
    ($stage:ident, $file:literal) => {{
        let spirv = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $file, ".spv"));
        (vk::ShaderStageFlags::$stage, spirv.as_slice())
    }};
}
pub(super) use shader;

/// One word that compute shaders add to, and what binds it.
#[derive(Clone, Copy)]
pub(super) struct Total {
    /// It also has two push constants, for the graphics stages.
    pub layout: vk::PipelineLayout,
    pub set: vk::DescriptorSet,
    pub memory: vk::DeviceMemory,
}

impl Objects {
    pub(super) fn new_total(&self) -> VkResult<Total> {
        use vk::ShaderStageFlags as Stage;
        let kind = vk::DescriptorType::STORAGE_BUFFER;
        let (buffer, memory) = self.words(&[0])?;
        let buffers = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
        let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(kind);
        let bindings = [binding.descriptor_count(1).stage_flags(Stage::COMPUTE)];
        let sizes = [vk::DescriptorPoolSize { ty: kind, descriptor_count: 1 }];
        let constants =
            [vk::PushConstantRange { stage_flags: Stage::ALL_GRAPHICS, offset: 0, size: 8 }];
        // SAFETY: each description is whole, and agrees with the shaders.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let sets =
                [own!(self, create_descriptor_set_layout(&info), destroy_descriptor_set_layout)?];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = own!(self, create_descriptor_pool(&info), destroy_descriptor_pool)?;
            let info =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&sets);
            let set = self.device.allocate_descriptor_sets(&info)?[0];
            let write = vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(kind);
            self.device.update_descriptor_sets(&[write.buffer_info(&buffers)], &[]);
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&constants);
            let layout = own!(self, create_pipeline_layout(&info), destroy_pipeline_layout)?;
            Ok(Total { layout, set, memory })
        }
    }

    /// # Safety
    /// The list is being recorded, and the pipeline has the total's layout.
    pub(super) unsafe fn bind_compute(
        &self,
        commands: vk::CommandBuffer,
        pipeline: vk::Pipeline,
        total: &Total,
    ) {
        let (device, point) = (&self.device, vk::PipelineBindPoint::COMPUTE);
        // SAFETY: the caller's contract.
        unsafe {
            device.cmd_bind_pipeline(commands, point, pipeline);
            device.cmd_bind_descriptor_sets(commands, point, total.layout, 0, &[total.set], &[]);
        }
    }

    pub(super) fn stage<'a>(
        &self,
        (stage, spirv): Shader,
    ) -> VkResult<vk::PipelineShaderStageCreateInfo<'a>> {
        let code = ash::util::read_spv(&mut std::io::Cursor::new(spirv))
            .or(Err(vk::Result::ERROR_UNKNOWN))?;
        let info = vk::ShaderModuleCreateInfo::default().code(&code);
        // SAFETY: the code is valid SPIR-V.
        let module = unsafe { own!(self, create_shader_module(&info), destroy_shader_module) }?;
        Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main"))
    }

    pub(super) fn compute_pipeline(
        &self,
        stage: vk::PipelineShaderStageCreateInfo,
        total: &Total,
    ) -> VkResult<vk::Pipeline> {
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(total.layout);
        // SAFETY: the description is whole.
        self.keep_first(unsafe {
            self.device.create_compute_pipelines(Default::default(), &[info], None)
        })
    }

    /// Adds the fixed stages to `info`, which has the shaders, the layout and the render pass.
    /// With a viewport of no `side`, nothing is rasterized.
    pub(super) fn graphics_pipeline(
        &self,
        info: vk::GraphicsPipelineCreateInfo,
        topology: vk::PrimitiveTopology,
        side: Option<u32>,
    ) -> VkResult<vk::Pipeline> {
        let (discards, side) = (side.is_none(), side.unwrap_or(1));
        let viewports =
            [vk::Viewport::default().width(side as f32).height(side as f32).max_depth(1.0)];
        let scissors = [vk::Extent2D { width: side, height: side }.into()];
        let colours = [vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA)];
        let input = vk::PipelineVertexInputStateCreateInfo::default();
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
            .scissors(&scissors);
        let raster = vk::PipelineRasterizationStateCreateInfo::default()
            .rasterizer_discard_enable(discards)
            .line_width(1.0);
        let samples = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&colours);
        let info = info
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .color_blend_state(&blend);
        // SAFETY: the description is whole, and the device has the shaders' features.
        self.keep_first(unsafe {
            self.device.create_graphics_pipelines(Default::default(), &[info], None)
        })
    }

    fn keep_first(
        &self,
        made: Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
    ) -> VkResult<vk::Pipeline> {
        let pipeline = made.map_err(|(_, result)| result)?[0];
        // SAFETY: it has just been made on this device.
        Ok(unsafe { self.keep(pipeline, ash::Device::destroy_pipeline) })
    }
}
