/* Draws frames with no window, two in flight, and prints their median time.
 *
 *     frames FRAMES DRAWS SIDE ROUNDS [HITCH]
 *
 * A frame clears a target of SIDE x SIDE pixels and 4 samples, covers it with DRAWS tiles whose
 * shader loops ROUNDS times, resolves it, and copies it to a buffer. Frame HITCH draws each tile
 * 200 times. With the variable PRERECORDED, the first two frames are submitted again and again.
 * It reads tile.vert.spv and shade.frag.spv from the working folder. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <vulkan/vulkan.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define CHECK(call) ((call) == VK_SUCCESS ? (void)0 : fail(#call))

enum { IN_FLIGHT = 2, HITCH_INSTANCES = 200 };
static const VkFormat FORMAT = VK_FORMAT_R8G8B8A8_UNORM;
static const VkImageSubresourceRange COLOUR = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

static VkPhysicalDevice gpu;
static VkDevice device;
static VkPipelineLayout layout;
static PFN_vkCmdBeginDebugUtilsLabelEXT begin_label;
static PFN_vkCmdEndDebugUtilsLabelEXT end_label;
static uint32_t side;

typedef struct {
    VkImage image;
    VkImageView view;
} Image;

static void fail(const char *what) {
    fprintf(stderr, "frames: %s failed\n", what);
    exit(1);
}

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static void open_device(void) {
    const char *debug = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    VkApplicationInfo program = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo wanted = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &program,
                                   .enabledExtensionCount = 1, .ppEnabledExtensionNames = &debug};
    VkInstance instance;
    CHECK(vkCreateInstance(&wanted, NULL, &instance));
    if (vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &gpu) < 0 || !gpu) fail("finding a GPU");
    VkPhysicalDeviceVulkan13Features features = {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES),
                                                 .dynamicRendering = VK_TRUE};
    VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), &features, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue};
    CHECK(vkCreateDevice(gpu, &info, NULL, &device));
    begin_label = (void *)vkGetInstanceProcAddr(instance, "vkCmdBeginDebugUtilsLabelEXT");
    end_label = (void *)vkGetInstanceProcAddr(instance, "vkCmdEndDebugUtilsLabelEXT");
}

static VkDeviceMemory allocate(VkMemoryRequirements needs) {
    VkPhysicalDeviceMemoryProperties kinds;
    vkGetPhysicalDeviceMemoryProperties(gpu, &kinds);
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), .allocationSize = needs.size};
    while (!(needs.memoryTypeBits >> info.memoryTypeIndex & 1) ||
           !(kinds.memoryTypes[info.memoryTypeIndex].propertyFlags &
             VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
        info.memoryTypeIndex++;
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(device, &info, NULL, &memory));
    return memory;
}

static Image make_image(VkSampleCountFlagBits samples) {
    Image made;
    VkImageCreateInfo info = {
        TYPE(IMAGE_CREATE_INFO), .imageType = VK_IMAGE_TYPE_2D, .format = FORMAT,
        .extent = {side, side, 1}, .mipLevels = 1, .arrayLayers = 1, .samples = samples,
        .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT};
    CHECK(vkCreateImage(device, &info, NULL, &made.image));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, made.image, &needs);
    CHECK(vkBindImageMemory(device, made.image, allocate(needs), 0));
    VkImageViewCreateInfo view = {TYPE(IMAGE_VIEW_CREATE_INFO), .image = made.image,
                                  .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = FORMAT,
                                  .subresourceRange = COLOUR};
    CHECK(vkCreateImageView(device, &view, NULL, &made.view));
    return made;
}

static VkBuffer make_buffer(void) {
    VkBuffer buffer;
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = 4ull * side * side,
                               .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    CHECK(vkCreateBuffer(device, &info, NULL, &buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    CHECK(vkBindBufferMemory(device, buffer, allocate(needs), 0));
    return buffer;
}

static VkPipelineShaderStageCreateInfo load_stage(VkShaderStageFlagBits stage, const char *path) {
    static uint32_t words[1 << 14];
    FILE *file = fopen(path, "rb");
    if (!file) fail(path);
    VkShaderModuleCreateInfo info = {TYPE(SHADER_MODULE_CREATE_INFO), .pCode = words,
                                     .codeSize = fread(words, 1, sizeof words, file)};
    fclose(file);
    VkPipelineShaderStageCreateInfo made = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = stage,
                                            .pName = "main"};
    CHECK(vkCreateShaderModule(device, &info, NULL, &made.module));
    return made;
}

static VkPipeline make_pipeline(int32_t rounds) {
    VkPipelineShaderStageCreateInfo stages[] = {
        load_stage(VK_SHADER_STAGE_VERTEX_BIT, "tile.vert.spv"),
        load_stage(VK_SHADER_STAGE_FRAGMENT_BIT, "shade.frag.spv")};
    stages[1].pSpecializationInfo =
        &(VkSpecializationInfo){1, &(VkSpecializationMapEntry){.size = 4}, 4, &rounds};
    VkPipelineRenderingCreateInfo target = {TYPE(PIPELINE_RENDERING_CREATE_INFO),
                                            .colorAttachmentCount = 1,
                                            .pColorAttachmentFormats = &FORMAT};
    VkGraphicsPipelineCreateInfo info = {
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO), &target, .stageCount = 2, .pStages = stages,
        .pVertexInputState =
            &(VkPipelineVertexInputStateCreateInfo){TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)},
        .pInputAssemblyState = &(VkPipelineInputAssemblyStateCreateInfo){
            TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
            .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState = &(VkPipelineViewportStateCreateInfo){
            TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO),
            .viewportCount = 1, .pViewports = &(VkViewport){0, 0, side, side, 0, 1},
            .scissorCount = 1, .pScissors = &(VkRect2D){.extent = {side, side}}},
        .pRasterizationState = &(VkPipelineRasterizationStateCreateInfo){
            TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO), .lineWidth = 1},
        .pMultisampleState = &(VkPipelineMultisampleStateCreateInfo){
            TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
            .rasterizationSamples = VK_SAMPLE_COUNT_4_BIT},
        .pDepthStencilState = &(VkPipelineDepthStencilStateCreateInfo){
            TYPE(PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO)},
        .pColorBlendState = &(VkPipelineColorBlendStateCreateInfo){
            TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO), .attachmentCount = 1,
            .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 15}},
        .layout = layout};
    VkPipeline pipeline;
    CHECK(vkCreateGraphicsPipelines(device, NULL, 1, &info, NULL, &pipeline));
    return pipeline;
}

/* Waits for all earlier work, and leaves the image in the general layout. */
static void barrier(VkCommandBuffer commands, Image image, VkImageLayout old) {
    VkAccessFlags any = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    VkMemoryBarrier memory = {TYPE(MEMORY_BARRIER), .srcAccessMask = any, .dstAccessMask = any};
    VkImageMemoryBarrier change = {
        TYPE(IMAGE_MEMORY_BARRIER), .srcAccessMask = any, .dstAccessMask = any, .oldLayout = old,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image.image, .subresourceRange = COLOUR};
    VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(commands, all, all, 0, 1, &memory, 0, NULL, 1, &change);
}

