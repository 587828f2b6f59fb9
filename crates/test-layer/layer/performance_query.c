/* VK_KHR_performance_query, on a driver that counts two things in a pass. */
#include "layer.h"

static const struct {
    const char *name;
    VkPerformanceCounterUnitKHR unit;
    VkPerformanceCounterStorageKHR storage;
    VkPerformanceCounterScopeKHR scope;
    /* How much of a pass it takes, in halves. */
    uint32_t halves;
} counters[] = {
#define COUNTER(name, unit, storage, scope, halves) \
    {name, VK_PERFORMANCE_COUNTER_UNIT_##unit##_KHR, VK_PERFORMANCE_COUNTER_STORAGE_##storage##_KHR, \
     VK_PERFORMANCE_COUNTER_SCOPE_##scope##_KHR, halves}
    COUNTER("Busy cycles", CYCLES, UINT64, COMMAND, 1),
    COUNTER("Waves", GENERIC, UINT32, COMMAND, 1),
    COUNTER("Bytes read", BYTES, FLOAT64, COMMAND, 1),
    COUNTER("Unit busy", PERCENTAGE, FLOAT32, COMMAND, 1),
    COUNTER("Signed count", GENERIC, INT32, COMMAND, 1),
    COUNTER("Whole buffer", GENERIC, UINT64, COMMAND_BUFFER, 1),
    COUNTER("Two passes", GENERIC, UINT64, COMMAND, 3),
};

typedef struct {
    enum { UNDEFINED, RESET, ACTIVE, ENDED } state;
    VkCommandBuffer commands;
    uint64_t work;
    uint32_t passes_run;
} Query;

typedef struct Pool {
    VkQueryPool handle;
    uint32_t indices[COUNT(counters)], index_count, size;
    Query *queries;
    struct Pool *next;
} Pool;

bool profiling_lock_held;
static bool pools_enabled;
static Pool *pools;

static void describe(VkBaseOutStructure *out) {
    if (out->sType != performance_query.features_type) return;
    ((VkPhysicalDevicePerformanceQueryFeaturesKHR *)out)->performanceCounterQueryPools = true;
    ((VkPhysicalDevicePerformanceQueryFeaturesKHR *)out)->performanceCounterMultipleQueryPools = false;
}

static void enable(const void *features) {
    const VkPhysicalDevicePerformanceQueryFeaturesKHR *enabled = features;
    pools_enabled = enabled && enabled->performanceCounterQueryPools;
}

static uint32_t passes_for(const uint32_t *indices, uint32_t count) {
    uint32_t halves = 0;
    for (uint32_t i = 0; i < count; i++)
        if (REQUIRE(indices[i] < COUNT(counters), "no counter %u", indices[i]))
            halves += counters[indices[i]].halves;
    return (halves + 1) / 2;
}

static VkResult EnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR(
    VkPhysicalDevice gpu, uint32_t family, uint32_t *count, VkPerformanceCounterKHR *out,
    VkPerformanceCounterDescriptionKHR *descriptions) {
    if (!(out || descriptions) || *count > COUNT(counters)) *count = COUNT(counters);
    for (uint32_t i = 0; out && i < *count; i++) {
        out[i].unit = counters[i].unit;
        out[i].storage = counters[i].storage;
        out[i].scope = counters[i].scope;
        memset(out[i].uuid, i + 1, sizeof out[i].uuid);
    }
    for (uint32_t i = 0; descriptions && i < *count; i++) {
        descriptions[i].flags = 0;
        strcpy(descriptions[i].name, counters[i].name);
        strcpy(descriptions[i].category, "Planted");
        strcpy(descriptions[i].description, "A planted value");
    }
    return *count < COUNT(counters) ? VK_INCOMPLETE : VK_SUCCESS;
}

static void GetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR(
    VkPhysicalDevice gpu, const VkQueryPoolPerformanceCreateInfoKHR *info, uint32_t *passes) {
    REQUIRE(info->counterIndexCount, "the passes of no counters");
    *passes = passes_for(info->pCounterIndices, info->counterIndexCount);
}

static VkResult AcquireProfilingLockKHR(VkDevice device, const VkAcquireProfilingLockInfoKHR *info) {
    LOCKED;
    if (profiling_lock_held || setting("LOCK_BUSY", 0)) return VK_TIMEOUT;
    profiling_lock_held = true;
    note("lock: acquired");
    return VK_SUCCESS;
}

static void ReleaseProfilingLockKHR(VkDevice device) {
    LOCKED;
    REQUIRE(profiling_lock_held, "03235: the lock is released but not held");
    profiling_lock_held = false;
    note("lock: released");
}

static Pool *pool_of(VkQueryPool handle) {
    Pool *pool = pools;
    while (pool && pool->handle != handle) pool = pool->next;
    return pool;
}

/* A pool of timestamps below stands in for the performance queries. */
static VkResult CreateQueryPool(VkDevice device, const VkQueryPoolCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkQueryPool *out) {
    if (info->queryType != VK_QUERY_TYPE_PERFORMANCE_QUERY_KHR)
        return NEXT(CreateQueryPool)(device, info, allocator, out);
    LOCKED;
    const VkQueryPoolPerformanceCreateInfoKHR *chosen =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_QUERY_POOL_PERFORMANCE_CREATE_INFO_KHR);
    REQUIRE(pools_enabled, "03237: performanceCounterQueryPools is not enabled");
    if (!REQUIRE(chosen && chosen->counterIndexCount <= COUNT(counters), "03222: no counters"))
        return VK_ERROR_UNKNOWN;
    VkQueryPoolCreateInfo below = {info->sType, NULL, 0, VK_QUERY_TYPE_TIMESTAMP, info->queryCount};
    VkResult result = NEXT(CreateQueryPool)(device, &below, allocator, out);
    Pool *pool = malloc(sizeof *pool);
    *pool = (Pool){*out, {0}, chosen->counterIndexCount, info->queryCount,
                   calloc(info->queryCount, sizeof(Query)), pools};
    memcpy(pool->indices, chosen->pCounterIndices, pool->index_count * sizeof(uint32_t));
    pools = pool;
    return result;
}

