/* Drives sessions as a client does, with every kind of misuse on the way. */
#include "client.h"

static const Workload* api;
static GpaContextId context;

static GpaSessionId create_session(void) {
    GpaSessionId session;
    OK(GpaCreateSession(context, kGpaSessionSampleTypeDiscreteCounter, &session));
    return session;
}

static GpaSessionId begin_counting(void) {
    GpaSessionId session = create_session();
    OK(GpaEnableCounterByName(session, api->counter));
    OK(GpaBeginSession(session));
    return session;
}

static GpaCommandListId begin_list(GpaSessionId session, void* commands, GpaCommandListType type) {
    GpaCommandListId list = NULL;
    OK(GpaBeginCommandList(session, 0, commands, type, &list));
    return list;
}

static void sample(GpaCommandListId list, GpaUInt32 id, void* commands, unsigned units) {
    OK(GpaBeginSample(id, list));
    api->work(commands, units);
    OK(GpaEndSample(list));
}

static GpaUInt64 units_counted(GpaSessionId session, GpaUInt32 id) {
    GpaUInt64 value;
    OK(GpaGetSampleResult(session, id, sizeof value, &value));
    CHECK(value % api->per_unit == 0);
    return value / api->per_unit;
}

static void open_context(void* native) {
    GpaContextId second;
    const GpaOpenContextFlags two_modes =
        kGpaOpenContextClockModePeakBit | kGpaOpenContextClockModeMinEngineBit;
    REFUSED(NullPointer, GpaOpenContext(NULL, 0, &context));
    REFUSED(NullPointer, GpaOpenContext(native, 0, NULL));
    REFUSED(InvalidParameter, GpaOpenContext(native, two_modes, &context));

    /* RenderDoc's flags: 0x2 hides software counters, and ours stay. */
    OK(GpaOpenContext(native, 0x2 | kGpaOpenContextClockModePeakBit, &context));
    CHECK(strstr(last_message, "clocks"));
    REFUSED(ContextAlreadyOpen, GpaOpenContext(native, 0, &second));

#if GPA_RELEASE >= 401
    if (api == &vulkan_workload) {
        const GpaVkContextOpenInfo* info = native;
        GpaVkContextOpenInfo2 longer = {info->instance, info->physical_device, NULL,
                                        vkGetInstanceProcAddr, vkGetDeviceProcAddr};
        REFUSED(NullPointer, GpaOpenContext(&longer, kGpaOpenContextVkUseInfoType2, &second));
        longer.device = info->device;
        REFUSED(ContextAlreadyOpen, GpaOpenContext(&longer, kGpaOpenContextVkUseInfoType2, &second));
        OK(GpaCloseContext(context));
        OK(GpaOpenContext(&longer, kGpaOpenContextVkUseInfoType2, &context));
    }
#endif
}

static void the_device_is_described(void) {
    const char* name;
    GpaUInt32 device, revision;
    GpaContextSampleTypeFlags types;
    GpaSessionId session;
    OK(GpaGetDeviceName(context, &name));
    CHECK(strlen(name) > 3);
    OK(GpaGetDeviceAndRevisionId(context, &device, &revision));
    OK(GpaGetSupportedSampleTypes(context, &types));
    CHECK(types == kGpaContextSampleTypeDiscreteCounter);
    REFUSED(NullPointer, GpaGetDeviceName(context, NULL));
    REFUSED(InvalidParameter, GpaCreateSession(context, GPA_RELEASE < 400 ? 1 : 4, &session));
#if GPA_RELEASE >= 310
    GpaHwGeneration generation;
    OK(GpaGetDeviceGeneration(context, &generation));
    /* Wine passes the CPU driver off as one of NVIDIA's GPUs. */
    CHECK(generation == (strstr(name, "NVIDIA") ? kGpaHwGenerationNvidia : kGpaHwGenerationNone));
#endif
#if GPA_RELEASE >= 403
    REFUSED(HardwareNotSupported, GpaGetDeviceMaxWaveSlots(context, &device));
    REFUSED(HardwareNotSupported, GpaGetDeviceMaxVgprs(context, &device));
    REFUSED(HardwareNotSupported, GpaGetDeviceMaxLdsBytes(context, &device));
    REFUSED(InvalidParameter, GpaUpdateDeviceInformation(context, 0, 1, 1, 1));
    REFUSED(IncompatibleSampleTypes, GpaCreateSession(context, kGpaSessionSampleTypeSqtt, &session));
#endif
}

