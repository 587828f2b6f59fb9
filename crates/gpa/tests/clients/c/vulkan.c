/* Vulkan. A unit of work is one workgroup of 8 threads. */
#include "client.h"
#include "threads.h"

#define VK(call) CHECK(call == VK_SUCCESS)

static GpaVkContextOpenInfo handles;
static VkQueue queue;
static VkCommandPool pool;
static VkPipeline pipeline;

static void create_device(void) {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application};
    uint32_t count = 1;
    VK(vkCreateInstance(&instance, NULL, &handles.instance));
    CHECK(vkEnumeratePhysicalDevices(handles.instance, &count, &handles.physical_device) >= 0);

    /* The test layer's AMD device has this extension, and these are its features. */
    const char* extension = "VK_AMD_gpa_interface";
    struct { VkBaseOutStructure base; VkBool32 on[4]; } gpa_features = {{1000133000}, {1, 1, 1, 1}};
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(handles.physical_device, &properties);
    const int amd = properties.vendorID == 0x1002;

    const float priority = 1;
    VkPhysicalDeviceFeatures features = {.pipelineStatisticsQuery = 1, .occlusionQueryPrecise = 1};
    VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                      .pQueuePriorities = &priority};
    VkDeviceCreateInfo device = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queues, .pEnabledFeatures = &features,
                                 .pNext = amd ? &gpa_features : NULL, .enabledExtensionCount = amd,
                                 .ppEnabledExtensionNames = &extension};
    VK(vkCreateDevice(handles.physical_device, &device, NULL, &handles.device));
    vkGetDeviceQueue(handles.device, 0, 0, &queue);
}

static void* open_vulkan(void) {
    create_device();
    VkCommandPoolCreateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VK(vkCreateCommandPool(handles.device, &commands, NULL, &pool));

    VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = sizeof threads, .pCode = threads};
    VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO};
    VkComputePipelineCreateInfo compute = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main"}};
    VK(vkCreateShaderModule(handles.device, &code, NULL, &compute.stage.module));
    VK(vkCreatePipelineLayout(handles.device, &layout, NULL, &compute.layout));
    VK(vkCreateComputePipelines(handles.device, VK_NULL_HANDLE, 1, &compute, NULL, &pipeline));
    return memcpy(malloc(sizeof handles), &handles, sizeof handles);
}

static void* begin(GpaCommandListType type) {
    VkCommandBuffer commands;
    VkCommandBufferAllocateInfo allocate = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = pool, .commandBufferCount = 1,
                                            .level = type == kGpaCommandListSecondary};
    VkCommandBufferInheritanceInfo nothing = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .pInheritanceInfo = &nothing};
    VK(vkAllocateCommandBuffers(handles.device, &allocate, &commands));
    VK(vkBeginCommandBuffer(commands, &info));
    return commands;
}

static void work(void* commands, unsigned units) {
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdDispatch(commands, units, 1, 1);
}

static void submit(void* commands) {
    VkCommandBuffer buffer = commands;
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                         .pCommandBuffers = &buffer};
    VK(vkEndCommandBuffer(buffer));
    VK(vkQueueSubmit(queue, 1, &info, VK_NULL_HANDLE));
    VK(vkQueueWaitIdle(queue));
}

static void execute(void* primary, void* secondary) {
    VkCommandBuffer buffer = secondary;
    VK(vkEndCommandBuffer(buffer));
    vkCmdExecuteCommands(primary, 1, &buffer);
}

const Workload vulkan_workload = {open_vulkan, begin, work, submit, "CSINVOCATIONS",
                                  "compute_invocations", 8, kGpaCommandListPrimary, execute};
