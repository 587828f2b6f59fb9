/* The C interface of the libraries that `gputally gpa DIR` writes. It is that of AMD's GPUPerfAPI,
 * whose names, values and layouts these are, so GPUPerfAPI's own headers work as well.
 *
 * Define GPA_RELEASE as 100 * major + minor (300 to 317, 400 to 403) for an older release's form.
 *
 * Link with a library and call the functions, or load it and fetch them all at once:
 *
 *     GpaFunctionTable gpa = GPA_EMPTY_FUNCTION_TABLE;
 *     GpaGetFuncTablePtrType get = (GpaGetFuncTablePtrType)dlsym(library, "GpaGetFuncTable");
 *     get(&gpa);
 *
 * Releases
 * --------
 * The libraries export GpaGetFuncTable and GPA_GetFuncTable, and each function under both prefixes.
 * No entry of a table is null. The way in tells which layouts and values the client has:
 *
 *     Way in                       Possible releases   Taken as
 *     A 3.x table of 46 entries    3.0                 3.0
 *     A 3.x table of 48 entries    3.1 to 3.17         3.9
 *     A 3.x table of 49 entries    3.10 to 3.17        3.17
 *     A 4.x table                  4.0 to 4.3          4.3
 *     A GPA_ symbol                3.0 to 3.17         3.7
 *     A Gpa symbol                 3.8 to 4.3          4.3, or 3.17 if a context is asked for counters
 *
 * `gputally gpa --release` names another of the possible ones, which GpaGetVersion then gives. A
 * client before 3.3 gets times in milliseconds, since it has no usage for nanoseconds, and one
 * before 3.14 the older numbers for the discrete sample type. One that is older than a status code
 * gets kGpaStatusErrorFailed, and one that is older than a generation gets none.
 *
 * The headers of 4.4 have not been compared with these. Its clients are served as 4.3's if their
 * table is no longer. A longer one gets kGpaStatusErrorLibLoadMinorVersionMismatch, and a line that
 * says why: in the log, or on stderr while no callback is registered.
 *
 * Flags of GpaOpenContext
 * -----------------------
 *     0x01         Hides derived counters, and the query counters with them.
 *     0x02, 0x04   Nothing: the query counters stay listed for clients that hide software counters.
 *     0x80         Lists the hardware's and the driver's own counters, such as TA24_PERF_SEL_TA_BUSY.
 *
 * A clock mode holds on AMD's own drivers until the context closes. Elsewhere, NVIDIA included, the
 * clocks are left alone and a message is logged.
 *
 * Errors
 * ------
 * A null, stale or foreign id, an index out of range, a short buffer or a call in the wrong state
 * returns its status, sends the logging callback a line with the cause, and changes nothing. Where
 * a value was not measured, GpaGetSampleResult writes the other values, logs the reason and returns
 * kGpaStatusErrorReadingSampleResult.
 *
 * On Vulkan without VK_EXT_host_query_reset, queries are reset by submitting to queue 0 of the first
 * graphics family, so no other thread may use that queue while a session or a sample begins.
 *
 * Streams and thread traces
 * -------------------------
 * A 4.x client has streaming sessions on AMD's own Vulkan driver and on NVIDIA, and thread traces on
 * the former; GpaGetSupportedSampleTypes tells. Record them as ordinary samples, or with GpaSpmBegin,
 * GpaSqttBegin or GpaSqttSpmBegin and its End on the same command list, and end the session before
 * reading.
 *
 * On AMD the result is the driver's bytes, a file of the Radeon GPU Profiler, and
 * GpaSpmCalculateDerivedCounters computes counters from the events that you find in it. On NVIDIA it
 * is 8-byte words: the number of intervals, the number of counters, each interval's end in
 * nanoseconds, and then each counter's values in its data type.
 */
#ifndef GPUTALLY_GPA_H
#define GPUTALLY_GPA_H

#include <stddef.h>
#include <stdint.h>

