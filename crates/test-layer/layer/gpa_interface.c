/* VK_AMD_gpa_interface, from its chapter of the Vulkan specification, on a chip like Navi 21. */
#include "layer.h"

#include <stdio.h>

typedef struct {
    uint32_t type, flags, instances, max_event, global_only, global_shared, streaming;
} Block;
typedef struct {
    VkBaseOutStructure base;
    VkBool32 counters, streaming, thread_tracing, clock_modes;
} Features;
typedef struct {
    VkBaseOutStructure base;
    VkFlags flags;
    VkDeviceSize max_trace_bytes;
    uint32_t engines, block_count;
    Block *blocks;
} Properties;
typedef struct {
    VkBaseOutStructure base;
    uint32_t revision;
} Properties2;
typedef struct {
    uint32_t block, instance, event;
} Counter;
typedef struct {
    VkBaseOutStructure base;
    uint32_t type;
    VkBool32 internal_operations, flush_caches, mask_enabled;
    uint32_t mask, counter_count;
    const Counter *counters;
    uint32_t interval;
    VkDeviceSize stream_bytes;
    VkBool32 thread_trace, suppress_instructions;
    VkDeviceSize trace_bytes;
    VkPipelineStageFlags timing_before, timing_after;
} SampleInfo;
typedef struct {
    VkBaseOutStructure base;
    uint32_t mode;
    float memory_ratio, engine_ratio;
} ClockInfo;

enum { CUMULATIVE, TRACE, TIMING };
enum { SQ = 6, SQ_WGP = 49, ALL_STAGES = 0x7f, STREAM_POINTS = 4 };

typedef struct {
    SampleInfo info;
    VkCommandBuffer begun_in;
    uint64_t start, work;
    bool open;
} Sample;
typedef struct Session {
    enum { NEW, BEGUN, ENDED, READY } state;
    VkCommandBuffer commands;
    const struct Session *copy_of;
    Sample *samples;
    uint32_t sample_count;
    struct Session *next;
} Session;
typedef struct {
    VkBaseOutStructure base;
    const Session *copy_source;
} SessionInfo;

/* Type, instances on a chip of four shader engines, last event, counters, streaming counters. */
static const uint32_t navi21[][5] = {
    {0, 1, 39, 2, 4},     {3, 4, 275, 4, 16},  {4, 16, 577, 8, 4},  {5, 4, 331, 6, 16},
    {SQ, 4, 511, 16, 16}, {7, 8, 224, 4, 8},   {8, 80, 235, 2, 4},  {9, 80, 191, 2, 4},
    {10, 80, 60, 4, 8},   {13, 16, 390, 4, 8}, {14, 16, 452, 4, 4}, {29, 16, 89, 2, 4},
    {35, 32, 82, 4, 4},   {38, 16, 253, 4, 8}, {46, 1, 62, 4, 16},  {47, 4, 138, 4, 16},
};

static Features enabled;
static Session *sessions;
static uint32_t clock_mode;

static Block block_at(size_t index) {
    const uint32_t *row = navi21[index];
    uint32_t instances = row[1] == 1 ? 1 : row[1] / 4 * setting("ENGINES", 4);
    return (Block){row[0], 0, instances, row[2], 0, row[3], row[4]};
}

static void describe(VkBaseOutStructure *out) {
    if (out->sType == GPA_FEATURES) {
        *(Features *)out = (Features){*out, true, true, true, setting("CLOCK_MODES", 1)};
    } else if (out->sType == GPA_PROPERTIES_2) {
        ((Properties2 *)out)->revision = 0xc0;
    } else if (out->sType == GPA_PROPERTIES) {
        Properties *properties = (Properties *)out;
        properties->max_trace_bytes = 1u << 30;
        properties->engines = setting("ENGINES", 4);
        if (!properties->blocks || properties->block_count > COUNT(navi21))
            properties->block_count = COUNT(navi21);
        for (size_t i = 0; properties->blocks && i < properties->block_count; i++)
            properties->blocks[i] = block_at(i);
    }
}

static void enable(const void *features) {
    enabled = features ? *(const Features *)features : (Features){0};
}