static void DestroyQueryPool(VkDevice device, VkQueryPool handle,
                             const VkAllocationCallbacks *allocator) {
    LOCKED;
    for (Pool **link = &pools, *pool; (pool = *link); link = &pool->next) {
        if (pool->handle != handle) continue;
        *link = pool->next;
        free(pool->queries);
        free(pool);
        break;
    }
    NEXT(DestroyQueryPool)(device, handle, allocator);
}

static void reset(VkQueryPool handle, uint32_t first, uint32_t count, VkCommandBuffer commands) {
    LOCKED;
    Pool *pool = pool_of(handle);
    for (uint32_t i = first; pool && i < first + count; i++)
        pool->queries[i] = (Query){RESET, commands};
}

static void ResetQueryPoolEXT(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count) {
    reset(pool, first, count, NULL);
    NEXT(ResetQueryPoolEXT)(device, pool, first, count);
}

static void ResetQueryPool(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count) {
    reset(pool, first, count, NULL);
    NEXT(ResetQueryPool)(device, pool, first, count);
}

static void CmdResetQueryPool(VkCommandBuffer commands, VkQueryPool pool, uint32_t first,
                              uint32_t count) {
    reset(pool, first, count, commands);
    NEXT(CmdResetQueryPool)(commands, pool, first, count);
}

static void CmdBeginQuery(VkCommandBuffer commands, VkQueryPool handle, uint32_t index,
                          VkQueryControlFlags flags) {
    LOCKED;
    Pool *pool = pool_of(handle);
    if (!pool) return NEXT(CmdBeginQuery)(commands, handle, index, flags);
    if (!REQUIRE(index < pool->size, "query %u is past its pool", index)) return;
    Query *query = &pool->queries[index];
    REQUIRE(commands_of(commands)->begun_under_lock, "03223: recording began without the lock");
    REQUIRE(query->state == RESET, "00807: query %u was not reset", index);
    REQUIRE(query->commands != commands, "02863: a query is reset where it is begun");
    for (Pool *other = pools; other; other = other->next)
        for (uint32_t i = 0; other != pool && i < other->size; i++)
            REQUIRE(other->queries[i].state < ACTIVE || other->queries[i].passes_run ||
                        other->queries[i].commands != commands,
                    "03226: two pools in one command buffer");
    *query = (Query){ACTIVE, commands, commands_of(commands)->work};
}

