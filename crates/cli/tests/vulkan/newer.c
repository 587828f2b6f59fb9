/* Commands by device address, generated commands and ray tracing, once each. */
#include <assert.h>
#include <vulkan/vulkan.h>

#include "idle.h"
#include "rays.h"

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define CHECK(call) assert((call) == VK_SUCCESS)
#define FIND(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
#define FIND_NEWER(name) ((void (*)())vkGetDeviceProcAddr(device, name))

/* VK_KHR_device_address_commands, which is newer than the headers. */
enum { REGION = 1000318000, COPY = 1000318001, FEATURES = 1000318006, DISPATCH = 1000318011 };
typedef struct { uint64_t address, size; } Range;
typedef struct { int type; void *next; VkBool32 enabled; } Features;
typedef struct { int type; void *next; Range from; VkFlags from_flags; Range to; VkFlags flags; } Region;
typedef struct { int type; void *next; uint32_t count; Region *regions; } Copy;
typedef struct { int type; void *next; Range groups; VkFlags flags; } Dispatch;

enum { BYTES = 1 << 20 };
static VkDevice device;

static void open_device(void) {
    VkApplicationInfo program = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_4};
    VkInstanceCreateInfo wanted = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &program};
    VkInstance instance;
    VkPhysicalDevice gpu;
    CHECK(vkCreateInstance(&wanted, NULL, &instance));
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &gpu));
    const char *extensions[] = {"VK_KHR_device_address_commands", "VK_EXT_device_generated_commands",
                                "VK_KHR_ray_tracing_pipeline", "VK_KHR_acceleration_structure",
                                "VK_KHR_deferred_host_operations"};
    VkPhysicalDeviceDeviceGeneratedCommandsFeaturesEXT generated = {
        TYPE(PHYSICAL_DEVICE_DEVICE_GENERATED_COMMANDS_FEATURES_EXT), &(Features){FEATURES, NULL, 1}, 1};
    VkPhysicalDeviceRayTracingPipelineFeaturesKHR tracing = {
        TYPE(PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_FEATURES_KHR), &generated, 1};
    VkPhysicalDeviceVulkan12Features core = {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), &tracing,
                                             .bufferDeviceAddress = 1};
    VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), &core, 0, 1, &queue,
                               .enabledExtensionCount = 5, .ppEnabledExtensionNames = extensions};
    CHECK(vkCreateDevice(gpu, &info, NULL, &device));
}

/* The address of a new buffer, which is mapped at `words`. */
static uint64_t allocate(uint32_t **words) {
    VkBufferCreateInfo info = {
        TYPE(BUFFER_CREATE_INFO), .size = BYTES,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                 VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                 VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR};
    VkMemoryAllocateFlagsInfo addressed = {TYPE(MEMORY_ALLOCATE_FLAGS_INFO),
                                           .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo room = {TYPE(MEMORY_ALLOCATE_INFO), &addressed, 2 * BYTES};
    VkBufferDeviceAddressInfo made = {TYPE(BUFFER_DEVICE_ADDRESS_INFO)};
    VkDeviceMemory memory;
    CHECK(vkCreateBuffer(device, &info, NULL, &made.buffer));
    CHECK(vkAllocateMemory(device, &room, NULL, &memory));
    CHECK(vkBindBufferMemory(device, made.buffer, memory, 0));
    CHECK(vkMapMemory(device, memory, 0, BYTES, 0, (void **)words));
    return vkGetBufferDeviceAddress(device, &made);
}

static VkPipelineShaderStageCreateInfo stage(VkFlags sort, const uint32_t *code, size_t bytes) {
    VkPipelineShaderStageCreateInfo made = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = sort,
                                            .pName = "main"};
    VkShaderModuleCreateInfo info = {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = bytes, .pCode = code};
    CHECK(vkCreateShaderModule(device, &info, NULL, &made.module));
    return made;
}

static void copy(VkCommandBuffer commands) {
    uint32_t *words;
    uint64_t from = allocate(&words), to = allocate(&words);
    FIND_NEWER("vkCmdFillMemoryKHR")(commands, &(Range){to + BYTES / 2, 4000}, 0, 1);
    Region region = {REGION, .from = {from, 12345}, .to = {to, 12345}};
    FIND_NEWER("vkCmdCopyMemoryKHR")(commands, &(Copy){COPY, NULL, 1, &region});
}

