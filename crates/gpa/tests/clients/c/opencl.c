/* OpenCL: a sample's time lies between its command's own and the host's. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <time.h>

#include "client.h"

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* Fills a buffer, and returns how long OpenCL says that took. */
static cl_ulong fill(cl_context context, cl_command_queue queue) {
    const size_t bytes = 16 << 20;
    cl_ulong start, end;
    cl_event event;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    CHECK(!clEnqueueFillBuffer(queue, buffer, "four", 4, 0, bytes, 0, NULL, &event));
    CHECK(!clWaitForEvents(1, &event));
    CHECK(!clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CHECK(!clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    return end - start;
}

void check_opencl(void) {
    cl_platform_id platform;
    cl_device_id device;
    CHECK(!clGetPlatformIDs(1, &platform, NULL));
    CHECK(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context owner = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(owner, device, CL_QUEUE_PROFILING_ENABLE, NULL);

    GpaContextId context;
    GpaSessionId session;
    GpaCommandListId list = NULL;
    double time;
    OK(GpaInitialize(kGpaInitializeDefaultBit));
    OK(GpaOpenContext(queue, kGpaOpenContextDefaultBit, &context));
    OK(GpaCreateSession(context, kGpaSessionSampleTypeDiscreteCounter, &session));
    OK(GpaEnableCounterByName(session, "GPUTime"));

    const double before = now_ns();
    OK(GpaBeginSession(session));
    OK(GpaBeginCommandList(session, 0, NULL, kGpaCommandListNone, &list));
    OK(GpaBeginSample(0, list));
    const cl_ulong own = fill(owner, queue);
    OK(GpaEndSample(list));
    OK(GpaEndCommandList(list));
    OK(GpaEndSession(session));
    OK(GpaGetSampleResult(session, 0, sizeof time, &time));
    if (GPA_RELEASE < 303) time *= 1e6;
    CHECK(own > 0 && own <= time + 1 && time <= now_ns() - before);
    OK(GpaDestroy());
}