static void every_counter_is_described(void) {
    GpaSessionId session = create_session();
    GpaCounterOwner owner = OWNER(context, session);
    GpaUuid* uuid = malloc(sizeof *uuid);
    GpaUInt32 count, found;
    const char *name, *text;
    GpaDataType type;
    GpaUsageType usage;
    GpaCounterSampleType sample_type;

    OK(GpaGetNumCounters(owner, &count));
    for (GpaUInt32 index = 0; index < count; index++) {
        OK(GpaGetCounterName(owner, index, &name));
        OK(GpaGetCounterIndex(owner, name, &found));
        CHECK(found == index);
        OK(GpaGetCounterGroup(owner, index, &text));
        CHECK(text[0]);
        OK(GpaGetCounterDescription(owner, index, &text));
        CHECK(text[0]);
        OK(GpaGetCounterDataType(owner, index, &type));
        OK(GpaGetCounterUsageType(owner, index, &usage));
        OK(GpaGetCounterSampleType(owner, index, &sample_type));
        CHECK(sample_type == kGpaCounterSampleTypeDiscrete);
        memset(uuid, 0xff, sizeof *uuid);
        OK(GpaGetCounterUuid(owner, index, uuid));
        printf("counter %s %d %d %08lx-%04x-%04x-", name, type, usage, (unsigned long)uuid->data_1,
               uuid->data_2, uuid->data_3);
        for (int i = 0; i < 8; i++) printf(i == 2 ? "-%02x" : "%02x", uuid->data_4[i]);
        puts("");
    }
    free(uuid);

    OK(GpaGetCounterIndex(owner, api->portable_name, &found));
    OK(GpaGetCounterName(owner, found, &name));
    CHECK(!strcmp(name, api->counter));
    REFUSED(IndexOutOfRange, GpaGetCounterName(owner, count, &name));
    REFUSED(CounterNotFound, GpaGetCounterIndex(owner, "%s%n\xff", &found));
    REFUSED(NullPointer, GpaGetCounterIndex(owner, NULL, &found));
    REFUSED(NullPointer, GpaGetCounterUuid(owner, 0, NULL));
    OK(GpaDeleteSession(session));
}

static void counters_are_enabled_and_disabled(void) {
    GpaSessionId session = create_session();
    GpaUInt32 all, number;
    OK(GpaGetNumCounters(OWNER(context, session), &all));
    REFUSED(NoCountersEnabled, GpaBeginSession(session));
    OK(GpaEnableCounter(session, 1));
    OK(GpaEnableCounter(session, 0));
    REFUSED(AlreadyEnabled, GpaEnableCounter(session, 1));
    REFUSED(IndexOutOfRange, GpaEnableCounter(session, all));
    REFUSED(CounterNotFound, GpaEnableCounterByName(session, "nothing"));
    REFUSED(NullPointer, GpaEnableCounterByName(session, NULL));
    OK(GpaGetEnabledIndex(session, 0, &number));
    CHECK(number == 1);
    REFUSED(IndexOutOfRange, GpaGetEnabledIndex(session, 2, &number));
    OK(GpaIsCounterEnabled(session, 1));
    OK(GpaDisableCounter(session, 1));
    REFUSED(NotEnabled, GpaDisableCounter(session, 1));
    REFUSED(CounterNotFound, GpaIsCounterEnabled(session, 1));

    OK(GpaEnableAllCounters(session));
    OK(GpaGetNumEnabledCounters(session, &number));
    CHECK(number == all);
    OK(GpaDisableCounterByName(session, api->counter));
    OK(GpaDisableAllCounters(session));
    OK(GpaGetPassCount(session, &number));
    CHECK(number == 0);
    OK(GpaDeleteSession(session));
}