static void begin_pass(VkCommandBuffer commands, Image target, Image resolved) {
    barrier(commands, target, VK_IMAGE_LAYOUT_UNDEFINED);
    barrier(commands, resolved, VK_IMAGE_LAYOUT_UNDEFINED);
    VkRenderingAttachmentInfo colour = {
        TYPE(RENDERING_ATTACHMENT_INFO), .imageView = target.view,
        .imageLayout = VK_IMAGE_LAYOUT_GENERAL, .resolveMode = VK_RESOLVE_MODE_AVERAGE_BIT,
        .resolveImageView = resolved.view, .resolveImageLayout = VK_IMAGE_LAYOUT_GENERAL,
        .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    VkRenderingInfo pass = {TYPE(RENDERING_INFO), .renderArea.extent = {side, side}, .layerCount = 1,
                            .colorAttachmentCount = 1, .pColorAttachments = &colour};
    vkCmdBeginRendering(commands, &pass);
}

/* The first half of the tiles take one pipeline, and the rest the other. */
static void draw_tiles(VkCommandBuffer commands, const VkPipeline pipelines[2], uint32_t draws,
                       uint32_t instances) {
    uint32_t across = 1;
    while ((across + 1) * (across + 1) <= draws) across++;
    for (uint32_t number = 0; number < draws; number++) {
        if (number == 0 || number == draws / 2)
            vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipelines[number > 0]);
        vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_VERTEX_BIT, 0, 8,
                           (uint32_t[]){number, across});
        vkCmdDraw(commands, 6, instances, 0, 0);
    }
}

