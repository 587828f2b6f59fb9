/* Hardware counters, streams and thread traces, on the test layer's Radeon RX 6900 XT. */
#define _GNU_SOURCE
#include "client.h"

#if GPA_RELEASE < 403
void check_amd(void* native) { abort(); }
#else

/* The blocks, as the driver numbers them, and the events that the counters below are made of. */
enum { PA = 3, TA = 8, GL2C = 38, PA_INPUT_PRIM = 8, TA_BUSY = 15, GL2C_REQ = 3, GL2C_INSTANCES = 16 };

static const Workload* const api = &vulkan_workload;
static GpaContextId context;

/* What the layer counts for a unit of work. */
static GpaUInt64 planted(unsigned block, unsigned instance, unsigned event) {
    return 1 + (block * 131 + instance * 17 + event * 7) % 251;
}

static void the_chip_is_described(void) {
    GpaUInt32 device, revision, number;
    GpaHwGeneration generation;
    OK(GpaGetDeviceAndRevisionId(context, &device, &revision));
    CHECK(device == 0x73bf && revision == 0xc0);
    OK(GpaGetDeviceGeneration(context, &generation));
    CHECK(generation == kGpaHwGenerationGfx103);
    OK(GpaGetSupportedSampleTypes(context, &number));
    CHECK(number == 7);

    /* 80 compute units, each with 64 KiB and two SIMDs of 16 waves and 1,024 registers. */
    OK(GpaGetDeviceMaxWaveSlots(context, &number));
    CHECK(number == 80 * 2 * 16);
    OK(GpaGetDeviceMaxVgprs(context, &number));
    CHECK(number == 80 * 2 * 1024);
    OK(GpaGetDeviceMaxLdsBytes(context, &number));
    CHECK(number == 80 * 65536);
    OK(GpaUpdateDeviceInformation(context, 4, 72, 144, 16));
    OK(GpaGetDeviceMaxWaveSlots(context, &number));
    CHECK(number == 144 * 16);
    OK(GpaGetDeviceMaxLdsBytes(context, &number));
    CHECK(number == 72 * 65536);
}

static void record_pass(GpaSessionId session, GpaUInt32 pass, GpaUInt32 sample) {
    void* commands = api->begin(kGpaCommandListPrimary);
    GpaCommandListId list = NULL;
    OK(GpaBeginCommandList(session, pass, commands, kGpaCommandListPrimary, &list));
    OK(GpaBeginSample(sample, list));
    api->work(commands, 3);
    OK(GpaEndSample(list));
    OK(GpaEndCommandList(list));
    api->submit(commands);
}

static void derived_and_raw_counters_come_through_their_passes(void) {
    const char* name;
    GpaSessionId session;
    GpaUInt32 passes, index;
    struct { double time, primitives; GpaUInt64 busy; } result;
    OK(GpaCreateSession(context, kGpaSessionSampleTypeDiscreteCounter, &session));
    OK(GpaEnableCounterByName(session, "GPUTime"));
    OK(GpaEnableCounterByName(session, "PrimitivesIn"));
    OK(GpaEnableCounterByName(session, "TA24_PERF_SEL_TA_BUSY"));
    OK(GpaGetEnabledIndex(session, 2, &index));
    OK(GpaGetCounterName(session, index, &name));
    CHECK(!strcmp(name, "TA24_PERF_SEL_TA_BUSY"));
    OK(GpaGetPassCount(session, &passes));
    CHECK(passes == 2);

    OK(GpaBeginSession(session));
    record_pass(session, 0, 1);
    REFUSED(NotEnoughPasses, GpaEndSession(session));
    record_pass(session, 1, 2);
    REFUSED(VariableNumberOfSamplesInPasses, GpaEndSession(session));
    record_pass(session, 0, 2);
    record_pass(session, 1, 1);
    OK(GpaEndSession(session));

    OK(GpaGetSampleResult(session, 1, sizeof result, &result));
    GpaUInt64 primitives = 0;
    for (unsigned engine = 0; engine < 4; engine++) primitives += planted(PA, engine, PA_INPUT_PRIM);
    /* A unit of work lasts 10 ticks of 10 ns. */
    CHECK(result.time > 299.999 && result.time < 300.001);
    CHECK(result.primitives == 3 * primitives && result.busy == 3 * planted(TA, 24, TA_BUSY));
    OK(GpaDeleteSession(session));
}