static void record_despite_misuse(GpaSessionId session) {
    GpaCommandListId list = NULL;
    void* commands = api->begin(api->list_type);
    GpaUInt32 number;
    REFUSED(SessionNotStarted, GpaBeginCommandList(session, 0, commands, api->list_type, &list));
    REFUSED(SessionNotStarted, GpaEndSession(session));
    REFUSED(SessionNotStarted, GpaIsSessionComplete(session));
    OK(GpaBeginSession(session));
    REFUSED(SessionAlreadyStarted, GpaBeginSession(session));
    REFUSED(CannotChangeCountersWhenSampling, GpaEnableCounter(session, 0));
    REFUSED(CannotChangeCountersWhenSampling, GpaEnableCounter(session, 1u << 31));
    REFUSED(CannotChangeCountersWhenSampling, GpaDisableAllCounters(session));
    REFUSED(NotEnoughPasses, GpaEndSession(session));
    REFUSED(Failed, GpaBeginCommandList(session, 1, commands, api->list_type, &list));
    REFUSED(InvalidParameter, GpaBeginCommandList(session, 0, commands, 3, &list));
    REFUSED(InvalidParameter, GpaBeginCommandList(session, 0, commands, !api->list_type, &list));
    REFUSED(NullPointer, GpaBeginCommandList(session, 0, commands, api->list_type, NULL));

    list = begin_list(session, commands, api->list_type);
    REFUSED(CommandListAlreadyStarted,
            GpaBeginCommandList(session, 0, commands, api->list_type, &list));
    REFUSED(Failed, GpaEndSample(list));
    sample(list, 4000000000u, commands, 5);
    REFUSED(Failed, GpaBeginSample(4000000000u, list));
    OK(GpaBeginSample(7, list));
    REFUSED(Failed, GpaBeginSample(8, list));
    api->work(commands, 2);
    OK(GpaEndSample(list));
    REFUSED(SessionNotEnded, GpaGetSampleCount(session, &number));
    REFUSED(SessionNotEnded, GpaIsSessionComplete(session));
    REFUSED(CommandListNotEnded, GpaIsPassComplete(session, 0));
    REFUSED(IndexOutOfRange, GpaIsPassComplete(session, 1));
    REFUSED(CommandListNotEnded, GpaEndSession(session));
    OK(GpaEndCommandList(list));
    REFUSED(CommandListAlreadyEnded, GpaEndCommandList(list));
    REFUSED(Failed, GpaBeginSample(9, list));

    api->submit(commands);
    while (gpa.GpaIsPassComplete(session, 0) == kGpaStatusResultNotReady) continue;
    OK(GpaIsPassComplete(session, 0));
    OK(GpaEndSession(session));
}

static void results_come_in_the_order_enabled(void) {
    GpaSessionId session = create_session();
    struct { GpaUInt64 count; double time; }* result = malloc(sizeof *result);
    GpaUInt32 number;
    size_t size;
    OK(GpaEnableCounterByName(session, api->counter));
    OK(GpaEnableCounterByName(session, "gputime"));
    record_despite_misuse(session);

    OK(GpaIsSessionComplete(session));
    OK(GpaGetSampleCount(session, &number));
    CHECK(number == 2);
#if GPA_RELEASE >= 301
    OK(GpaGetSampleId(session, 1, &number));
    CHECK(number == 7);
    REFUSED(SampleNotFound, GpaGetSampleId(session, 2, &number));
#endif
    OK(GpaGetSampleResultSize(session, 7, &size));
    CHECK(size == 16);
    REFUSED(SampleNotFound, GpaGetSampleResult(session, 8, size, result));
    REFUSED(ReadingSampleResult, GpaGetSampleResult(session, 7, size - 1, result));
    REFUSED(NullPointer, GpaGetSampleResult(session, 7, size, NULL));
    OK(GpaGetSampleResult(session, 7, size, result));
    CHECK(result->count == 2 * api->per_unit);
    OK(GpaGetSampleResult(session, 4000000000u, size + 100, result));
    CHECK(result->count == 5 * api->per_unit);

    /* Under 100 s, in whichever unit the release has; a whole number of nanoseconds is not tiny. */
    CHECK(result->time >= 0 && result->time < (GPA_RELEASE < 303 ? 1e5 : 1e11));
    CHECK(result->time == 0 || result->time >= (GPA_RELEASE < 303 ? 1e-6 : 1));
    free(result);
    OK(GpaDeleteSession(session));
}