#ifndef GPA_RELEASE
#define GPA_RELEASE 403
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef uint16_t GpaUInt16;
typedef uint32_t GpaUInt32;
typedef uint64_t GpaUInt64;
typedef double GpaFloat64;

/* Ids are opaque. One that is stale, or of another kind or library, is refused. */
typedef struct GpaContext* GpaContextId;
typedef struct GpaSession* GpaSessionId;
typedef struct GpaCommandList* GpaCommandListId;

/* What counters are listed on. */
#if GPA_RELEASE < 400
typedef GpaContextId GpaCounterOwner;
#else
typedef GpaSessionId GpaCounterOwner;
#endif

/* Errors are negative, and each one is explained to the logging callback. */
typedef enum {
    kGpaStatusOk = 0,
    kGpaStatusResultNotReady = 1,
    kGpaStatusErrorNullPointer = -1,
    kGpaStatusErrorContextNotOpen = -2,
    kGpaStatusErrorContextAlreadyOpen = -3,
    kGpaStatusErrorIndexOutOfRange = -4,
    kGpaStatusErrorCounterNotFound = -5,
    kGpaStatusErrorAlreadyEnabled = -6,
    kGpaStatusErrorNoCountersEnabled = -7,
    kGpaStatusErrorNotEnabled = -8,
    kGpaStatusErrorCommandListAlreadyEnded = -9,
    kGpaStatusErrorCommandListAlreadyStarted = -10,
    kGpaStatusErrorCommandListNotEnded = -11,
    kGpaStatusErrorNotEnoughPasses = -12,
    kGpaStatusErrorSampleNotStarted = -13,
    kGpaStatusErrorSampleAlreadyStarted = -14,
    kGpaStatusErrorSampleNotEnded = -15,
    kGpaStatusErrorCannotChangeCountersWhenSampling = -16,
    kGpaStatusErrorSessionNotFound = -17,
    kGpaStatusErrorSampleNotFound = -18,
    kGpaStatusErrorContextNotFound = -19,
    kGpaStatusErrorCommandListNotFound = -20,
    kGpaStatusErrorReadingSampleResult = -21,
    kGpaStatusErrorVariableNumberOfSamplesInPasses = -22,
    kGpaStatusErrorFailed = -23,
    kGpaStatusErrorHardwareNotSupported = -24,
    kGpaStatusErrorDriverNotSupported = -25,
    kGpaStatusErrorApiNotSupported = -26,
    kGpaStatusErrorInvalidParameter = -27,
    kGpaStatusErrorLibLoadFailed = -28,
    kGpaStatusErrorLibLoadMajorVersionMismatch = -29,
    kGpaStatusErrorLibLoadMinorVersionMismatch = -30,
    kGpaStatusErrorGpaNotInitialized = -31,
    kGpaStatusErrorGpaAlreadyInitialized = -32,
    kGpaStatusErrorSampleInSecondaryCommandList = -33,
    kGpaStatusErrorIncompatibleSampleTypes = -34,
    kGpaStatusErrorSessionAlreadyStarted = -35,
    kGpaStatusErrorSessionNotStarted = -36,
    kGpaStatusErrorSessionNotEnded = -37,
    kGpaStatusErrorInvalidDataType = -38,
    kGpaStatusErrorInvalidCounterEquation = -39,
    kGpaStatusErrorTimeout = -40,
    kGpaStatusErrorLibAlreadyLoaded = -41,
    kGpaStatusErrorOtherSessionActive = -42,
    kGpaStatusErrorException = -43,
    kGpaStatusErrorInvalidCounterGroupData = -44,
} GpaStatus;

typedef enum {
    kGpaLoggingNone = 0,
    kGpaLoggingError = 1,
    kGpaLoggingMessage = 2,
    kGpaLoggingErrorAndMessage = 3,
    kGpaLoggingTrace = 4,
    kGpaLoggingAll = 0xff,
} GpaLoggingType;

