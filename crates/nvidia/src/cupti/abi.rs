//! CUPTI's parameter blocks, under its own field names. Each stops at the last field that 12.6 has,
//! and says so in its size; a test checks them all against the headers of each supported release.

#![allow(non_snake_case)]

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use crate::cuda::{Graph, Node};
use crate::driver::Context;

/// A block that one function takes.
///
/// # Safety
/// The type is the function's own parameter block.
pub unsafe trait Block {
    const FUNCTION: &'static str;
}

/// A C structure as we declare it.
#[cfg(test)]
pub struct Layout {
    pub c_type: &'static str,
    /// Each field's name, offset and size.
    pub fields: &'static [(&'static str, usize, usize)],
}

macro_rules! structs {
    ($layouts:ident; $($name:ident: $c_type:ident { $($field:ident: $type:ty),* })*) => {
        $(
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct $name { $(pub $field: $type),* }

            impl $name {
                #[allow(dead_code, reason = "some are only read")]
                pub fn zeroed() -> Self {
                    // SAFETY: every field is a number or a raw pointer.
                    unsafe { std::mem::zeroed() }
                }
            }
        )*

        #[cfg(test)]
        pub const $layouts: &[Layout] = &[$(Layout {
            c_type: stringify!($c_type),
            fields: &[$((stringify!($field), offset_of!($name, $field), size_of::<$type>())),*],
        }),*];
    };
}

macro_rules! blocks {
    ($layouts:ident, $size:ident;
     $($name:ident = $function:ident($c_type:ident) { $($field:ident: $type:ty),* })*) => {
        structs! {
            $layouts; $($name: $c_type { $size: usize, pPriv: Object $(, $field: $type)* })*
        }
        $(
            // SAFETY: declared from the headers, and tested against them.
            unsafe impl Block for $name {
                const FUNCTION: &'static str = concat!(stringify!($function), "\0");
            }

            impl Default for $name {
                fn default() -> Self {
                    let ends = [16 $(, offset_of!($name, $field) + size_of::<$type>())*];
                    Self { $size: ends[ends.len() - 1], ..Self::zeroed() }
                }
            }
        )*
    };
}

/// An opaque handle.
pub type Object = usize;
type Text = *const c_char;
type Texts = *const Text;
type In = *const u8;
type Out = *mut u8;