/* The counter is a sum of events over the number of SIMDs. */
static void a_corrected_size_reaches_the_formulas(void) {
    GpaSessionId session;
    GpaUInt32 passes;
    double over_144, over_36;
    OK(GpaCreateSession(context, kGpaSessionSampleTypeDiscreteCounter, &session));
    OK(GpaEnableCounterByName(session, "CSLDSBankConflictCycles"));
    OK(GpaGetPassCount(session, &passes));
    OK(GpaBeginSession(session));
    for (GpaUInt32 pass = 0; pass < passes; pass++) record_pass(session, pass, 1);
    OK(GpaEndSession(session));
    OK(GpaGetSampleResult(session, 1, sizeof(double), &over_144));
    OK(GpaUpdateDeviceInformation(context, 4, 18, 36, 16));
    OK(GpaGetSampleResult(session, 1, sizeof(double), &over_36));
    CHECK(over_144 > 0 && over_36 == 4 * over_144);
    OK(GpaDeleteSession(session));
}

static void capture(GpaSessionId session, GpaSpmBeginPtrType begin, GpaSpmEndPtrType end) {
    void* commands = api->begin(kGpaCommandListPrimary);
    OK(GpaBeginSession(session));
    CHECK(end(session, commands) == kGpaStatusErrorSampleNotStarted);
    CHECK(begin(session, NULL) == kGpaStatusErrorNullPointer);
    CHECK(begin(session, commands) == kGpaStatusOk);
    CHECK(begin(session, commands) == kGpaStatusErrorSampleAlreadyStarted);
    api->work(commands, 1);
    CHECK(end(session, &session) == kGpaStatusErrorInvalidParameter);
    CHECK(end(session, commands) == kGpaStatusOk);
    api->submit(commands);
    OK(GpaEndSession(session));
}

static void counters_are_computed_over_a_stream(GpaSessionId session) {
    enum { TIMES = 2 };
    const GpaUInt64 timestamps[TIMES] = {10, 20};
    GpaSpmCounterInfo events[GL2C_INSTANCES];
    GpaUInt16 values[GL2C_INSTANCES * TIMES];
    double results[TIMES];
    for (unsigned instance = 0; instance < GL2C_INSTANCES; instance++) {
        events[instance] = (GpaSpmCounterInfo){GL2C, instance, instance * TIMES, GL2C_REQ};
        values[instance * TIMES] = 1;
        values[instance * TIMES + 1] = instance;
    }
    GpaSpmData data = {TIMES, GL2C_INSTANCES, GL2C_INSTANCES * TIMES, 2, timestamps, events, values};
    OK(GpaSpmCalculateDerivedCounters(session, &data, TIMES, (GpaUInt64*)results));
    CHECK(results[0] == 16 && results[1] == 15 * 16 / 2);
    REFUSED(Failed, GpaSpmCalculateDerivedCounters(session, &data, 1, (GpaUInt64*)results));
    events[3].data_offset = GL2C_INSTANCES * TIMES;
    REFUSED(InvalidParameter, GpaSpmCalculateDerivedCounters(session, &data, TIMES, (GpaUInt64*)results));
}

