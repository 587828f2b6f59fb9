/* A driver that is lavapipe, and says that it is a discrete GPU. */
#include <dlfcn.h>
#include <string.h>
#include <vulkan/vulkan.h>

static PFN_vkGetPhysicalDeviceProperties real_properties;
static PFN_vkGetPhysicalDeviceProperties2 real_properties2;

static void *real(const char *name) { return dlsym(dlopen("libvulkan_lvp.so", RTLD_LAZY), name); }

static void properties(VkPhysicalDevice gpu, VkPhysicalDeviceProperties *out) {
    real_properties(gpu, out);
    out->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static void properties2(VkPhysicalDevice gpu, VkPhysicalDeviceProperties2 *out) {
    real_properties2(gpu, out);
    out->properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    return ((VkResult(*)(uint32_t *))real(__func__))(version);
}

void *vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
    void *found = ((void *(*)(VkInstance, const char *))real(__func__))(instance, name);
    if (found && !strcmp(name, "vkGetPhysicalDeviceProperties")) return real_properties = found, properties;
    if (found && !strcmp(name, "vkGetPhysicalDeviceProperties2")) return real_properties2 = found, properties2;
    return found;
}
