//! Draws, dispatches, and the other commands that keep the GPU busy.

use ash::vk;

use super::{Commands, Pointer};
use crate::vulkan::record::{BufferRecorder, Form};

fn call(on: &Commands, form: Form, next: impl FnOnce()) {
    let open = on.record(|recorder| recorder.begin_call(form));
    next();
    if let Some(open) = open {
        on.record(|recorder| recorder.end_call(open));
    }
}

fn other(on: &Commands, next: impl FnOnce()) {
    on.record(BufferRecorder::other_work);
    next();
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

    fn [vkCmdCopyBuffer](
        commands: vk::CommandBuffer, from: vk::Buffer, to: vk::Buffer, count: u32, regions: Pointer,
    ) = (|on, next| other(&on, || next.pass_on()));
    fn [vkCmdCopyImage, vkCmdResolveImage](
        commands: vk::CommandBuffer, from: vk::Image, from_layout: vk::ImageLayout, to: vk::Image,
        to_layout: vk::ImageLayout, count: u32, regions: Pointer,
    ) = (|on, next| other(&on, || next.pass_on()));
    fn [vkCmdBlitImage](
        commands: vk::CommandBuffer, from: vk::Image, from_layout: vk::ImageLayout, to: vk::Image,
        to_layout: vk::ImageLayout, count: u32, regions: Pointer, filter: vk::Filter,
    ) = (|on, next| other(&on, || next.pass_on()));
    fn [vkCmdCopyBufferToImage](
        commands: vk::CommandBuffer, from: vk::Buffer, to: vk::Image, layout: vk::ImageLayout,
        count: u32, regions: Pointer,
    ) = (|on, next| other(&on, || next.pass_on()));
    fn [vkCmdCopyImageToBuffer](
        commands: vk::CommandBuffer, from: vk::Image, layout: vk::ImageLayout, to: vk::Buffer,
        count: u32, regions: Pointer,
    ) = (|on, next| other(&on, || next.pass_on()));
    fn [
        vkCmdCopyBuffer2, vkCmdCopyBuffer2KHR, vkCmdCopyImage2, vkCmdCopyImage2KHR, vkCmdBlitImage2,
        vkCmdBlitImage2KHR, vkCmdResolveImage2, vkCmdResolveImage2KHR, vkCmdCopyBufferToImage2,
        vkCmdCopyBufferToImage2KHR, vkCmdCopyImageToBuffer2, vkCmdCopyImageToBuffer2KHR,
        vkCmdCopyAccelerationStructureKHR,
    ](
        commands: vk::CommandBuffer, info: Pointer,
    ) = (|on, next| other(&on, || next.pass_on()));
    fn [vkCmdUpdateBuffer](
        commands: vk::CommandBuffer, to: vk::Buffer, offset: u64, size: u64, data: Pointer,
    ) = (|on, next| other(&on, || next.pass_on()));
    fn [vkCmdFillBuffer](
        commands: vk::CommandBuffer, to: vk::Buffer, offset: u64, size: u64, word: u32,
    ) = (|on, next| other(&on, || next.pass_on()));
    fn [vkCmdClearColorImage, vkCmdClearDepthStencilImage](
        commands: vk::CommandBuffer, image: vk::Image, layout: vk::ImageLayout, value: Pointer,
        count: u32, ranges: Pointer,
    ) = (|on, next| other(&on, || next.pass_on()));
    fn [vkCmdBuildAccelerationStructuresKHR](
        commands: vk::CommandBuffer, count: u32, infos: Pointer, ranges: Pointer,
    ) = (|on, next| other(&on, || next.pass_on()));
    fn [vkCmdExecuteGeneratedCommandsEXT, vkCmdExecuteGeneratedCommandsNV](
        commands: vk::CommandBuffer, preprocessed: vk::Bool32, info: Pointer,
    ) = (|on, next| other(&on, || next.pass_on()));
}