static bool is_live(const Session *wanted) {
    const Session *session = sessions;
    while (session && session != wanted) session = session->next;
    return REQUIRE(session, "an unknown session");
}

static VkResult CreateGpaSessionAMD(VkDevice device, const SessionInfo *info,
                                    const VkAllocationCallbacks *allocator, Session **out) {
    LOCKED;
    REQUIRE(info->base.sType == GPA_SESSION_CREATE_INFO, "the session's sType");
    if (info->copy_source && is_live(info->copy_source))
        REQUIRE(info->copy_source->state >= ENDED, "a copy of a session that has not ended");
    *out = malloc(sizeof **out);
    **out = (Session){.copy_of = info->copy_source, .next = sessions};
    sessions = *out;
    return VK_SUCCESS;
}

static VkResult ResetGpaSessionAMD(VkDevice device, Session *session) {
    LOCKED;
    if (!is_live(session)) return VK_ERROR_UNKNOWN;
    for (uint32_t i = 0; i < session->sample_count; i++)
        free((void *)session->samples[i].info.counters);
    free(session->samples);
    *session = (Session){.copy_of = session->copy_of, .next = session->next};
    return VK_SUCCESS;
}

static void DestroyGpaSessionAMD(VkDevice device, Session *session,
                                 const VkAllocationCallbacks *allocator) {
    LOCKED;
    if (ResetGpaSessionAMD(device, session) != VK_SUCCESS) return;
    Session **link = &sessions;
    while (*link != session) link = &(*link)->next;
    *link = session->next;
    free(session);
}

static VkResult SetGpaDeviceClockModeAMD(VkDevice device, ClockInfo *info) {
    static const char *names[] = {"default", "query", "profiling", "min memory", "min engine", "peak"};
    LOCKED;
    REQUIRE(info->base.sType == GPA_CLOCK_MODE_INFO, "the clock mode's sType");
    REQUIRE(enabled.clock_modes, "12415: clockModes is not enabled");
    if (!REQUIRE(info->mode < COUNT(names), "clock mode %u", info->mode)) return VK_ERROR_UNKNOWN;
    if (info->mode != 1) clock_mode = info->mode;
    note("clocks: %s", names[info->mode]);
    return VK_SUCCESS;
}

static VkResult CmdBeginGpaSessionAMD(VkCommandBuffer commands, Session *session) {
    LOCKED;
    if (!is_live(session)) return VK_ERROR_UNKNOWN;
    REQUIRE(session->state == NEW, "12409: a session is begun again without a reset");
    for (Session *other = sessions; other; other = other->next)
        REQUIRE(other->state != BEGUN || other->commands != commands,
                "12410: two sessions are open in one command buffer");
    session->state = BEGUN;
    session->commands = commands;
    return VK_SUCCESS;
}

static VkResult CmdEndGpaSessionAMD(VkCommandBuffer commands, Session *session) {
    LOCKED;
    if (!is_live(session)) return VK_ERROR_UNKNOWN;
    REQUIRE(session->state == BEGUN, "12411: a session ends that has not begun");
    for (uint32_t i = 0; i < session->sample_count; i++)
        REQUIRE(!session->samples[i].open, "a session ends with sample %u open", i);
    session->state = ENDED;
    session->commands = commands;
    return VK_SUCCESS;
}

static bool counters_fit(const SampleInfo *info) {
    static uint8_t used[COUNT(navi21)][256];
    memset(used, 0, sizeof used);
    Block blocks[COUNT(navi21)];
    for (size_t i = 0; i < COUNT(navi21); i++) blocks[i] = block_at(i);
    for (const Counter *c = info->counters; c < info->counters + info->counter_count; c++) {
        size_t i = 0;
        while (i < COUNT(blocks) && blocks[i].type != c->block) i++;
        bool exists = i < COUNT(blocks) && c->instance < blocks[i].instances &&
                      c->event <= blocks[i].max_event;
        if (!REQUIRE(exists, "no event %u on block %u[%u]", c->event, c->block, c->instance))
            return false;
        uint32_t room = info->type == TRACE ? blocks[i].streaming : blocks[i].global_shared;
        if (!REQUIRE(++used[i][c->instance] <= room, "block %u is over its limit", c->block))
            return false;
    }
    return true;
}