/* Three workgroups, and then three and two by generated commands. */
static void dispatch(VkCommandBuffer commands, VkPipelineLayout layout) {
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), .layout = layout,
                                        .stage = stage(VK_SHADER_STAGE_COMPUTE_BIT, idle, sizeof idle)};
    VkGeneratedCommandsPipelineInfoEXT bound = {TYPE(GENERATED_COMMANDS_PIPELINE_INFO_EXT)};
    CHECK(vkCreateComputePipelines(device, NULL, 1, &info, NULL, &bound.pipeline));
    uint32_t *words;
    uint64_t scratch = allocate(&words), groups = allocate(&words);
    for (int i = 0; i < 6; i++) words[i] = i == 0 ? 3 : i == 3 ? 2 : 1;
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, bound.pipeline);
    FIND_NEWER("vkCmdDispatchIndirect2KHR")(commands, &(Dispatch){DISPATCH, .groups = {groups, 12}});

    VkIndirectCommandsLayoutTokenEXT token = {TYPE(INDIRECT_COMMANDS_LAYOUT_TOKEN_EXT),
                                              .type = VK_INDIRECT_COMMANDS_TOKEN_TYPE_DISPATCH_EXT};
    VkIndirectCommandsLayoutCreateInfoEXT tokens = {
        TYPE(INDIRECT_COMMANDS_LAYOUT_CREATE_INFO_EXT), .shaderStages = VK_SHADER_STAGE_COMPUTE_BIT,
        .indirectStride = 12, .tokenCount = 1, .pTokens = &token};
    VkGeneratedCommandsInfoEXT generated = {
        TYPE(GENERATED_COMMANDS_INFO_EXT), &bound, VK_SHADER_STAGE_COMPUTE_BIT,
        .indirectAddress = groups, 24, scratch, BYTES, .maxSequenceCount = 2};
    CHECK(FIND(vkCreateIndirectCommandsLayoutEXT)(device, &tokens, NULL,
                                                  &generated.indirectCommandsLayout));
    FIND(vkCmdExecuteGeneratedCommandsEXT)(commands, VK_FALSE, &generated);
}

static void trace(VkCommandBuffer commands, VkPipelineLayout layout) {
    VkPipelineShaderStageCreateInfo first = stage(VK_SHADER_STAGE_RAYGEN_BIT_KHR, rays, sizeof rays);
    VkRayTracingShaderGroupCreateInfoKHR group = {
        TYPE(RAY_TRACING_SHADER_GROUP_CREATE_INFO_KHR), .closestHitShader = VK_SHADER_UNUSED_KHR,
        VK_SHADER_UNUSED_KHR, VK_SHADER_UNUSED_KHR};
    VkRayTracingPipelineCreateInfoKHR info = {TYPE(RAY_TRACING_PIPELINE_CREATE_INFO_KHR),
                                              .stageCount = 1, &first, 1, &group, .layout = layout};
    VkPipeline pipeline;
    CHECK(FIND(vkCreateRayTracingPipelinesKHR)(device, NULL, NULL, 1, &info, NULL, &pipeline));
    uint32_t *handle;
    VkStridedDeviceAddressRegionKHR table = {allocate(&handle), 32, 32}, none = {0};
    CHECK(FIND(vkGetRayTracingShaderGroupHandlesKHR)(device, pipeline, 0, 1, 32, handle));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR, pipeline);
    FIND(vkCmdTraceRaysKHR)(commands, &table, &none, &none, &none, 8, 8, 1);
}

int main(void) {
    open_device();
    VkPipelineLayout layout;
    VkPipelineLayoutCreateInfo empty = {TYPE(PIPELINE_LAYOUT_CREATE_INFO)};
    CHECK(vkCreatePipelineLayout(device, &empty, NULL, &layout));
    VkCommandBufferAllocateInfo one = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandBufferCount = 1};
    VkCommandPoolCreateInfo pool = {TYPE(COMMAND_POOL_CREATE_INFO)};
    CHECK(vkCreateCommandPool(device, &pool, NULL, &one.commandPool));
    VkCommandBuffer commands;
    CHECK(vkAllocateCommandBuffers(device, &one, &commands));
    VkCommandBufferBeginInfo begin = {TYPE(COMMAND_BUFFER_BEGIN_INFO)};
    CHECK(vkBeginCommandBuffer(commands, &begin));
    copy(commands);
    dispatch(commands, layout);
    trace(commands, layout);
    CHECK(vkEndCommandBuffer(commands));
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkSubmitInfo batch = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands};
    CHECK(vkQueueSubmit(queue, 1, &batch, NULL));
    CHECK(vkQueueWaitIdle(queue));
}