static void copy_out(VkCommandBuffer commands, Image resolved, VkBuffer picture) {
    barrier(commands, resolved, VK_IMAGE_LAYOUT_GENERAL);
    VkBufferImageCopy whole = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                               .imageExtent = {side, side, 1}};
    vkCmdCopyImageToBuffer(commands, resolved.image, VK_IMAGE_LAYOUT_GENERAL, picture, 1, &whole);
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **arguments) {
    if (count < 5 || atoi(arguments[1]) < 1) fail("reading FRAMES DRAWS SIDE ROUNDS [HITCH]");
    int frames = atoi(arguments[1]), draws = atoi(arguments[2]), rounds = atoi(arguments[4]);
    int hitch = count > 5 ? atoi(arguments[5]) : -1, is_prerecorded = getenv("PRERECORDED") != NULL;
    side = atoi(arguments[3]);
    open_device();
    VkPipelineLayoutCreateInfo pushes = {
        TYPE(PIPELINE_LAYOUT_CREATE_INFO), .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_VERTEX_BIT, 0, 8}};
    CHECK(vkCreatePipelineLayout(device, &pushes, NULL, &layout));
    VkPipeline pipelines[] = {make_pipeline(rounds), make_pipeline(2 * rounds)};
    Image target = make_image(VK_SAMPLE_COUNT_4_BIT), resolved = make_image(VK_SAMPLE_COUNT_1_BIT);
    VkBuffer picture = make_buffer();

    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer buffers[IN_FLIGHT];
    VkFence fences[IN_FLIGHT];
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkCommandPoolCreateInfo resettable = {TYPE(COMMAND_POOL_CREATE_INFO),
                                          .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    CHECK(vkCreateCommandPool(device, &resettable, NULL, &pool));
    VkCommandBufferAllocateInfo some = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = pool,
                                        .commandBufferCount = IN_FLIGHT};
    CHECK(vkAllocateCommandBuffers(device, &some, buffers));
    VkFenceCreateInfo signalled = {TYPE(FENCE_CREATE_INFO), .flags = VK_FENCE_CREATE_SIGNALED_BIT};
    for (int i = 0; i < IN_FLIGHT; i++) CHECK(vkCreateFence(device, &signalled, NULL, &fences[i]));

    double *times_ms = calloc(frames, sizeof *times_ms), start_ms = now_ms(), last_ms = start_ms;
    for (int frame = 0; frame < frames; frame++) {
        VkCommandBuffer commands = buffers[frame % IN_FLIGHT];
        VkFence fence = fences[frame % IN_FLIGHT];
        CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
        CHECK(vkResetFences(device, 1, &fence));
        if (frame < IN_FLIGHT || !is_prerecorded) {
            VkCommandBufferBeginInfo use = {
                TYPE(COMMAND_BUFFER_BEGIN_INFO),
                .flags = is_prerecorded ? 0 : VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
            CHECK(vkBeginCommandBuffer(commands, &use));
            char name[32];
            snprintf(name, sizeof name, "frame %d", frame);
            begin_label(commands, &(VkDebugUtilsLabelEXT){TYPE(DEBUG_UTILS_LABEL_EXT), NULL, name});
            begin_pass(commands, target, resolved);
            draw_tiles(commands, pipelines, draws, frame == hitch ? HITCH_INSTANCES : 1);
            vkCmdEndRendering(commands);
            copy_out(commands, resolved, picture);
            end_label(commands);
            CHECK(vkEndCommandBuffer(commands));
        }
        VkSubmitInfo batch = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands};
        CHECK(vkQueueSubmit(queue, 1, &batch, fence));
        times_ms[frame] = now_ms() - last_ms;
        last_ms += times_ms[frame];
    }
    CHECK(vkDeviceWaitIdle(device));
    double all_ms = now_ms() - start_ms;
    qsort(times_ms, frames, sizeof *times_ms, by_size);
    printf("%.3f ms median frame, %.1f ms in all\n", times_ms[frames / 2], all_ms);
}