static uint32_t add_sample(Session *session, Sample sample) {
    size_t bytes = sample.info.counter_count * sizeof(Counter);
    sample.info.counters = memcpy(malloc(bytes + 1), sample.info.counters, bytes);
    session->samples = realloc(session->samples, (session->sample_count + 1) * sizeof sample);
    session->samples[session->sample_count] = sample;
    return session->sample_count++;
}

static VkResult CmdBeginGpaSampleAMD(VkCommandBuffer commands, Session *session,
                                     const SampleInfo *info, uint32_t *id) {
    LOCKED;
    if (!is_live(session)) return VK_ERROR_UNKNOWN;
    REQUIRE(info->base.sType == GPA_SAMPLE_BEGIN_INFO, "the sample's sType");
    REQUIRE(session->state == BEGUN, "a sample outside a session");
    REQUIRE(info->type != CUMULATIVE || enabled.counters, "12412: perfCounters is not enabled");
    REQUIRE(info->type != CUMULATIVE || info->counter_count, "a sample of no counters");
    REQUIRE(info->type != TIMING || (info->timing_before && info->timing_after), "no timing stage");
    if (info->type == TRACE) {
        REQUIRE(!info->counter_count || enabled.streaming, "12413: streaming is not enabled");
        REQUIRE(!info->thread_trace || enabled.thread_tracing, "12414: tracing is not enabled");
        if (info->counter_count)
            note("stream: every %u clocks, %lu bytes", info->interval, info->stream_bytes);
        if (info->thread_trace)
            note("thread trace: %s instructions, %lu bytes",
                 info->suppress_instructions ? "without" : "with", info->trace_bytes);
    }
    if (info->counter_count > setting("MAX_COUNTERS", UINT32_MAX)) {
        note("refused: %u counters", info->counter_count);
        return VK_ERROR_INITIALIZATION_FAILED;
    }
    if (info->type != TIMING && !counters_fit(info)) return VK_ERROR_INITIALIZATION_FAILED;
    *id = add_sample(session, (Sample){*info, commands, commands_of(commands)->work, 0, true});
    return VK_SUCCESS;
}

static void CmdEndGpaSampleAMD(VkCommandBuffer commands, Session *session, uint32_t id) {
    LOCKED;
    if (!is_live(session)) return;
    if (!REQUIRE(id < session->sample_count && session->samples[id].open, "no open sample %u", id))
        return;
    Sample *sample = &session->samples[id];
    REQUIRE(sample->info.type != CUMULATIVE || sample->begun_in == commands,
            "a cumulative sample ends in another command buffer");
    sample->work = commands_of(commands)->work - sample->start;
    sample->open = false;
}

static void CmdCopyGpaSessionResultsAMD(VkCommandBuffer commands, Session *copy) {
    LOCKED;
    if (!is_live(copy) || !is_live(copy->copy_of)) return;
    REQUIRE(copy->copy_of->commands == commands, "a copy of a list that was not executed here");
    for (uint32_t i = 0; i < copy->copy_of->sample_count; i++)
        add_sample(copy, copy->copy_of->samples[i]);
    copy->state = ENDED;
    copy->commands = commands;
}

static void executed(VkCommandBuffer handle, VkCommandBuffer primary, uint32_t pass) {
    for (Session *session = sessions; session; session = session->next) {
        if (session->state != ENDED || session->commands != handle) continue;
        if (primary) session->commands = primary;
        else session->state = READY;
    }
}

static VkResult GetGpaSessionStatusAMD(VkDevice device, Session *session) {
    LOCKED;
    if (!is_live(session)) return VK_ERROR_UNKNOWN;
    REQUIRE(session->state >= ENDED, "the status of a session that has not ended");
    return session->state == READY ? VK_SUCCESS : VK_NOT_READY;
}

static uint64_t planted(const Sample *sample, const Counter *counter) {
    bool masked = (counter->block == SQ || counter->block == SQ_WGP) && sample->info.mask_enabled &&
                  (sample->info.mask & ALL_STAGES) != ALL_STAGES;
    uint32_t mask = masked ? sample->info.mask : 0;
    return 1 + (counter->block * 131 + counter->instance * 17 + counter->event * 7 + mask * 3) % 251;
}

