//! The kit's two pipelines, whose counts follow from arithmetic.

use std::io::Cursor;

use ash::prelude::VkResult;
use ash::vk;

use super::{FORMAT, Kit, Target};

const VERTEX: &[u8] = include_bytes!("../shaders/tiles.vert.spv");
const FRAGMENT: &[u8] = include_bytes!("../shaders/tiles.frag.spv");
const COMPUTE: &[u8] = include_bytes!("../shaders/count.comp.spv");

const FIRST_CONSTANT: [vk::SpecializationMapEntry; 1] =
    [vk::SpecializationMapEntry { constant_id: 0, offset: 0, size: 4 }];

/// A compute pipeline whose invocations add themselves up in a buffer.
#[derive(Clone, Copy)]
pub struct Counter {
    pub pipeline: vk::Pipeline,
    layout: vk::PipelineLayout,
    set: vk::DescriptorSet,
    total: vk::DeviceMemory,
}

impl Kit {
    /// A pipeline whose instance N covers tile N of a grid with this many to a side. A target with
    /// a null render pass stands for dynamic rendering.
    pub unsafe fn tiles(&self, target: &Target, tiles: u32) -> VkResult<vk::Pipeline> {
        // SAFETY: the caller's contract.
        unsafe { self.graphics(target, (vk::ShaderStageFlags::VERTEX, VERTEX), tiles) }
    }

    /// The same with another shader in place of the vertex shader.
    pub unsafe fn graphics(
        &self,
        target: &Target,
        (stage, spirv): (vk::ShaderStageFlags, &[u8]),
        tiles: u32,
    ) -> VkResult<vk::Pipeline> {
        let tiles = tiles.to_ne_bytes();
        let constants = vk::SpecializationInfo::default().map_entries(&FIRST_CONSTANT).data(&tiles);
        let stages = [
            self.stage(stage, spirv)?.specialization_info(&constants),
            self.stage(vk::ShaderStageFlags::FRAGMENT, FRAGMENT)?,
        ];
        let input = vk::PipelineVertexInputStateCreateInfo::default();
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let side = target.area.extent.width as f32;
        let (viewports, scissors) =
            ([vk::Viewport::default().width(side).height(side)], [target.area]);
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
            .scissors(&scissors);
        let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let written = [vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA)];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&written);
        let mut dynamic =
            vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&[FORMAT]);
        let mut info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .color_blend_state(&blend)
            .layout(self.layout(&[])?)
            .render_pass(target.pass);
        if target.pass == vk::RenderPass::null() {
            info = info.push_next(&mut dynamic);
        }
        // SAFETY: the caller's contract.
        self.own_pipeline(unsafe {
            self.device.create_graphics_pipelines(Default::default(), &[info], None)
        })
    }

    /// A counter with this many threads in a workgroup.
    pub fn counter(&self, threads: u32) -> VkResult<Counter> {
        let storage = vk::DescriptorType::STORAGE_BUFFER;
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(storage)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)];
        let sizes = [vk::DescriptorPoolSize { ty: storage, descriptor_count: 1 }];
        let threads = threads.to_ne_bytes();
        let constants =
            vk::SpecializationInfo::default().map_entries(&FIRST_CONSTANT).data(&threads);
        let stage =
            self.stage(vk::ShaderStageFlags::COMPUTE, COMPUTE)?.specialization_info(&constants);
        let (buffer, total) = self.words(&[0])?;
        // SAFETY: the objects are made here.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let sets =
                [own!(self, create_descriptor_set_layout(&info), destroy_descriptor_set_layout)?];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = own!(self, create_descriptor_pool(&info), destroy_descriptor_pool)?;
            let info =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&sets);
            let set = self.device.allocate_descriptor_sets(&info)?[0];
            let whole = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
            let write = vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(storage);
            self.device.update_descriptor_sets(&[write.buffer_info(&whole)], &[]);
            let layout = self.layout(&sets)?;
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let pipeline = self.own_pipeline(self.device.create_compute_pipelines(
                Default::default(),
                &[info],
                None,
            ))?;
            Ok(Counter { pipeline, layout, set, total })
        }
    }

    /// The invocations that a counter has counted. Its work must be complete.
    pub unsafe fn total(&self, counter: &Counter) -> VkResult<u32> {
        // SAFETY: the caller's contract.
        unsafe {
            let mapped = self.device.map_memory(counter.total, 0, 4, Default::default())?;
            let total = mapped.cast::<u32>().read();
            self.device.unmap_memory(counter.total);
            Ok(total)
        }
    }

    pub unsafe fn bind(&self, commands: vk::CommandBuffer, counter: &Counter) {
        let point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: the caller's contract.
        unsafe {
            self.device.cmd_bind_pipeline(commands, point, counter.pipeline);
            self.device.cmd_bind_descriptor_sets(
                commands,
                point,
                counter.layout,
                0,
                &[counter.set],
                &[],
            );
        }
    }

    fn stage<'a>(
        &self,
        stage: vk::ShaderStageFlags,
        spirv: &[u8],
    ) -> VkResult<vk::PipelineShaderStageCreateInfo<'a>> {
        let code =
            ash::util::read_spv(&mut Cursor::new(spirv)).map_err(|_| vk::Result::ERROR_UNKNOWN)?;
        let info = vk::ShaderModuleCreateInfo::default().code(&code);
        // SAFETY: the code is one of the shaders beside this file.
        let module = unsafe { own!(self, create_shader_module(&info), destroy_shader_module) }?;
        Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main"))
    }

    fn layout(&self, sets: &[vk::DescriptorSetLayout]) -> VkResult<vk::PipelineLayout> {
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(sets);
        // SAFETY: the set layouts are the kit's.
        unsafe { own!(self, create_pipeline_layout(&info), destroy_pipeline_layout) }
    }

    fn own_pipeline(
        &self,
        created: Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
    ) -> VkResult<vk::Pipeline> {
        let pipeline = created.map_err(|(_, error)| error)?[0];
        // SAFETY: the kit destroys its objects when the device is idle.
        self.defer(move |device| unsafe { device.destroy_pipeline(pipeline, None) });
        Ok(pipeline)
    }
}
