//! Shader modules, pipelines and shader objects.

use std::sync::Arc;

use ash::vk::{self, Handle};
use gputally_spool::CallKind;

use super::Pointer;
use crate::vulkan::chain;
use crate::vulkan::objects::{Module, Shaders, create_pipelines, learn_ray_tracing, shader_object};
use crate::vulkan::record::{BindPoint, BufferRecorder};

hooks! {
    pipelines;

    fn [vkCreateShaderModule](
        device: vk::Device, info: *const vk::ShaderModuleCreateInfo, allocator: Pointer,
        module: *mut vk::ShaderModule,
    ) -> vk::Result = (|on, next| next.pass_on_then(|| {
        on.meter(|meter| meter.objects.modules.insert(*module, Module::from_info(meter, &*info)))
    }));
    fn [vkDestroyShaderModule](device: vk::Device, module: vk::ShaderModule, allocator: Pointer)
    = (|on, next| {
        on.meter(|meter| meter.objects.modules.remove(module));
        next.pass_on();
    });

    fn [vkCreateGraphicsPipelines](
        device: vk::Device, cache: vk::PipelineCache, count: u32,
        infos: *const vk::GraphicsPipelineCreateInfo, allocator: Pointer,
        pipelines: *mut vk::Pipeline,
    ) -> vk::Result = (|on, next| {
        let Some(meter) = &on.meter else { return next.pass_on() };
        create_pipelines(meter, chain::array(infos, count), pipelines, |infos| {
            on.host_call(CallKind::Load, || {
                (next.command)(device, cache, count, infos.as_ptr(), allocator, pipelines)
            })
        })
    });
    fn [vkCreateComputePipelines](
        device: vk::Device, cache: vk::PipelineCache, count: u32,
        infos: *const vk::ComputePipelineCreateInfo, allocator: Pointer,
        pipelines: *mut vk::Pipeline,
    ) -> vk::Result = (|on, next| {
        let Some(meter) = &on.meter else { return next.pass_on() };
        create_pipelines(meter, chain::array(infos, count), pipelines, |infos| {
            on.host_call(CallKind::Load, || {
                (next.command)(device, cache, count, infos.as_ptr(), allocator, pipelines)
            })
        })
    });
    fn [vkCreateRayTracingPipelinesKHR](
        device: vk::Device, deferral: vk::DeferredOperationKHR, cache: vk::PipelineCache,
        count: u32, infos: *const vk::RayTracingPipelineCreateInfoKHR, allocator: Pointer,
        pipelines: *mut vk::Pipeline,
    ) -> vk::Result = (|on, next| {
        let result = on.host_call(CallKind::Load, || next.pass_on());
        // A deferred call has made no pipeline yet.
        if matches!(result, vk::Result::SUCCESS | vk::Result::OPERATION_NOT_DEFERRED_KHR) {
            for (info, &pipeline) in chain::array(infos, count).iter().zip(chain::array(pipelines, count)) {
                on.meter(|meter| learn_ray_tracing(meter, pipeline, info));
            }
        }
        result
    });
    fn [vkDestroyPipeline](device: vk::Device, pipeline: vk::Pipeline, allocator: Pointer)
    = (|on, next| {
        on.meter(|meter| meter.objects.pipelines.remove(pipeline));
        next.pass_on();
    });
    fn [vkCmdBindPipeline](
        commands: vk::CommandBuffer, point: vk::PipelineBindPoint, pipeline: vk::Pipeline,
    ) = (|on, next| {
        next.pass_on();
        on.record(|recorder| bind_pipeline(recorder, point, pipeline));
    });

    fn [vkCreateShadersEXT](
        device: vk::Device, count: u32, infos: *const vk::ShaderCreateInfoEXT, allocator: Pointer,
        shaders: *mut vk::ShaderEXT,
    ) -> vk::Result = (|on, next| {
        let result = on.host_call(CallKind::Load, || next.pass_on());
        let created = chain::array(infos, count).iter().zip(chain::array(shaders, count));
        on.meter(|meter| {
            for (info, &shader) in created.filter(|(_, shader)| !shader.is_null()) {
                meter.objects.shader_objects.insert(shader, Arc::new(shader_object(meter, info)));
            }
        });
        result
    });
    fn [vkDestroyShaderEXT](device: vk::Device, shader: vk::ShaderEXT, allocator: Pointer)
    = (|on, next| {
        on.meter(|meter| meter.objects.shader_objects.remove(shader));
        next.pass_on();
    });
    fn [vkCmdBindShadersEXT](
        commands: vk::CommandBuffer, count: u32, stages: *const vk::ShaderStageFlags,
        shaders: *const vk::ShaderEXT,
    ) = (|on, next| {
        next.pass_on();
        let (stages, shaders) = (chain::array(stages, count), chain::array(shaders, count));
        on.record(|recorder| bind_shaders(recorder, stages, shaders));
    });

    // The two extensions' structures are laid out alike.
    fn [vkCreateCuFunctionNVX, vkCreateCudaFunctionNV](
        device: vk::Device, info: *const vk::CuFunctionCreateInfoNVX, allocator: Pointer,
        function: *mut vk::CuFunctionNVX,
    ) -> vk::Result = (|on, next| next.pass_on_then(|| on.meter(|meter| {
        let kernel = Shaders::kernel(chain::text((*info).p_name));
        meter.objects.kernels.insert(*function, Arc::new(kernel));
    })));
    fn [vkDestroyCuFunctionNVX, vkDestroyCudaFunctionNV](
        device: vk::Device, function: vk::CuFunctionNVX, allocator: Pointer,
    ) = (|on, next| {
        on.meter(|meter| meter.objects.kernels.remove(function));
        next.pass_on();
    });
}

fn bind_pipeline(
    recorder: &mut BufferRecorder,
    point: vk::PipelineBindPoint,
    pipeline: vk::Pipeline,
) {
    if let Some(point) = BindPoint::of(point) {
        let shaders = recorder.meter().objects.pipelines.get(pipeline);
        recorder.bind_pipeline(point, shaders);
    }
}

/// Without `shaders`, the stages are unbound.
fn bind_shaders(
    recorder: &mut BufferRecorder,
    stages: &[vk::ShaderStageFlags],
    shaders: &[vk::ShaderEXT],
) {
    for (index, &stage) in stages.iter().enumerate() {
        let known = &recorder.meter().objects.shader_objects;
        let shader = shaders.get(index).and_then(|&shader| known.get(shader));
        recorder.bind_shader(stage, shader);
    }
}