/* A second execution would overwrite the queries that the first copy reads. */
static void a_second_copy_of_vulkans_queries_is_refused(void) {
    GpaSessionId session = begin_counting();
    void* primary = api->begin(kGpaCommandListPrimary);
    void* secondary = api->begin(kGpaCommandListSecondary);
    GpaCommandListId primary_list = begin_list(session, primary, kGpaCommandListPrimary);
    GpaCommandListId secondary_list = begin_list(session, secondary, kGpaCommandListSecondary);
    GpaUInt32 copies[] = {20, 21};
    GpaUInt64 value;

    sample(secondary_list, 10, secondary, 4);
    OK(GpaEndCommandList(secondary_list));
    api->execute(primary, secondary);
    OK(GpaCopySecondarySamples(secondary_list, primary_list, 1, &copies[0]));
    REFUSED(Failed, GpaCopySecondarySamples(secondary_list, primary_list, 1, &copies[1]));
    OK(GpaEndCommandList(primary_list));
    api->submit(primary);
    OK(GpaEndSession(session));
    REFUSED(ReadingSampleResult, GpaGetSampleResult(session, 20, sizeof value, &value));
    OK(GpaDeleteSession(session));
}

static void samples_cross_command_lists(void) {
    GpaSessionId session = begin_counting();
    void* first = api->begin(kGpaCommandListPrimary);
    void* second = api->begin(kGpaCommandListPrimary);
    void* bundle = api->begin(kGpaCommandListSecondary);
    GpaCommandListId first_list = begin_list(session, first, kGpaCommandListPrimary);
    GpaCommandListId second_list = begin_list(session, second, kGpaCommandListPrimary);
    GpaCommandListId bundle_list = begin_list(session, bundle, kGpaCommandListSecondary);
    GpaUInt32 copies[] = {20, 21};
    GpaUInt64 value;

    sample(bundle_list, 10, bundle, 4);
    OK(GpaEndCommandList(bundle_list));
    api->execute(first, bundle);
    REFUSED(Failed, GpaCopySecondarySamples(bundle_list, first_list, 2, copies));
    REFUSED(NullPointer, GpaCopySecondarySamples(bundle_list, first_list, 1, NULL));
    OK(GpaCopySecondarySamples(bundle_list, first_list, 1, copies));

    OK(GpaBeginSample(1, first_list));
    api->work(first, 3);
    OK(GpaEndCommandList(first_list));
    REFUSED(SampleNotFound, GpaContinueSampleOnCommandList(2, second_list));
    OK(GpaContinueSampleOnCommandList(1, second_list));
    api->work(second, 6);
    OK(GpaEndSample(second_list));
    OK(GpaEndCommandList(second_list));
    api->submit(first);
    api->submit(second);
    OK(GpaEndSession(session));

    CHECK(units_counted(session, 1) == 3 + 6);
    if (api->secondary_is_blind) {
        REFUSED(ReadingSampleResult, GpaGetSampleResult(session, 20, sizeof value, &value));
    } else {
        CHECK(units_counted(session, 20) == 4);
    }
    REFUSED(SampleInSecondaryCommandList, GpaGetSampleResult(session, 10, sizeof value, &value));
    OK(GpaDeleteSession(session));
}

