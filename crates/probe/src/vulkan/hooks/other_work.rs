//! Work that neither runs the program's shaders nor copies its buffers and images.

use ash::vk;

use super::work::call;
use super::{Commands, Pointer};
use crate::vulkan::record::{Command, Form};

const BUILD: &str = "build acceleration structures";
const PROPERTIES: &str = "query acceleration structures";
const COPY: &str = "copy acceleration structure";
const PREPROCESS: &str = "preprocess generated commands";

fn other(on: &Commands, name: &'static str, next: impl FnOnce()) {
    call(on, Command::named(Form::Other, name), next);
}

hooks! {
    other_work;

    fn [vkCmdBuildAccelerationStructuresKHR](
        commands: vk::CommandBuffer, count: u32, infos: Pointer, ranges: Pointer,
    ) = (|on, next| other(&on, BUILD, || next.pass_on()));
    fn [vkCmdBuildAccelerationStructuresIndirectKHR](
        commands: vk::CommandBuffer, count: u32, infos: Pointer, addresses: Pointer,
        strides: Pointer, most: Pointer,
    ) = (|on, next| other(&on, BUILD, || next.pass_on()));
    fn [vkCmdBuildAccelerationStructureNV](
        commands: vk::CommandBuffer, info: Pointer, instances: vk::Buffer, offset: u64,
        update: vk::Bool32, to: u64, from: u64, scratch: vk::Buffer, scratch_offset: u64,
    ) = (|on, next| other(&on, BUILD, || next.pass_on()));
    fn [
        vkCmdBuildClusterAccelerationStructureIndirectNV,
        vkCmdBuildPartitionedAccelerationStructuresNV,
    ](
        commands: vk::CommandBuffer, info: Pointer,
    ) = (|on, next| other(&on, BUILD, || next.pass_on()));
    fn [vkCmdCopyAccelerationStructureNV](commands: vk::CommandBuffer, to: u64, from: u64, mode: u32)
        = (|on, next| other(&on, COPY, || next.pass_on()));
    fn [
        vkCmdCopyAccelerationStructureKHR, vkCmdCopyAccelerationStructureToMemoryKHR,
        vkCmdCopyMemoryToAccelerationStructureKHR,
    ](
        commands: vk::CommandBuffer, info: Pointer,
    ) = (|on, next| other(&on, COPY, || next.pass_on()));
    fn [
        vkCmdWriteAccelerationStructuresPropertiesKHR, vkCmdWriteAccelerationStructuresPropertiesNV,
        vkCmdWriteMicromapsPropertiesEXT,
    ](
        commands: vk::CommandBuffer, count: u32, structures: Pointer, query_type: vk::QueryType,
        pool: vk::QueryPool, first: u32,
    ) = (|on, next| other(&on, PROPERTIES, || next.pass_on()));
    fn [vkCmdBuildMicromapsEXT](commands: vk::CommandBuffer, count: u32, infos: Pointer)
        = (|on, next| other(&on, "build micromaps", || next.pass_on()));
    fn [vkCmdCopyMicromapEXT, vkCmdCopyMicromapToMemoryEXT, vkCmdCopyMemoryToMicromapEXT](
        commands: vk::CommandBuffer, info: Pointer,
    ) = (|on, next| other(&on, "copy micromap", || next.pass_on()));

    fn [vkCmdPreprocessGeneratedCommandsNV](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| other(&on, PREPROCESS, || next.pass_on()));
    fn [vkCmdPreprocessGeneratedCommandsEXT](
        commands: vk::CommandBuffer, info: Pointer, state: vk::CommandBuffer,
    ) = (|on, next| other(&on, PREPROCESS, || next.pass_on()));
    fn [vkCmdUpdatePipelineIndirectBufferNV](
        commands: vk::CommandBuffer, point: vk::PipelineBindPoint, pipeline: vk::Pipeline,
    ) = (|on, next| other(&on, "update pipeline buffer", || next.pass_on()));
    fn [vkCmdInitializeGraphScratchMemoryAMDX](
        commands: vk::CommandBuffer, graph: vk::Pipeline, scratch: u64, size: u64,
    ) = (|on, next| other(&on, "initialise graph memory", || next.pass_on()));

    fn [vkCmdDecodeVideoKHR](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| other(&on, "decode video", || next.pass_on()));
    fn [vkCmdEncodeVideoKHR](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| other(&on, "encode video", || next.pass_on()));
    fn [vkCmdOpticalFlowExecuteNV](commands: vk::CommandBuffer, session: u64, info: Pointer)
        = (|on, next| other(&on, "optical flow", || next.pass_on()));
    fn [vkCmdConvertCooperativeVectorMatrixNV](
        commands: vk::CommandBuffer, count: u32, infos: Pointer,
    ) = (|on, next| other(&on, "convert matrices", || next.pass_on()));
    fn [vkCmdResetQueryPool](
        commands: vk::CommandBuffer, pool: vk::QueryPool, first: u32, count: u32,
    ) = (|on, next| other(&on, "reset queries", || next.pass_on()));
}