static void CmdEndQuery(VkCommandBuffer commands, VkQueryPool handle, uint32_t index) {
    LOCKED;
    Pool *pool = pool_of(handle);
    if (!pool) return NEXT(CmdEndQuery)(commands, handle, index);
    Query *query = &pool->queries[index];
    REQUIRE(query->state == ACTIVE && query->commands == commands, "01923: no active query");
    query->state = ENDED;
    query->work = commands_of(commands)->work - query->work;
}

static void executed(VkCommandBuffer handle, VkCommandBuffer primary, uint32_t pass) {
    for (Pool *pool = pools; pool; pool = pool->next) {
        for (Query *query = pool->queries; query < pool->queries + pool->size; query++) {
            if (query->commands != handle) continue;
            if (query->state == RESET || primary) query->commands = primary;
            if (query->state != ENDED || primary || query->passes_run >> pass & 1) continue;
            REQUIRE(profiling_lock_held, "03220: submitted without the lock");
            query->passes_run |= 1u << pass;
        }
    }
}

static VkPerformanceCounterResultKHR planted(uint32_t index, uint64_t work) {
    /* The bytes that a narrow result leaves alone hold rubbish. */
    VkPerformanceCounterResultKHR result = {.uint64 = 0xdeadbeefdeadbeef};
    switch (counters[index].storage) {
    case VK_PERFORMANCE_COUNTER_STORAGE_UINT32_KHR: result.uint32 = (index + 2) * work; break;
    case VK_PERFORMANCE_COUNTER_STORAGE_INT32_KHR: result.int32 = (index + 2) * work; break;
    case VK_PERFORMANCE_COUNTER_STORAGE_FLOAT32_KHR: result.float32 = 12.5f; break;
    case VK_PERFORMANCE_COUNTER_STORAGE_FLOAT64_KHR: result.float64 = (index + 2) * work; break;
    default: result.uint64 = (index + 2) * work;
    }
    return result;
}

static VkResult GetQueryPoolResults(VkDevice device, VkQueryPool handle, uint32_t first,
                                    uint32_t count, size_t size, void *data, VkDeviceSize stride,
                                    VkQueryResultFlags flags) {
    pthread_mutex_lock(&lock);
    Pool *pool = pool_of(handle);
    pthread_mutex_unlock(&lock);
    if (!pool) return NEXT(GetQueryPoolResults)(device, handle, first, count, size, data, stride, flags);
    LOCKED;
    REQUIRE(!(flags & ~VK_QUERY_RESULT_WAIT_BIT), "03230: flags %u", flags);
    if (!REQUIRE(stride % 8 == 0 && stride >= 8 * pool->index_count && size >= count * stride,
                 "04519: the stride or size is short"))
        return VK_ERROR_UNKNOWN;
    uint32_t all_passes = (1u << passes_for(pool->indices, pool->index_count)) - 1;
    VkResult result = VK_SUCCESS;
    for (uint32_t i = 0; i < count; i++) {
        const Query *query = &pool->queries[first + i];
        VkPerformanceCounterResultKHR *out = (void *)((char *)data + i * stride);
        if (query->passes_run != all_passes) result = VK_NOT_READY;
        for (uint32_t j = 0; query->passes_run == all_passes && j < pool->index_count; j++)
            out[j] = planted(pool->indices[j], query->work);
    }
    return result;
}

static void device_destroyed(void) {
    REQUIRE(!pools, "a pool outlives its device");
    REQUIRE(!profiling_lock_held, "the lock was not released");
}

static PFN_vkVoidFunction function(const char *wanted) {
    HOOK(EnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR);
    HOOK(GetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR);
    HOOK(AcquireProfilingLockKHR);
    HOOK(ReleaseProfilingLockKHR);
    HOOK(CreateQueryPool);
    HOOK(DestroyQueryPool);
    HOOK(CmdResetQueryPool);
    HOOK(CmdBeginQuery);
    HOOK(CmdEndQuery);
    HOOK(GetQueryPoolResults);
    if (strncmp(wanted, "vkResetQueryPool", 16) != 0 || !next_device_function(wanted)) return NULL;
    HOOK(ResetQueryPool);
    HOOK(ResetQueryPoolEXT);
    return NULL;
}

const Extension performance_query = {
    VK_KHR_PERFORMANCE_QUERY_EXTENSION_NAME,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PERFORMANCE_QUERY_FEATURES_KHR,
    describe, enable, function, executed, device_destroyed,
};
