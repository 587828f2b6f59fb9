//! Commands that only set state or leave a mark. They are hooked so that a command buffer's twin
//! gets them too, and so that any command which is not hooked is known to be a new one.

use ash::vk;

use super::Pointer;

/// Declares hooks that pass their parameters on unread, by those parameters' sizes.
macro_rules! passed_on {
    ($(($($parameter:ident: $type:ty),*) [$($name:ident),+ $(,)?];)*) => {
        hooks! {
            state;
            $(
                fn [$($name),+](commands: vk::CommandBuffer $(, $parameter: $type)*)
                    = (|on, next| next.pass_on());
            )*
        }
    };
}

passed_on! {
    () [vkCmdEndConditionalRenderingEXT];
    (a: Pointer) [
        vkCmdBeginConditionalRendering2EXT, vkCmdBeginConditionalRenderingEXT,
        vkCmdBeginCustomResolveEXT, vkCmdBeginVideoCodingKHR,
        vkCmdBindDescriptorBufferEmbeddedSamplers2EXT, vkCmdBindDescriptorSets2,
        vkCmdBindDescriptorSets2KHR, vkCmdBindIndexBuffer3KHR, vkCmdBindResourceHeapEXT,
        vkCmdBindSamplerHeapEXT, vkCmdBindTileMemoryQCOM, vkCmdControlVideoCodingKHR,
        vkCmdDebugMarkerInsertEXT, vkCmdEndVideoCodingKHR, vkCmdInsertDebugUtilsLabelEXT,
        vkCmdPushConstants2, vkCmdPushConstants2KHR, vkCmdPushDataEXT, vkCmdPushDescriptorSet2,
        vkCmdPushDescriptorSet2KHR, vkCmdPushDescriptorSetWithTemplate2,
        vkCmdPushDescriptorSetWithTemplate2KHR, vkCmdSetBlendConstants, vkCmdSetCheckpointNV,
        vkCmdSetComputeOccupancyPriorityNV, vkCmdSetDepthBias2EXT,
        vkCmdSetDescriptorBufferOffsets2EXT, vkCmdSetDispatchParametersARM,
        vkCmdSetRenderingAttachmentLocations, vkCmdSetRenderingAttachmentLocationsKHR,
        vkCmdSetRenderingInputAttachmentIndices, vkCmdSetRenderingInputAttachmentIndicesKHR,
        vkCmdSetSampleLocationsEXT, vkCmdWriteMarkerToMemoryAMD,
    ];
    (a: Pointer, b: Pointer) [vkCmdSetFragmentShadingRateKHR];
    (a: f32) [vkCmdSetExtraPrimitiveOverestimationSizeEXT, vkCmdSetLineWidth];
    (a: f32, b: f32) [vkCmdSetDepthBounds];
    (a: f32, b: f32, c: f32) [vkCmdSetDepthBias];
    (a: u32) [
        vkCmdSetAlphaToCoverageEnableEXT, vkCmdSetAlphaToOneEnableEXT,
        vkCmdSetAttachmentFeedbackLoopEnableEXT, vkCmdSetConservativeRasterizationModeEXT,
        vkCmdSetCoverageModulationModeNV, vkCmdSetCoverageModulationTableEnableNV,
        vkCmdSetCoverageReductionModeNV, vkCmdSetCoverageToColorEnableNV,
        vkCmdSetCoverageToColorLocationNV, vkCmdSetCullMode, vkCmdSetCullModeEXT,
        vkCmdSetDepthBiasEnable, vkCmdSetDepthBiasEnableEXT, vkCmdSetDepthBoundsTestEnable,
        vkCmdSetDepthBoundsTestEnableEXT, vkCmdSetDepthClampEnableEXT, vkCmdSetDepthClipEnableEXT,
        vkCmdSetDepthClipNegativeOneToOneEXT, vkCmdSetDepthCompareOp, vkCmdSetDepthCompareOpEXT,
        vkCmdSetDepthTestEnable, vkCmdSetDepthTestEnableEXT, vkCmdSetDepthWriteEnable,
        vkCmdSetDepthWriteEnableEXT, vkCmdSetDeviceMask, vkCmdSetDeviceMaskKHR,
        vkCmdSetDiscardRectangleEnableEXT, vkCmdSetDiscardRectangleModeEXT, vkCmdSetFrontFace,
        vkCmdSetFrontFaceEXT, vkCmdSetLineRasterizationModeEXT, vkCmdSetLineStippleEnableEXT,
        vkCmdSetLogicOpEXT, vkCmdSetLogicOpEnableEXT, vkCmdSetPatchControlPointsEXT,
        vkCmdSetPolygonModeEXT, vkCmdSetPrimitiveRestartEnable, vkCmdSetPrimitiveRestartEnableEXT,
        vkCmdSetPrimitiveRestartIndexEXT, vkCmdSetPrimitiveTopology, vkCmdSetPrimitiveTopologyEXT,
        vkCmdSetProvokingVertexModeEXT, vkCmdSetRasterizationSamplesEXT,
        vkCmdSetRasterizationStreamEXT, vkCmdSetRasterizerDiscardEnable,
        vkCmdSetRasterizerDiscardEnableEXT, vkCmdSetRayTracingPipelineStackSizeKHR,
        vkCmdSetRepresentativeFragmentTestEnableNV, vkCmdSetSampleLocationsEnableEXT,
        vkCmdSetShadingRateImageEnableNV, vkCmdSetStencilTestEnable, vkCmdSetStencilTestEnableEXT,
        vkCmdSetTessellationDomainOriginEXT, vkCmdSetViewportWScalingEnableNV,
    ];
    (a: u32, b: Pointer) [
        vkCmdBindDescriptorBuffersEXT, vkCmdSetColorWriteEnableEXT,
        vkCmdSetCoverageModulationTableNV, vkCmdSetDepthClampRangeEXT,
        vkCmdSetFragmentShadingRateEnumNV, vkCmdSetSampleMaskEXT, vkCmdSetScissorWithCount,
        vkCmdSetScissorWithCountEXT, vkCmdSetViewportWithCount, vkCmdSetViewportWithCountEXT,
    ];
    (a: u32, b: Pointer, c: u32, d: Pointer) [vkCmdSetVertexInputEXT];
    (a: u32, b: u16) [vkCmdSetLineStipple, vkCmdSetLineStippleEXT, vkCmdSetLineStippleKHR];
    (a: u32, b: u32) [
        vkCmdSetStencilCompareMask, vkCmdSetStencilReference, vkCmdSetStencilWriteMask,
    ];
    (a: u32, b: u32, c: Pointer) [
        vkCmdBeginTransformFeedback2EXT, vkCmdBindTransformFeedbackBuffers2EXT,
        vkCmdBindVertexBuffers3KHR, vkCmdEndTransformFeedback2EXT, vkCmdSetCoarseSampleOrderNV,
        vkCmdSetColorBlendAdvancedEXT, vkCmdSetColorBlendEnableEXT, vkCmdSetColorBlendEquationEXT,
        vkCmdSetColorWriteMaskEXT, vkCmdSetDiscardRectangleEXT, vkCmdSetExclusiveScissorEnableNV,
        vkCmdSetExclusiveScissorNV, vkCmdSetScissor, vkCmdSetViewport,
        vkCmdSetViewportShadingRatePaletteNV, vkCmdSetViewportSwizzleNV, vkCmdSetViewportWScalingNV,
    ];
    (a: u32, b: u32, c: Pointer, d: Pointer) [
        vkCmdBeginTransformFeedbackEXT, vkCmdBindVertexBuffers, vkCmdEndTransformFeedbackEXT,
    ];
    (a: u32, b: u32, c: Pointer, d: Pointer, e: Pointer) [vkCmdBindTransformFeedbackBuffersEXT];
    (a: u32, b: u32, c: Pointer, d: Pointer, e: Pointer, f: Pointer) [
        vkCmdBindVertexBuffers2, vkCmdBindVertexBuffers2EXT,
    ];
    (a: u32, b: u32, c: u32, d: u32, e: u32) [vkCmdSetStencilOp, vkCmdSetStencilOpEXT];
    (a: u32, b: u64, c: u32) [
        vkCmdBindDescriptorBufferEmbeddedSamplersEXT, vkCmdBindPipelineShaderGroupNV,
        vkCmdWriteTimestamp,
    ];
    (a: u32, b: u64, c: u32, d: u32, e: Pointer) [
        vkCmdPushDescriptorSet, vkCmdPushDescriptorSetKHR,
    ];
    (a: u32, b: u64, c: u32, d: u32, e: Pointer, f: Pointer) [vkCmdSetDescriptorBufferOffsetsEXT];
    (a: u32, b: u64, c: u32, d: u32, e: Pointer, f: u32, g: Pointer) [vkCmdBindDescriptorSets];
    (a: u32, b: u64, c: u64, d: u32) [vkCmdWriteBufferMarkerAMD];
    (a: u64, b: u32) [vkCmdBindInvocationMaskHUAWEI, vkCmdBindShadingRateImageNV];
    (a: u64, b: u32, c: u32, d: u32, e: Pointer) [vkCmdPushConstants];
    (a: u64, b: u64, c: u32) [vkCmdBindIndexBuffer, vkCmdWriteTimestamp2, vkCmdWriteTimestamp2KHR];
    (a: u64, b: u64, c: u32, d: Pointer) [
        vkCmdPushDescriptorSetWithTemplate, vkCmdPushDescriptorSetWithTemplateKHR,
    ];
    (a: u64, b: u64, c: u64, d: u32) [
        vkCmdBindIndexBuffer2, vkCmdBindIndexBuffer2KHR, vkCmdWriteBufferMarker2AMD,
    ];
}
