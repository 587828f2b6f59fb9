//! Draws, dispatches, and whatever else runs the program's shaders or kernels.

use ash::vk::{self, Handle};

use super::{Commands, Pointer};
use crate::vulkan::record::{BindPoint, Command, Form};

const EXECUTION_GRAPH: &str = "execution graph";

pub(super) fn call(on: &Commands, command: impl Into<Command>, next: impl FnOnce()) {
    let open = on.record(|recorder| recorder.begin_call(command.into()));
    next();
    if let Some(open) = open {
        on.record(|recorder| recorder.end_call(open));
    }
}

fn launch(on: &Commands, name: &'static str, next: impl FnOnce()) {
    call(on, Command::named(Form::Launch, name), next);
}

fn launch_kernel(on: &Commands, function: impl Handle, next: impl FnOnce()) {
    on.record(|recorder| {
        let kernel = recorder.meter().objects.kernels.get(function);
        recorder.bind_pipeline(BindPoint::Kernel, kernel);
    });
    call(on, Form::Launch, next);
}

hooks! {
    work;

    fn [vkCmdDraw](
        commands: vk::CommandBuffer, vertices: u32, instances: u32, vertex: u32, instance: u32,
    ) = (|on, next| call(&on, Form::Draw, || next.pass_on()));
    fn [vkCmdDrawIndexed](
        commands: vk::CommandBuffer, indices: u32, instances: u32, index: u32, offset: i32,
        instance: u32,
    ) = (|on, next| call(&on, Form::Draw, || next.pass_on()));
    fn [vkCmdDrawIndirect, vkCmdDrawIndexedIndirect](
        commands: vk::CommandBuffer, buffer: vk::Buffer, offset: u64, count: u32, stride: u32,
    ) = (|on, next| call(&on, Form::Draw, || next.pass_on()));
    fn [
        vkCmdDrawIndirectCount, vkCmdDrawIndirectCountKHR, vkCmdDrawIndirectCountAMD,
        vkCmdDrawIndexedIndirectCount, vkCmdDrawIndexedIndirectCountKHR,
        vkCmdDrawIndexedIndirectCountAMD,
    ](
        commands: vk::CommandBuffer, buffer: vk::Buffer, offset: u64, count_buffer: vk::Buffer,
        count_offset: u64, most: u32, stride: u32,
    ) = (|on, next| call(&on, Form::Draw, || next.pass_on()));
    fn [vkCmdDrawIndirectByteCountEXT](
        commands: vk::CommandBuffer, instances: u32, instance: u32, counter: vk::Buffer,
        counter_offset: u64, offset: u32, stride: u32,
    ) = (|on, next| call(&on, Form::Draw, || next.pass_on()));
    fn [vkCmdDrawIndirectByteCount2EXT](
        commands: vk::CommandBuffer, instances: u32, instance: u32, counter: Pointer, offset: u32,
        stride: u32,
    ) = (|on, next| call(&on, Form::Draw, || next.pass_on()));
    fn [
        vkCmdDrawIndirect2KHR, vkCmdDrawIndexedIndirect2KHR, vkCmdDrawIndirectCount2KHR,
        vkCmdDrawIndexedIndirectCount2KHR,
    ](
        commands: vk::CommandBuffer, info: Pointer,
    ) = (|on, next| call(&on, Form::Draw, || next.pass_on()));
    fn [vkCmdDrawMultiEXT](
        commands: vk::CommandBuffer, count: u32, draws: Pointer, instances: u32, instance: u32,
        stride: u32,
    ) = (|on, next| call(&on, Form::Draw, || next.pass_on()));
    fn [vkCmdDrawMultiIndexedEXT](
        commands: vk::CommandBuffer, count: u32, draws: Pointer, instances: u32, instance: u32,
        stride: u32, offset: Pointer,
    ) = (|on, next| call(&on, Form::Draw, || next.pass_on()));

    fn [vkCmdDrawMeshTasksEXT, vkCmdDrawClusterHUAWEI](
        commands: vk::CommandBuffer, x: u32, y: u32, z: u32,
    ) = (|on, next| call(&on, Form::MeshDraw, || next.pass_on()));
    fn [vkCmdDrawMeshTasksNV](commands: vk::CommandBuffer, count: u32, first: u32)
        = (|on, next| call(&on, Form::MeshDraw, || next.pass_on()));
    fn [vkCmdDrawMeshTasksIndirectEXT, vkCmdDrawMeshTasksIndirectNV](
        commands: vk::CommandBuffer, buffer: vk::Buffer, offset: u64, count: u32, stride: u32,
    ) = (|on, next| call(&on, Form::MeshDraw, || next.pass_on()));
    fn [vkCmdDrawMeshTasksIndirectCountEXT, vkCmdDrawMeshTasksIndirectCountNV](
        commands: vk::CommandBuffer, buffer: vk::Buffer, offset: u64, count_buffer: vk::Buffer,
        count_offset: u64, most: u32, stride: u32,
    ) = (|on, next| call(&on, Form::MeshDraw, || next.pass_on()));
    fn [vkCmdDrawMeshTasksIndirect2EXT, vkCmdDrawMeshTasksIndirectCount2EXT](
        commands: vk::CommandBuffer, info: Pointer,
    ) = (|on, next| call(&on, Form::MeshDraw, || next.pass_on()));
    fn [vkCmdDrawClusterIndirectHUAWEI](
        commands: vk::CommandBuffer, buffer: vk::Buffer, offset: u64,
    ) = (|on, next| call(&on, Form::MeshDraw, || next.pass_on()));

    fn [vkCmdDispatch](commands: vk::CommandBuffer, x: u32, y: u32, z: u32)
        = (|on, next| call(&on, Form::Dispatch, || next.pass_on()));
    fn [vkCmdDispatchBase, vkCmdDispatchBaseKHR](
        commands: vk::CommandBuffer, base_x: u32, base_y: u32, base_z: u32, x: u32, y: u32, z: u32,
    ) = (|on, next| call(&on, Form::Dispatch, || next.pass_on()));
    fn [vkCmdDispatchIndirect](commands: vk::CommandBuffer, buffer: vk::Buffer, offset: u64)
        = (|on, next| call(&on, Form::Dispatch, || next.pass_on()));
    fn [vkCmdDispatchIndirect2KHR](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| call(&on, Form::Dispatch, || next.pass_on()));

    fn [vkCmdTraceRaysKHR](
        commands: vk::CommandBuffer, rays: Pointer, misses: Pointer, hits: Pointer,
        callables: Pointer, x: u32, y: u32, z: u32,
    ) = (|on, next| call(&on, Form::TraceRays, || next.pass_on()));
    fn [vkCmdTraceRaysIndirectKHR](
        commands: vk::CommandBuffer, rays: Pointer, misses: Pointer, hits: Pointer,
        callables: Pointer, size: u64,
    ) = (|on, next| call(&on, Form::TraceRays, || next.pass_on()));
    fn [vkCmdTraceRaysIndirect2KHR](commands: vk::CommandBuffer, arguments: u64)
        = (|on, next| call(&on, Form::TraceRays, || next.pass_on()));
    fn [vkCmdTraceRaysNV](
        commands: vk::CommandBuffer, rays: vk::Buffer, ray_offset: u64, misses: vk::Buffer,
        miss_offset: u64, miss_stride: u64, hits: vk::Buffer, hit_offset: u64, hit_stride: u64,
        callables: vk::Buffer, callable_offset: u64, callable_stride: u64, x: u32, y: u32, z: u32,
    ) = (|on, next| call(&on, Form::TraceRays, || next.pass_on()));

    fn [vkCmdExecuteGeneratedCommandsEXT, vkCmdExecuteGeneratedCommandsNV](
        commands: vk::CommandBuffer, preprocessed: vk::Bool32, info: Pointer,
    ) = (|on, next| {
        let form = on.record(|recorder| recorder.form_of_generated()).unwrap_or(Form::Launch);
        call(&on, Command::named(form, "generated commands"), || next.pass_on())
    });

    fn [vkCmdCuLaunchKernelNVX](commands: vk::CommandBuffer, info: *const vk::CuLaunchInfoNVX)
        = (|on, next| launch_kernel(&on, (*info).function, || next.pass_on()));
    fn [vkCmdCudaLaunchKernelNV](commands: vk::CommandBuffer, info: *const vk::CudaLaunchInfoNV)
        = (|on, next| launch_kernel(&on, (*info).function, || next.pass_on()));
    fn [vkCmdDispatchGraphAMDX, vkCmdDispatchGraphIndirectAMDX](
        commands: vk::CommandBuffer, scratch: u64, size: u64, count: Pointer,
    ) = (|on, next| launch(&on, EXECUTION_GRAPH, || next.pass_on()));
    fn [vkCmdDispatchGraphIndirectCountAMDX](
        commands: vk::CommandBuffer, scratch: u64, size: u64, count: u64,
    ) = (|on, next| launch(&on, EXECUTION_GRAPH, || next.pass_on()));
    fn [vkCmdDispatchDataGraphARM](commands: vk::CommandBuffer, session: u64, info: Pointer)
        = (|on, next| launch(&on, "data graph", || next.pass_on()));
    fn [vkCmdDispatchTileQCOM](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| call(&on, Form::Dispatch, || next.pass_on()));
    fn [vkCmdSubpassShadingHUAWEI](commands: vk::CommandBuffer)
        = (|on, next| launch(&on, "subpass shading", || next.pass_on()));
}