static void an_implicit_list_has_no_others_beside_it(void) {
    GpaSessionId session = begin_counting();
    GpaCommandListId list = begin_list(session, NULL, kGpaCommandListNone);
    GpaUInt32 copy = 2;
    OK(GpaBeginSample(1, list));
    REFUSED(ApiNotSupported, GpaContinueSampleOnCommandList(1, list));
    REFUSED(ApiNotSupported, GpaCopySecondarySamples(list, list, 1, &copy));
    /* With its sample still open: the sessions after this one show that nothing is left active. */
    OK(GpaDeleteSession(session));
    REFUSED(CommandListNotFound, GpaEndSample(list));
}

#if GPA_RELEASE >= 403
static void a_session_is_aborted_reset_and_used_again(void) {
    GpaSessionId session = begin_counting();
    void* commands = api->begin(api->list_type);
    GpaCommandListId list = begin_list(session, commands, api->list_type);
    GpaUInt32 number;
    size_t size;
    REFUSED(IncompatibleSampleTypes, GpaSpmSetSampleInterval(session, 64));
    REFUSED(IncompatibleSampleTypes, GpaSqttGetComputeUnitId(session, &number));
    REFUSED(IncompatibleSampleTypes, GpaSqttSpmBegin(session, &number));
    REFUSED(IncompatibleSampleTypes, GpaSpmGetSampleResultSize(session, &size));
    OK(GpaAbortSession(session));
    REFUSED(SessionNotStarted, GpaAbortSession(session));
    REFUSED(CommandListNotFound, GpaBeginSample(1, list));

    OK(GpaResetSession(session));
    OK(GpaGetNumEnabledCounters(session, &number));
    CHECK(number == 0);
    OK(GpaEnableCounterByName(session, api->counter));
    OK(GpaBeginSession(session));
    commands = api->begin(api->list_type);
    list = begin_list(session, commands, api->list_type);
    sample(list, 1, commands, 11);
    OK(GpaEndCommandList(list));
    api->submit(commands);
    OK(GpaEndSession(session));
    CHECK(units_counted(session, 1) == 11);
    OK(GpaDeleteSession(session));
}
#endif

static void ids_that_are_not_live_are_refused(void* native) {
    GpaSessionId session = begin_counting();
    GpaContextId closed = context;
    const char* name;
    REFUSED(NullPointer, GpaBeginSession(NULL));
    REFUSED(NullPointer, GpaEndSample(NULL));
    REFUSED(SessionNotFound, GpaBeginSession((GpaSessionId)context));
    REFUSED(SessionNotFound, GpaDeleteSession((GpaSessionId)&name));
    REFUSED(ContextNotFound, GpaCloseContext((GpaContextId)session));
    REFUSED(CommandListNotFound, GpaEndSample((GpaCommandListId)session));

    OK(GpaCloseContext(context));
    REFUSED(SessionNotFound, GpaEndSession(session));
    OK(GpaOpenContext(native, kGpaOpenContextClockModeNoneBit, &context));
    REFUSED(ContextNotFound, GpaGetDeviceName(closed, &name));

    OK(GpaDestroy());
    REFUSED(GpaNotInitialized, GpaGetDeviceName(context, &name));
    OK(GpaInitialize(kGpaInitializeDefaultBit));
    REFUSED(ContextNotFound, GpaGetDeviceName(context, &name));
}

void check_sessions(const Workload* workload, void* native) {
    api = workload;
    OK(GpaInitialize(kGpaInitializeDefaultBit));
    open_context(native);
    the_device_is_described();
    every_counter_is_described();
    counters_are_enabled_and_disabled();
    if (api->list_type == kGpaCommandListNone) {
        an_implicit_list_has_no_others_beside_it();
    } else {
        samples_cross_command_lists();
    }
    if (api == &vulkan_workload) a_second_copy_of_vulkans_queries_is_refused();
    results_come_in_the_order_enabled();
#if GPA_RELEASE >= 403
    a_session_is_aborted_reset_and_used_again();
#endif
    ids_that_are_not_live_are_refused(native);
    OK(GpaDestroy());
}