#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, out)

/* A file in the Radeon GPU Profiler's format: a header, a thread trace, and the stream. */
static void write_trace(const Sample *sample, FILE *out) {
    static const char tokens[] = "planted thread trace";
    const uint32_t count = sample->info.counter_count;
    PUT(uint32_t, 0x50303042, 1, 6, 0, 56, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    if (sample->info.thread_trace) {
        PUT(uint32_t, 2, 0, 24 + strlen(tokens), 0, 56 + 24, strlen(tokens));
        fputs(tokens, out);
    }
    if (!count) return;
    uint32_t offset = STREAM_POINTS * 8 + count * 20, end = offset;
    for (uint32_t i = 0; i < count; i++)
        end += STREAM_POINTS * (sample->info.counters[i].block == SQ ? 4 : 2);
    PUT(uint32_t, 8, 2 << 16, 40 + end, 0, 0, 40, STREAM_POINTS, count, 20, sample->info.interval);
    for (uint64_t point = 0; point < STREAM_POINTS; point++) PUT(uint64_t, 5000 + 100 * point);
    for (const Counter *c = sample->info.counters; c < sample->info.counters + count; c++) {
        PUT(uint32_t, c->block, c->instance, c->event, offset, c->block == SQ ? 4 : 2);
        offset += STREAM_POINTS * (c->block == SQ ? 4 : 2);
    }
    for (const Counter *c = sample->info.counters; c < sample->info.counters + count; c++) {
        for (uint32_t point = 1; point <= STREAM_POINTS; point++) {
            if (c->block == SQ) PUT(uint32_t, planted(sample, c) * point);
            else PUT(uint16_t, planted(sample, c) * point);
        }
    }
}

static VkResult GetGpaSessionResultsAMD(VkDevice device, Session *session, uint32_t id,
                                        size_t *size, void *data) {
    LOCKED;
    if (!is_live(session) || !REQUIRE(session->state == READY, "results before they are ready") ||
        !REQUIRE(id < session->sample_count, "results of no sample %u", id))
        return VK_ERROR_UNKNOWN;
    const Sample *sample = &session->samples[id];
    char *bytes;
    size_t length;
    FILE *out = open_memstream(&bytes, &length);
    if (sample->info.type == TRACE) write_trace(sample, out);
    if (sample->info.type == TIMING) {
        uint64_t early = sample->info.timing_before == VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT ? 5 : 0;
        uint64_t start = 1000 + 10 * sample->start;
        PUT(uint64_t, start - early, start + 10 * sample->work);
    }
    for (uint32_t i = 0; sample->info.type == CUMULATIVE && i < sample->info.counter_count; i++)
        PUT(uint64_t, planted(sample, &sample->info.counters[i]) * sample->work);
    fclose(out);
    VkResult result = data && *size < length ? VK_INCOMPLETE : VK_SUCCESS;
    if (data && result == VK_SUCCESS) memcpy(data, bytes, length);
    *size = length;
    free(bytes);
    return result;
}

static void device_destroyed(void) {
    REQUIRE(!sessions, "a session outlives its device");
    REQUIRE(clock_mode == 0, "the clocks were not restored");
}

static PFN_vkVoidFunction function(const char *wanted) {
    HOOK(CreateGpaSessionAMD);
    HOOK(DestroyGpaSessionAMD);
    HOOK(ResetGpaSessionAMD);
    HOOK(SetGpaDeviceClockModeAMD);
    HOOK(CmdBeginGpaSessionAMD);
    HOOK(CmdEndGpaSessionAMD);
    HOOK(CmdBeginGpaSampleAMD);
    HOOK(CmdEndGpaSampleAMD);
    HOOK(CmdCopyGpaSessionResultsAMD);
    HOOK(GetGpaSessionStatusAMD);
    HOOK(GetGpaSessionResultsAMD);
    return NULL;
}

const Extension gpa_interface = {
    "VK_AMD_gpa_interface", GPA_FEATURES, describe, enable, function, executed, device_destroyed,
};