typedef void (*GpaLoggingCallbackPtrType)(GpaLoggingType, const char*);

typedef uint32_t GpaInitializeFlags;
enum {
    kGpaInitializeDefaultBit = 0,
#if GPA_RELEASE >= 400
    kGpaInitializeSimultaneousQueuesEnableBit = 1,
    kGpaInitializeEnableSqttBit = 3,
#endif
};

/* Name one clock mode at most. With none, the driver's stable profiling clocks are asked for. */
typedef uint32_t GpaOpenContextFlags;
enum {
    kGpaOpenContextDefaultBit = 0,
    kGpaOpenContextHideDerivedCountersBit = 0x01,
    kGpaOpenContextClockModeNoneBit = 0x08,
    kGpaOpenContextClockModePeakBit = 0x10,
    kGpaOpenContextClockModeMinMemoryBit = 0x20,
    kGpaOpenContextClockModeMinEngineBit = 0x40,
    kGpaOpenContextEnableHardwareCountersBit = 0x80,
#if GPA_RELEASE >= 401
    kGpaOpenContextVkUseInfoType2 = 0x10000000,
#endif
};

typedef uint32_t GpaContextSampleTypeFlags;
enum {
    kGpaContextSampleTypeDiscreteCounter = GPA_RELEASE < 314 || GPA_RELEASE >= 400,
#if GPA_RELEASE >= 400
    kGpaContextSampleTypeStreamingCounter = 2,
    kGpaContextSampleTypeSqtt = 4,
#endif
};

typedef enum {
    kGpaSessionSampleTypeDiscreteCounter = 0,
#if GPA_RELEASE >= 400
    kGpaSessionSampleTypeStreamingCounter = 1,
    kGpaSessionSampleTypeSqtt = 2,
    kGpaSessionSampleTypeStreamingCounterAndSqtt = 3,
#endif
} GpaSessionSampleType;

typedef enum {
    kGpaCounterSampleTypeDiscrete = GPA_RELEASE >= 314,
#if GPA_RELEASE >= 400
    kGpaCounterSampleTypeStreaming = 2,
#endif
} GpaCounterSampleType;

/* A sample's result is 8 bytes of one of these for each enabled counter, in the order enabled. */
typedef enum { kGpaDataTypeFloat64 = 0, kGpaDataTypeUint64 = 1 } GpaDataType;

typedef enum {
    kGpaUsageTypeRatio = 0,
    kGpaUsageTypePercentage = 1,
    kGpaUsageTypeCycles = 2,
    kGpaUsageTypeMilliseconds = 3,
    kGpaUsageTypeBytes = 4,
    kGpaUsageTypeItems = 5,
    kGpaUsageTypeKilobytes = 6,
#if GPA_RELEASE >= 303
    kGpaUsageTypeNanoseconds = 7,
#endif
} GpaUsageType;

/* OpenGL, OpenCL and Direct3D 11 take a null list of type `None`. */
typedef enum {
    kGpaCommandListNone = 0,
    kGpaCommandListPrimary = 1,
    kGpaCommandListSecondary = 2,
} GpaCommandListType;

typedef enum {
    kGpaHwGenerationNone = 0,
    kGpaHwGenerationNvidia = 1,
    kGpaHwGenerationIntel = 2,
    kGpaHwGenerationGfx10 = 7,
    kGpaHwGenerationGfx103 = 8,
    kGpaHwGenerationGfx11 = 9,
#if GPA_RELEASE >= 400
    kGpaHwGenerationGfx12 = 13,
#endif
} GpaHwGeneration;

typedef struct {
#if GPA_RELEASE < 400
    unsigned long data_1;
#else
    unsigned int data_1;
#endif
    unsigned short data_2;
    unsigned short data_3;
    unsigned char data_4[8];
} GpaUuid;

/* What GpaOpenContext takes for Vulkan. Include Vulkan's header first. */
#ifdef VK_VERSION_1_0
typedef struct {
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
} GpaVkContextOpenInfo;

