/* What the parts of the test layer share. It serves one instance and one device at a time. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_layer.h>
#include <vulkan/vulkan.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define HOOK(name) \
    if (strcmp(wanted, "vk" #name) == 0) return (PFN_vkVoidFunction)name
#define NEXT(name) ((PFN_vk##name)next_device_function("vk" #name))
#define NEXT_INSTANCE(name) ((PFN_vk##name)next_instance_function("vk" #name))

/* Holds the layer's one lock until the end of the block. */
#define LOCKED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)
/* Logs a broken rule of the specification. */
#define REQUIRE(condition, ...) ((condition) ? true : (note("error: " __VA_ARGS__), false))

/* Structure types of VK_AMD_gpa_interface, extension 134. */
#define GPA_FEATURES ((VkStructureType)1000133000)
#define GPA_PROPERTIES ((VkStructureType)1000133001)
#define GPA_SAMPLE_BEGIN_INFO ((VkStructureType)1000133002)
#define GPA_SESSION_CREATE_INFO ((VkStructureType)1000133003)
#define GPA_CLOCK_MODE_INFO ((VkStructureType)1000133004)
#define GPA_PROPERTIES_2 ((VkStructureType)1000133005)

extern pthread_mutex_t lock;
static inline void unlock(int *locked) {
    (void)locked;
    pthread_mutex_unlock(&lock);
}

/* What has been recorded in a command buffer since it was begun. */
typedef struct Commands {
    VkCommandBuffer handle;
    /* Vertices drawn plus workgroups dispatched. Planted values are multiples of it. */
    uint64_t work;
    bool begun_under_lock;
    struct Commands *next;
} Commands;

Commands *commands_of(VkCommandBuffer handle);
PFN_vkVoidFunction next_device_function(const char *name);
PFN_vkVoidFunction next_instance_function(const char *name);
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
unsigned long setting(const char *name, unsigned long otherwise);
void *find_in_chain(const void *chain, VkStructureType type);

/* One extension that the layer can play. */
typedef struct {
    const char *name;
    VkStructureType features_type;
    void (*describe)(VkBaseOutStructure *features_or_properties);
    void (*enable)(const void *features);
    PFN_vkVoidFunction (*function)(const char *wanted);
    /* `handle` was put into `primary`, or submitted for `pass` if that is null. */
    void (*executed)(VkCommandBuffer handle, VkCommandBuffer primary, uint32_t pass);
    void (*device_destroyed)(void);
} Extension;

extern const Extension gpa_interface, performance_query;
extern bool profiling_lock_held;
