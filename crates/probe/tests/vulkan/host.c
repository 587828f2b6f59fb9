// Programs that do to their process what a library within it may not expect.

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

static VkInstance instance;
static VkDevice device;

static void up(void) {
    VkPhysicalDevice physical;
    if (vkCreateInstance(&(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO}, NULL, &instance)) exit(9);
    vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical);
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue};
    if (vkCreateDevice(physical, &info, NULL, &device)) exit(9);
}

static void down(void) {
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}

// Each wait is a record.
static void wait_often(int times) {
    while (times--) vkDeviceWaitIdle(device);
}

static void limit_files(rlim_t bytes) { setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY}); }

static volatile int is_done;

// Closes all descriptors and takes their numbers again, until told. Returns how often a file changed.
static void *reuse_descriptors(void *folder) {
    size_t changed = 0;
    while (!is_done) {
        closefrom(3);
        int files[4];
        for (int i = 0; i < 4; i++) files[i] = open(folder, O_TMPFILE | O_RDWR, 0600);
        usleep(20);
        for (int i = 0; i < 4; i++) changed += lseek(files[i], 0, SEEK_END) != 0;
    }
    return (void *)changed;
}

static void say_goodbye(void) { printf("exit handler\n"); }

static void *outlive_main(void *unused) {
    usleep(100000);
    printf("last thread\n");
    return unused;
}

int main(int argc, char **argv) {
    const char *scene = argv[1];
    pthread_t thread;
    if (!strcmp(scene, "no files")) limit_files(0);
    if (!strcmp(scene, "small files")) limit_files(4096);
    up();
    if (!strcmp(scene, "closefrom")) {
        void *changed;
        // Small segments, so that many are made meanwhile.
        limit_files(1024);
        pthread_create(&thread, NULL, reuse_descriptors, getenv("GPUTALLY_SPOOL"));
        wait_often(5000);
        is_done = 1;
        pthread_join(thread, &changed);
        printf("changed %zu\n", (size_t)changed);
    } else if (!strcmp(scene, "pthread_exit")) {
        down();
        atexit(say_goodbye);
        pthread_create(&thread, NULL, outlive_main, NULL);
        // A hang must not outlast the test.
        alarm(60);
        pthread_exit(NULL);
    } else if (!strcmp(scene, "fork")) {
        wait_often(1);
        down();
        if (!fork()) up(), wait_often(2), _exit(0);
        wait(NULL);
    } else if (!strcmp(scene, "unread")) {
        limit_files(512);
        wait_often(40000);
    } else {
        if (!strcmp(scene, "room runs out")) limit_files(0);
        wait_often(5000);
    }
}