#if GPA_RELEASE >= 401
/* With kGpaOpenContextVkUseInfoType2: for a layer, or a program with a loader of its own. */
typedef struct {
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    PFN_vkGetDeviceProcAddr get_device_proc_addr;
} GpaVkContextOpenInfo2;
#endif
#endif

#if GPA_RELEASE >= 400
typedef uint32_t GpaSqttInstructionFlags;
enum { kGpaSqttInstructionTypeNone = 0, kGpaSqttInstructionTypeAll = 0x7fffffff };

typedef struct {
    GpaUInt32 gpu_block_id;
    GpaUInt32 gpu_block_instance;
    GpaUInt32 data_offset; /* Of this event's first value, counted in values. */
    GpaUInt32 event_index;
} GpaSpmCounterInfo;

/* A stream, for GpaSpmCalculateDerivedCounters. Each event has a value for each timestamp. */
typedef struct {
    GpaUInt32 number_of_timestamps;
    GpaUInt32 number_of_spm_counter_info;
    GpaUInt32 number_of_counter_data;
    GpaUInt32 number_of_bytes_per_counter_data; /* 2 or 4 */
    const GpaUInt64* timestamps;
    const GpaSpmCounterInfo* spm_counter_info;
    const GpaUInt16* counter_data_16bit;
} GpaSpmData;
#endif

/* Entries that a release lacks are left out of its table. */
#if GPA_RELEASE >= 301
#define GPA_SINCE_301(entries) entries
#else
#define GPA_SINCE_301(entries)
#endif
#if GPA_RELEASE >= 310
#define GPA_SINCE_310(entries) entries
#else
#define GPA_SINCE_310(entries)
#endif
#if GPA_RELEASE >= 400
#define GPA_SINCE_400(entries) entries
#else
#define GPA_SINCE_400(entries)
#endif
#if GPA_RELEASE >= 401
#define GPA_SINCE_401(entries) entries
#else
#define GPA_SINCE_401(entries)
#endif
#if GPA_RELEASE >= 402
#define GPA_SINCE_402(entries) entries
#else
#define GPA_SINCE_402(entries)
#endif
#if GPA_RELEASE >= 403
#define GPA_SINCE_403(entries) entries
#else
#define GPA_SINCE_403(entries)
#endif

