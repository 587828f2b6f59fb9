/* A vulkan-1.dll for tests. Wine's own loads no layers, so this puts the one layer that the
 * environment names above Wine's driver. It serves one instance and one device. */
#include <stdio.h>
#include <string.h>
#include <windows.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

static PFN_vkGetInstanceProcAddr driver;
static VkNegotiateLayerInterface layer = {LAYER_NEGOTIATE_INTERFACE_STRUCT, NULL, 2};
static VkInstance instance;

static void load(void) {
    WCHAR path[MAX_PATH];
    const char* names = getenv("VK_INSTANCE_LAYERS");
    driver = (void*)GetProcAddress(LoadLibraryA("winevulkan.dll"), "vkGetInstanceProcAddr");
    if (!names || strcmp(names, "VK_LAYER_GPUTALLY_probe")) return;
    wcscat(wcscpy(path, _wgetenv(L"VK_ADD_LAYER_PATH")), L"\\gputally_probe.dll");
    PFN_vkNegotiateLoaderLayerInterfaceVersion negotiate =
        (void*)GetProcAddress(LoadLibraryW(path), "gputally_vulkan_negotiate");
    negotiate(&layer);
}

static VkResult create_instance(const VkInstanceCreateInfo* info, const void* memory, VkInstance* out) {
    VkLayerInstanceLink link = {NULL, driver};
    VkLayerInstanceCreateInfo chain = {VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, info->pNext,
                                       VK_LAYER_LINK_INFO, {&link}};
    VkInstanceCreateInfo linked = *info;
    linked.pNext = &chain;
    PFN_vkCreateInstance create = (void*)layer.pfnGetInstanceProcAddr(NULL, "vkCreateInstance");
    VkResult result = create(&linked, memory, out);
    instance = *out;
    return result;
}

/* Wine gives every object the same first word, so there is nothing to set. */
static VkResult set_data(VkDevice device, void* object) { return VK_SUCCESS; }

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                              const void* memory, VkDevice* out) {
    VkLayerDeviceLink link = {NULL, driver, (void*)driver(instance, "vkGetDeviceProcAddr")};
    VkLayerDeviceCreateInfo data = {VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO, info->pNext,
                                    VK_LOADER_DATA_CALLBACK, {.pfnSetDeviceLoaderData = set_data}};
    VkLayerDeviceCreateInfo chain = {data.sType, &data, VK_LAYER_LINK_INFO, {&link}};
    VkDeviceCreateInfo linked = *info;
    linked.pNext = &chain;
    PFN_vkCreateDevice create = (void*)layer.pfnGetInstanceProcAddr(instance, "vkCreateDevice");
    return create(physical, &linked, memory, out);
}

__declspec(dllexport) void* vkGetInstanceProcAddr(VkInstance of, const char* name) {
    if (!driver) load();
    if (!layer.pfnGetInstanceProcAddr) return driver(of, name);
    if (!strcmp(name, "vkCreateInstance")) return create_instance;
    if (!strcmp(name, "vkCreateDevice")) return create_device;
    if (!strcmp(name, "vkGetDeviceProcAddr")) return layer.pfnGetDeviceProcAddr;
    return of ? layer.pfnGetInstanceProcAddr(of, name) : driver(of, name);
}

/* What the C programs link with. None takes more than six arguments, or a float. */
#define EXPORT(name) \
    __declspec(dllexport) void* name(void* a, void* b, void* c, void* d, void* e, void* f) { \
        return ((void* (*)())vkGetInstanceProcAddr(instance, #name))(a, b, c, d, e, f); \
    }
EXPORT(vkAllocateCommandBuffers)
EXPORT(vkBeginCommandBuffer)
EXPORT(vkCmdBindPipeline)
EXPORT(vkCmdDispatch)
EXPORT(vkCmdExecuteCommands)
EXPORT(vkCreateCommandPool)
EXPORT(vkCreateComputePipelines)
EXPORT(vkCreateDevice)
EXPORT(vkCreateInstance)
EXPORT(vkCreatePipelineLayout)
EXPORT(vkCreateShaderModule)
EXPORT(vkEndCommandBuffer)
EXPORT(vkEnumeratePhysicalDevices)
EXPORT(vkGetDeviceProcAddr)
EXPORT(vkGetDeviceQueue)
EXPORT(vkGetPhysicalDeviceProperties)
EXPORT(vkQueueSubmit)
EXPORT(vkQueueWaitIdle)
