// A CUDA driver with two GPUs, a CUPTI that only traces, a program without CUPTI and one with,
// by -DDRIVER, -DCUPTI, -DBARE or none. The records have the layouts of NVIDIA's own headers.

#include <cuda.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#if defined(DRIVER)

static int started;

CUresult cuInit(unsigned flags) {
  const char* injection = getenv("CUDA_INJECTION64_PATH");
  if (injection && !started) {
    ((int (*)(void))dlsym(dlopen(injection, RTLD_NOW), "InitializeInjection"))();
  }
  started = 1;
  return 0;
}

CUresult cuDriverGetVersion(int* version) { return *version = 13000, 0; }
CUresult cuDeviceGetCount(int* count) { return *count = 2, started ? 0 : 3; }
CUresult cuDeviceGetName(char* name, int size, CUdevice gpu) { return sprintf(name, "GPU %d", gpu), 0; }
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice gpu) { return sprintf(uuid->bytes, "simulated %d", gpu), 0; }
CUresult cuDevicePrimaryCtxGetState(CUdevice gpu, unsigned* flags, int* active) { return *active = gpu == 0, 0; }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice gpu) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9
         : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT     ? 132
         : attribute == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE        ? 1000000
         : attribute == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH  ? 4096 : 0;
  return 0;
}

#elif defined(CUPTI)

// Each record takes one slot, whatever its kind.
#define SLOT sizeof(CUpti_ActivityKernel10)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static int subscribed, tracing;

static int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

void deliver(const void* record, size_t size) {
  uint8_t* buffer;
  size_t room, most;
  pthread_mutex_lock(&lock);
  request(&buffer, &room, &most);
  memcpy(buffer, record, size);
  complete(NULL, 0, buffer, room, SLOT);
  pthread_mutex_unlock(&lock);
}

void trace(const void* record, size_t size) {
  if (tracing) deliver(record, size);
}

CUptiResult cuptiGetVersion(uint32_t* version) { return *version = setting("CUPTI_VERSION", 130001), 0; }
CUptiResult cuptiProfilerInitialize(void* params) { return setting("COUNTERS_ERROR", 0); }
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
  return subscribed ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : (subscribed = 1, 0);
}
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) { return subscribed = 0; }
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t* size, void* value) { return 0; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return tracing = 1, 0; }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return tracing &= kind == CUPTI_ACTIVITY_KIND_DEVICE, 0; }
CUptiResult cuptiActivityFlushAll(uint32_t flags) { return 0; }
CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) { return deliver(&kind, sizeof kind), 0; }

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc a, CUpti_BuffersCallbackCompleteFunc b) {
  pthread_mutex_lock(&lock);
  request = a, complete = b;
  return pthread_mutex_unlock(&lock);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid, CUpti_Activity** record) {
  uint8_t* next = *record ? (uint8_t*)*record + SLOT : buffer;
  *record = (CUpti_Activity*)next;
  return next < buffer + valid ? 0 : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

#elif defined(BARE)

int main(void) { return cuInit(0), puts("done"), 0; }

#else

void trace(const void* record, size_t size);

static int own_records;
static void own_request(uint8_t** buffer, size_t* size, size_t* most) { *buffer = malloc(*size = 4096); }
static void own_complete(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size, size_t valid) {
  own_records += ((CUpti_Activity*)buffer)->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
}

// Kernels of 2, 4 and 6 microseconds, in a graph, and a copy of 4096 bytes.
static void step(int gpu) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  uint64_t start = now.tv_sec * 1000000000ull + now.tv_nsec;
  for (int i = 1; i <= 3; i++, start += 10000) {
    CUpti_ActivityKernel10 kernel = {
        .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .start = start, .end = start + 2000 * i,
        .deviceId = gpu, .name = "_Z4blurPf", .gridX = 5, .gridY = 2, .gridZ = 1, .blockX = 64,
        .blockY = 1, .blockZ = 1, .registersPerThread = 40, .dynamicSharedMemory = i / 3 * 512,
        .graphNodeId = i};
    trace(&kernel, sizeof kernel);
  }
  CUpti_ActivityMemcpy6 copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY, .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                .bytes = 4096, .start = start, .end = start + 500, .deviceId = gpu};
  trace(&copy, sizeof copy);
}

int main(int argc, char** argv) {
  CUpti_SubscriberHandle own;
  if (!strcmp(argv[1], "subscribe-first")) cuptiSubscribe(&own, NULL, NULL);
  cuInit(0);
  step(atoi(argv[1]));
  if (!strcmp(argv[1], "own-profiler")) {
    usleep(100000);
    if (cuptiSubscribe(&own, NULL, NULL)) return 1;
    cuptiActivityRegisterCallbacks(own_request, own_complete);
    step(0);
    printf("its own profiler saw %d kernels\n", own_records);
  }
  if (!strcmp(argv[1], "killed")) sleep(1), raise(SIGKILL);
  puts("done");
}

#endif