/* Every function, in the order of the table: F(result, name, parameters). */
#define GPA_FUNCTIONS(F) \
    F(GpaStatus, GpaGetFuncTable, (void* table)) \
    F(GpaStatus, GpaRegisterLoggingCallback, (GpaLoggingType, GpaLoggingCallbackPtrType)) \
    F(GpaStatus, GpaInitialize, (GpaInitializeFlags)) \
    F(GpaStatus, GpaDestroy, (void)) \
    F(GpaStatus, GpaOpenContext, (void* api_context, GpaOpenContextFlags, GpaContextId*)) \
    F(GpaStatus, GpaCloseContext, (GpaContextId)) \
    F(GpaStatus, GpaGetSupportedSampleTypes, (GpaContextId, GpaContextSampleTypeFlags*)) \
    F(GpaStatus, GpaGetDeviceAndRevisionId, (GpaContextId, GpaUInt32* device, GpaUInt32* revision)) \
    F(GpaStatus, GpaGetDeviceName, (GpaContextId, const char**)) \
    GPA_SINCE_400( \
    F(GpaStatus, GpaUpdateDeviceInformation, (GpaContextId, GpaUInt32 shader_engines, \
        GpaUInt32 compute_units, GpaUInt32 simds, GpaUInt32 waves_per_simd))) \
    F(GpaStatus, GpaGetNumCounters, (GpaCounterOwner, GpaUInt32*)) \
    F(GpaStatus, GpaGetCounterName, (GpaCounterOwner, GpaUInt32 index, const char**)) \
    F(GpaStatus, GpaGetCounterIndex, (GpaCounterOwner, const char* name, GpaUInt32*)) \
    F(GpaStatus, GpaGetCounterGroup, (GpaCounterOwner, GpaUInt32 index, const char**)) \
    F(GpaStatus, GpaGetCounterDescription, (GpaCounterOwner, GpaUInt32 index, const char**)) \
    F(GpaStatus, GpaGetCounterDataType, (GpaCounterOwner, GpaUInt32 index, GpaDataType*)) \
    F(GpaStatus, GpaGetCounterUsageType, (GpaCounterOwner, GpaUInt32 index, GpaUsageType*)) \
    F(GpaStatus, GpaGetCounterUuid, (GpaCounterOwner, GpaUInt32 index, GpaUuid*)) \
    F(GpaStatus, GpaGetCounterSampleType, (GpaCounterOwner, GpaUInt32 index, GpaCounterSampleType*)) \
    F(GpaStatus, GpaGetDataTypeAsStr, (GpaDataType, const char**)) \
    F(GpaStatus, GpaGetUsageTypeAsStr, (GpaUsageType, const char**)) \
    F(GpaStatus, GpaCreateSession, (GpaContextId, GpaSessionSampleType, GpaSessionId*)) \
    F(GpaStatus, GpaDeleteSession, (GpaSessionId)) \
    F(GpaStatus, GpaBeginSession, (GpaSessionId)) \
    F(GpaStatus, GpaEndSession, (GpaSessionId)) \
    GPA_SINCE_400( \
    F(GpaStatus, GpaResetSession, (GpaSessionId)) \
    F(GpaStatus, GpaAbortSession, (GpaSessionId)) \
    F(GpaStatus, GpaSqttGetInstructionMask, (GpaSessionId, GpaSqttInstructionFlags*)) \
    F(GpaStatus, GpaSqttSetInstructionMask, (GpaSessionId, GpaSqttInstructionFlags)) \
    F(GpaStatus, GpaSqttGetComputeUnitId, (GpaSessionId, GpaUInt32*)) \
    F(GpaStatus, GpaSqttSetComputeUnitId, (GpaSessionId, GpaUInt32)) \
    F(GpaStatus, GpaSqttBegin, (GpaSessionId, void* command_list)) \
    F(GpaStatus, GpaSqttEnd, (GpaSessionId, void* command_list)) \
    F(GpaStatus, GpaSqttGetSampleResultSize, (GpaSessionId, size_t*)) \
    F(GpaStatus, GpaSqttGetSampleResult, (GpaSessionId, size_t bytes, void* result)) \
    F(GpaStatus, GpaSpmSetSampleInterval, (GpaSessionId, GpaUInt32 clocks)) \
    F(GpaStatus, GpaSpmSetDuration, (GpaSessionId, GpaUInt32 nanoseconds)) \
    F(GpaStatus, GpaSpmBegin, (GpaSessionId, void* command_list)) \
    F(GpaStatus, GpaSpmEnd, (GpaSessionId, void* command_list)) \
    F(GpaStatus, GpaSpmGetSampleResultSize, (GpaSessionId, size_t*)) \
    F(GpaStatus, GpaSpmGetSampleResult, (GpaSessionId, size_t bytes, void* result)) \
    F(GpaStatus, GpaSpmCalculateDerivedCounters, (GpaSessionId, GpaSpmData*, GpaUInt32 count, \
        GpaUInt64* results))) \
    F(GpaStatus, GpaEnableCounter, (GpaSessionId, GpaUInt32 index)) \
    F(GpaStatus, GpaDisableCounter, (GpaSessionId, GpaUInt32 index)) \
    F(GpaStatus, GpaEnableCounterByName, (GpaSessionId, const char*)) \
    F(GpaStatus, GpaDisableCounterByName, (GpaSessionId, const char*)) \
    F(GpaStatus, GpaEnableAllCounters, (GpaSessionId)) \
    F(GpaStatus, GpaDisableAllCounters, (GpaSessionId)) \
    F(GpaStatus, GpaGetPassCount, (GpaSessionId, GpaUInt32*)) \
    F(GpaStatus, GpaGetNumEnabledCounters, (GpaSessionId, GpaUInt32*)) \
    F(GpaStatus, GpaGetEnabledIndex, (GpaSessionId, GpaUInt32 position, GpaUInt32* index)) \
    F(GpaStatus, GpaIsCounterEnabled, (GpaSessionId, GpaUInt32 index)) \
    F(GpaStatus, GpaBeginCommandList, (GpaSessionId, GpaUInt32 pass, void* command_list, \
        GpaCommandListType, GpaCommandListId*)) \
    F(GpaStatus, GpaEndCommandList, (GpaCommandListId)) \
    F(GpaStatus, GpaBeginSample, (GpaUInt32 sample, GpaCommandListId)) \
    F(GpaStatus, GpaEndSample, (GpaCommandListId)) \
    F(GpaStatus, GpaContinueSampleOnCommandList, (GpaUInt32 sample, GpaCommandListId primary)) \
    F(GpaStatus, GpaCopySecondarySamples, (GpaCommandListId secondary, GpaCommandListId primary, \
        GpaUInt32 count, GpaUInt32* new_samples)) \
    F(GpaStatus, GpaGetSampleCount, (GpaSessionId, GpaUInt32*)) \
    F(GpaStatus, GpaIsPassComplete, (GpaSessionId, GpaUInt32 pass)) \
    F(GpaStatus, GpaIsSessionComplete, (GpaSessionId)) \
    F(GpaStatus, GpaGetSampleResultSize, (GpaSessionId, GpaUInt32 sample, size_t*)) \
    F(GpaStatus, GpaGetSampleResult, (GpaSessionId, GpaUInt32 sample, size_t bytes, void* result)) \
    F(const char*, GpaGetStatusAsStr, (GpaStatus)) \
    GPA_SINCE_301( \
    F(GpaStatus, GpaGetSampleId, (GpaSessionId, GpaUInt32 position, GpaUInt32* sample)) \
    F(GpaStatus, GpaGetVersion, (GpaUInt32* major, GpaUInt32* minor, GpaUInt32* build, \
        GpaUInt32* update))) \
    GPA_SINCE_310(F(GpaStatus, GpaGetDeviceGeneration, (GpaContextId, GpaHwGeneration*))) \
    GPA_SINCE_401( \
    F(GpaStatus, GpaGetDeviceMaxWaveSlots, (GpaContextId, GpaUInt32*)) \
    F(GpaStatus, GpaSqttSpmBegin, (GpaSessionId, void* command_list)) \
    F(GpaStatus, GpaSqttSpmEnd, (GpaSessionId, void* command_list))) \
    GPA_SINCE_402(F(GpaStatus, GpaGetDeviceMaxVgprs, (GpaContextId, GpaUInt32*))) \
    GPA_SINCE_403(F(GpaStatus, GpaGetDeviceMaxLdsBytes, (GpaContextId, GpaUInt32*)))

#define GPA_DECLARE(result, name, parameters) \
    result name parameters; \
    typedef result(*name##PtrType) parameters;
GPA_FUNCTIONS(GPA_DECLARE)
#undef GPA_DECLARE

typedef struct {
    GpaUInt32 major_version;
    GpaUInt32 minor_version; /* The table's size in bytes. */
#define GPA_ENTRY(result, name, parameters) name##PtrType name;
    GPA_FUNCTIONS(GPA_ENTRY)
#undef GPA_ENTRY
} GpaFunctionTable;

#define GPA_NO_FUNCTION(result, name, parameters) NULL,
#define GPA_EMPTY_FUNCTION_TABLE \
    {GPA_RELEASE / 100, sizeof(GpaFunctionTable), GPA_FUNCTIONS(GPA_NO_FUNCTION)}

#ifdef __cplusplus
}
#endif

#endif