blocks! {
    PROFILER_BLOCKS, structSize;

    Initialize = cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params) {}
    ChipName = cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params) {
        deviceIndex: usize, pChipName: Text
    }

    Chips = cuptiProfilerHostGetSupportedChips(CUpti_Profiler_Host_GetSupportedChips_Params) {
        numChips: usize, ppChipNames: Texts
    }
    HostOpen = cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params) {
        profilerType: u32, pChipName: Text, pCounterAvailabilityImage: In, pHostObject: Object
    }
    HostClose = cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params) {
        pHostObject: Object
    }
    BaseMetrics = cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params) {
        pHostObject: Object, metricType: u32, ppMetricNames: Texts, numMetrics: usize
    }
    SubMetrics = cuptiProfilerHostGetSubMetrics(CUpti_Profiler_Host_GetSubMetrics_Params) {
        pHostObject: Object, metricType: u32, pMetricName: Text, numOfSubmetrics: usize,
        ppSubMetrics: Texts
    }
    Properties =
        cuptiProfilerHostGetMetricProperties(CUpti_Profiler_Host_GetMetricProperties_Params) {
        pHostObject: Object, pMetricName: Text, pDescription: Text, pHwUnit: Text, pDimUnit: Text,
        metricType: u32
    }
    AddMetrics = cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params) {
        pHostObject: Object, ppMetricNames: Texts, numMetrics: usize
    }
    ConfigSize =
        cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params) {
        pHostObject: Object, configImageSize: usize
    }
    ConfigImage = cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params) {
        pHostObject: Object, configImageSize: usize, pConfigImage: Out
    }
    Passes = cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params) {
        configImageSize: usize, pConfigImage: In, numOfPasses: usize
    }
    Evaluate =
        cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params) {
        pHostObject: Object, pCounterDataImage: In, counterDataImageSize: usize, rangeIndex: usize,
        ppMetricNames: Texts, numMetrics: usize, pMetricValues: *mut f64
    }

    SamplerAvailability =
        cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params) {
        deviceIndex: usize, counterAvailabilityImageSize: usize, pCounterAvailabilityImage: Out
    }
    SamplerOpen = cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params) {
        deviceIndex: usize, pPmSamplingObject: Object
    }
    SamplerClose = cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params) {
        pPmSamplingObject: Object
    }
    SamplerConfig = cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params) {
        pPmSamplingObject: Object, configSize: usize, pConfig: In, hardwareBufferSize: usize,
        samplingInterval: u64, triggerMode: u32
    }
    SamplerStart = cuptiPmSamplingStart(CUpti_PmSampling_Start_Params) { pPmSamplingObject: Object }
    SamplerStop = cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params) { pPmSamplingObject: Object }
    SamplerImageSize = cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params) {
        pPmSamplingObject: Object, pMetricNames: Texts, numMetrics: usize, maxSamples: u32,
        counterDataSize: usize
    }
    SamplerImage = cuptiPmSamplingCounterDataImageInitialize(
        CUpti_PmSampling_CounterDataImage_Initialize_Params
    ) {
        pPmSamplingObject: Object, counterDataSize: usize, pCounterData: Out
    }
    SamplerDecode = cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params) {
        pPmSamplingObject: Object, pCounterDataImage: Out, counterDataImageSize: usize,
        decodeStopReason: u32, overflow: u8
    }
    SampleCount = cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params) {
        pCounterDataImage: In, counterDataImageSize: usize, numTotalSamples: usize,
        numPopulatedSamples: usize, numCompletedSamples: usize
    }
    SampleTimes = cuptiPmSamplingCounterDataGetSampleInfo(
        CUpti_PmSampling_CounterData_GetSampleInfo_Params
    ) {
        pPmSamplingObject: Object, pCounterDataImage: In, counterDataImageSize: usize,
        sampleIndex: usize, startTimestamp: u64, endTimestamp: u64
    }

    RangeAvailability =
        cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params) {
        ctx: Context, counterAvailabilityImageSize: usize, pCounterAvailabilityImage: Out
    }
    RangesOpen = cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params) {
        ctx: Context, pRangeProfilerObject: Object
    }
    RangesClose = cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params) {
        pRangeProfilerObject: Object
    }
    RangeImageSize =
        cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params) {
        pRangeProfilerObject: Object, pMetricNames: Texts, numMetrics: usize, maxNumOfRanges: usize,
        maxNumRangeTreeNodes: u32, counterDataSize: usize
    }
    RangeImage = cuptiRangeProfilerCounterDataImageInitialize(
        CUpti_RangeProfiler_CounterDataImage_Initialize_Params
    ) {
        pRangeProfilerObject: Object, counterDataSize: usize, pCounterData: Out
    }
    RangeCount =
        cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params) {
        pCounterDataImage: In, counterDataImageSize: usize, numTotalRanges: usize
    }
    ScratchSize = cuptiProfilerCounterDataImageCalculateScratchBufferSize(
        CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params
    ) {
        counterDataImageSize: usize, pCounterDataImage: Out, counterDataScratchBufferSize: usize
    }
    Scratch = cuptiProfilerCounterDataImageInitializeScratchBuffer(
        CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params
    ) {
        counterDataImageSize: usize, pCounterDataImage: Out, counterDataScratchBufferSize: usize,
        pCounterDataScratchBuffer: Out
    }
    BeginSession = cuptiProfilerBeginSession(CUpti_Profiler_BeginSession_Params) {
        ctx: Context, counterDataImageSize: usize, pCounterDataImage: Out,
        counterDataScratchBufferSize: usize, pCounterDataScratchBuffer: Out,
        bDumpCounterDataInFile: u8, pCounterDataFilePath: Text, range: u32, replayMode: u32,
        maxRangesPerPass: usize, maxLaunchesPerPass: usize
    }
    EndSession = cuptiProfilerEndSession(CUpti_Profiler_EndSession_Params) { ctx: Context }
    SetConfig = cuptiProfilerSetConfig(CUpti_Profiler_SetConfig_Params) {
        ctx: Context, pConfig: In, configSize: usize, minNestingLevel: u16, numNestingLevels: u16,
        passIndex: usize, targetNestingLevel: u16
    }
    UnsetConfig = cuptiProfilerUnsetConfig(CUpti_Profiler_UnsetConfig_Params) { ctx: Context }
    BeginPass = cuptiProfilerBeginPass(CUpti_Profiler_BeginPass_Params) { ctx: Context }
    EndPass = cuptiProfilerEndPass(CUpti_Profiler_EndPass_Params) {
        ctx: Context, targetNestingLevel: u16, passIndex: usize, allPassesSubmitted: u8
    }
    Enable = cuptiProfilerEnableProfiling(CUpti_Profiler_EnableProfiling_Params) { ctx: Context }
    Disable = cuptiProfilerDisableProfiling(CUpti_Profiler_DisableProfiling_Params) { ctx: Context }
    PushRange = cuptiProfilerPushRange(CUpti_Profiler_PushRange_Params) {
        ctx: Context, pRangeName: Text, rangeNameLength: usize
    }
    PopRange = cuptiProfilerPopRange(CUpti_Profiler_PopRange_Params) { ctx: Context }
    Flush = cuptiProfilerFlushCounterData(CUpti_Profiler_FlushCounterData_Params) {
        ctx: Context, numRangesDropped: usize, numTraceBytesDropped: usize
    }

    CombinerOpen = NVPW_CounterDataCombiner_Create(NVPW_CounterDataCombiner_Create_Params) {
        pCounterDataDst: Out, pCounterDataCombiner: Object
    }
    CombinerClose = NVPW_CounterDataCombiner_Destroy(NVPW_CounterDataCombiner_Destroy_Params) {
        pCounterDataCombiner: Object
    }
    CombinerRange =
        NVPW_CounterDataCombiner_CreateRange(NVPW_CounterDataCombiner_CreateRange_Params) {
        pCounterDataCombiner: Object, numDescriptions: usize, ppDescriptions: Texts,
        rangeIndexDst: usize
    }
    Accumulate = NVPW_CounterDataCombiner_AccumulateIntoRange(
        NVPW_CounterDataCombiner_AccumulateIntoRange_Params
    ) {
        pCounterDataCombiner: Object, rangeIndexDst: usize, dstMultiplier: u32, pCounterDataSrc: In,
        rangeIndexSrc: usize, srcMultiplier: u32
    }
    WeightedSum = NVPW_CounterDataCombiner_WeightedSumIntoRange(
        NVPW_CounterDataCombiner_WeightedSumIntoRange_Params
    ) {
        pCounterDataCombiner: Object, rangeIndexDst: usize, dstMultiplier: f64, pCounterDataSrc: In,
        rangeIndexSrc: usize, srcMultiplier: f64
    }

    PerfHostOpen = NVPW_InitializeHost(NVPW_InitializeHost_Params) {}
    EvaluatorSize = NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize(
        NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize_Params
    ) {
        pChipName: Text, pCounterAvailabilityImage: In, scratchBufferSize: usize
    }
    EvaluatorOpen =
        NVPW_CUDA_MetricsEvaluator_Initialize(NVPW_CUDA_MetricsEvaluator_Initialize_Params) {
        pScratchBuffer: Out, scratchBufferSize: usize, pChipName: Text,
        pCounterAvailabilityImage: In, pCounterDataImage: In, counterDataImageSize: usize,
        pMetricsEvaluator: Object
    }
    EvaluatorClose = NVPW_MetricsEvaluator_Destroy(NVPW_MetricsEvaluator_Destroy_Params) {
        pMetricsEvaluator: Object
    }
    MetricIndex = NVPW_MetricsEvaluator_GetMetricTypeAndIndex(
        NVPW_MetricsEvaluator_GetMetricTypeAndIndex_Params
    ) {
        pMetricsEvaluator: Object, pMetricName: Text, metricType: u8, metricIndex: usize
    }
    MetricNames =
        NVPW_MetricsEvaluator_GetMetricNames(NVPW_MetricsEvaluator_GetMetricNames_Params) {
        pMetricsEvaluator: Object, metricType: u8, pMetricNames: Text,
        pMetricNameBeginIndices: *const usize, numMetrics: usize
    }
    Throughput = NVPW_MetricsEvaluator_GetThroughputMetricProperties(
        NVPW_MetricsEvaluator_GetThroughputMetricProperties_Params
    ) {
        pMetricsEvaluator: Object, throughputMetricIndex: usize, pDescription: Text, hwUnit: u32,
        numCounters: usize, pCounterIndices: *const usize, numSubThroughputs: usize,
        pSubThroughputIndices: *const usize
    }
}

