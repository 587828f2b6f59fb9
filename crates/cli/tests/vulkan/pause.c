/* Preloaded into vkcube, which resets one fence in each frame: sleeps in frame 25. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

VkResult vkResetFences(VkDevice device, uint32_t count, const VkFence *fences) {
    static int frame;
    if (frame++ == 25) sleep(2);
    return ((PFN_vkResetFences)dlsym(RTLD_NEXT, "vkResetFences"))(device, count, fences);
}