static void a_stream_is_handed_over(void) {
    GpaSessionId session;
    GpaUInt32 count, enabled;
    GpaCounterSampleType type;
    size_t size;
    OK(GpaCreateSession(context, kGpaSessionSampleTypeStreamingCounter, &session));
    OK(GpaGetCounterSampleType(session, 0, &type));
    CHECK(type == kGpaCounterSampleTypeStreaming);

    /* The block streams four events at once. A fifth is refused, and is not enabled after all. */
    const char* events[] = {"TA.1[0]", "TA.2[0]", "TA.3[0]", "TA.4[0]"};
    for (count = 0; count < 4; count++) OK(GpaEnableCounterByName(session, events[count]));
    REFUSED(NotEnabled, GpaEnableCounterByName(session, "TA.5[0]"));
    OK(GpaGetNumEnabledCounters(session, &enabled));
    CHECK(enabled == count);
    OK(GpaDisableAllCounters(session));

    OK(GpaEnableCounterByName(session, "L2CacheRequestCount"));
    REFUSED(InvalidParameter, GpaSpmSetSampleInterval(session, 0));
    OK(GpaSpmSetSampleInterval(session, 512));
    OK(GpaSpmSetDuration(session, 1000000));
    REFUSED(IncompatibleSampleTypes, GpaSqttBegin(session, &size));
    capture(session, gpa.GpaSpmBegin, gpa.GpaSpmEnd);

    OK(GpaSpmGetSampleResultSize(session, &size));
    GpaUInt16* file = malloc(size);
    REFUSED(ReadingSampleResult, GpaSpmGetSampleResult(session, size - 1, file));
    OK(GpaSpmGetSampleResult(session, size, file));
    /* The driver's file, which ends with the last event's fourth value. */
    CHECK(!memcmp(file, "B00P", 4) && file[size / 2 - 1] == 4 * planted(GL2C, 15, GL2C_REQ));
    free(file);
    counters_are_computed_over_a_stream(session);
    OK(GpaDeleteSession(session));
}

static void check_trace(GpaSessionId session) {
    size_t size;
    OK(GpaSqttGetSampleResultSize(session, &size));
    char* trace = malloc(size);
    OK(GpaSqttGetSampleResult(session, size, trace));
    CHECK(memmem(trace, size, "planted thread trace", 20));
    free(trace);
}

static void a_thread_trace_is_handed_over_alone_and_with_a_stream(void) {
    GpaSessionId session;
    GpaUInt32 number;
    size_t size;
    OK(GpaCreateSession(context, kGpaSessionSampleTypeSqtt, &session));
    REFUSED(IncompatibleSampleTypes, GpaEnableCounter(session, 0));
    OK(GpaSqttSetComputeUnitId(session, 0));
    OK(GpaSqttSetInstructionMask(session, kGpaSqttInstructionTypeAll));
    OK(GpaSqttGetInstructionMask(session, &number));
    CHECK(number == kGpaSqttInstructionTypeAll);
    OK(GpaGetPassCount(session, &number));
    CHECK(number == 1);
    capture(session, gpa.GpaSqttBegin, gpa.GpaSqttEnd);
    check_trace(session);

    OK(GpaCreateSession(context, kGpaSessionSampleTypeStreamingCounterAndSqtt, &session));
    OK(GpaEnableCounterByName(session, "L2CacheRequestCount"));
    capture(session, gpa.GpaSqttSpmBegin, gpa.GpaSqttSpmEnd);
    check_trace(session);
    OK(GpaSpmGetSampleResultSize(session, &size));
    CHECK(size > GL2C_INSTANCES * 4 * 2);
}

void check_amd(void* native) {
    const GpaOpenContextFlags flags =
        kGpaOpenContextClockModePeakBit | kGpaOpenContextEnableHardwareCountersBit;
    OK(GpaInitialize(kGpaInitializeDefaultBit));
    OK(GpaOpenContext(native, flags, &context));
    the_chip_is_described();
    derived_and_raw_counters_come_through_their_passes();
    a_corrected_size_reaches_the_formulas();
    a_stream_is_handed_over();
    a_thread_trace_is_handed_over_alone_and_with_a_stream();
    OK(GpaDestroy());
}
#endif