blocks! {
    PC_BLOCKS, size;

    PcEnable = cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams) { ctx: Context }
    PcDisable = cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams) { ctx: Context }
    PcStart = cuptiPCSamplingStart(CUpti_PCSamplingStartParams) { ctx: Context }
    PcStop = cuptiPCSamplingStop(CUpti_PCSamplingStopParams) { ctx: Context }
    PcRead = cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams) {
        ctx: Context, pcSamplingData: *mut PcData
    }
    PcConfigure =
        cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams) {
        ctx: Context, numAttributes: usize, pPCSamplingConfigurationInfo: *mut PcAttribute
    }
    StallCount = cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams) {
        ctx: Context, numStallReasons: *mut usize
    }
    StallNames = cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams) {
        ctx: Context, numStallReasons: usize, stallReasonIndex: *mut u32,
        stallReasons: *mut *mut c_char
    }
}

structs! {
    RECORDS;

    PcAttribute: CUpti_PCSamplingConfigurationInfo {
        attributeType: u32, attributeStatus: u32, attributeData: [usize; 3]
    }
    PcData: CUpti_PCSamplingData {
        size: usize, collectNumPcs: usize, totalSamples: u64, droppedSamples: u64,
        totalNumPcs: usize, remainingNumPcs: usize, rangeId: u64, pPcData: *mut Pc,
        nonUsrKernelsTotalSamples: u64, hardwareBufferFull: u8
    }
    Pc: CUpti_PCSamplingPCData {
        size: usize, cubinCrc: u64, pcOffset: u64, functionIndex: u32, pad: u32, functionName: Text,
        stallReasonCount: usize, stallReason: *mut Stall, correlationId: u32
    }
    Stall: CUpti_PCSamplingStallReason { pcSamplingStallReasonIndex: u32, samples: u32 }
    CubinCrc: CUpti_GetCubinCrcParams { size: usize, cubinSize: usize, cubin: In, cubinCrc: u64 }
    SourceLine: CUpti_GetSassToSourceCorrelationParams {
        size: usize, cubin: In, functionName: Text, cubinSize: usize, lineNumber: u32,
        pcOffset: u64, fileName: *mut c_char, dirName: *mut c_char
    }

    KernelRecord: CUpti_ActivityKernel9 {
        kind: u32, cacheConfig: u8, sharedMemoryConfig: u8, registersPerThread: u16,
        partitionedGlobalCacheRequested: u32, partitionedGlobalCacheExecuted: u32, start: u64,
        end: u64, completed: u64, deviceId: u32, contextId: u32, streamId: u32, gridX: u32,
        gridY: u32, gridZ: u32, blockX: u32, blockY: u32, blockZ: u32, staticSharedMemory: u32,
        dynamicSharedMemory: u32, localMemoryPerThread: u32, localMemoryTotal: u32,
        correlationId: u32, gridId: i64, name: Text, reserved0: Object, queued: u64, submitted: u64,
        launchType: u8, isSharedMemoryCarveoutRequested: u8, sharedMemoryCarveoutRequested: u8,
        padding: u8, sharedMemoryExecuted: u32, graphNodeId: u64
    }
    CopyRecord: CUpti_ActivityMemcpy5 {
        kind: u32, copyKind: u8, srcKind: u8, dstKind: u8, flags: u8, bytes: u64, start: u64,
        end: u64, deviceId: u32, contextId: u32, streamId: u32, correlationId: u32,
        runtimeCorrelationId: u32, pad: u32, reserved0: Object, graphNodeId: u64, graphId: u32,
        channelID: u32, channelType: u32
    }
    PeerCopyRecord: CUpti_ActivityMemcpyPtoP4 {
        kind: u32, copyKind: u8, srcKind: u8, dstKind: u8, flags: u8, bytes: u64, start: u64,
        end: u64, deviceId: u32, contextId: u32, streamId: u32, srcDeviceId: u32, srcContextId: u32,
        dstDeviceId: u32, dstContextId: u32, correlationId: u32, reserved0: Object,
        graphNodeId: u64
    }
    FillRecord: CUpti_ActivityMemset4 {
        kind: u32, value: u32, bytes: u64, start: u64, end: u64, deviceId: u32, contextId: u32,
        streamId: u32, correlationId: u32, flags: u16, memoryKind: u16, pad: u32, reserved0: Object,
        graphNodeId: u64
    }

    CallData: CUpti_CallbackData {
        callbackSite: u32, functionName: Text, functionParams: *const c_void,
        functionReturnValue: *const u32, symbolName: Text, context: Context, contextUid: u32,
        correlationData: *mut u64, correlationId: u32
    }
    ResourceData: CUpti_ResourceData {
        context: Context, resourceHandle: Object, resourceDescriptor: *const ModuleData
    }
    GraphData: CUpti_GraphData {
        graph: Graph, originalGraph: Graph, node: Node, originalNode: Node
    }
    ModuleData: CUpti_ModuleResourceData { moduleId: u32, cubinSize: usize, pCubin: In }
}

// SAFETY: declared from the headers, and tested against them.
unsafe impl Block for CubinCrc {
    const FUNCTION: &'static str = "cuptiGetCubinCrc\0";
}

// SAFETY: likewise.
unsafe impl Block for SourceLine {
    const FUNCTION: &'static str = "cuptiGetSassToSourceCorrelation\0";
}
