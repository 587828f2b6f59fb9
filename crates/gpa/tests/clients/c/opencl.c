/* OpenCL. A unit of work is a launch of 16 work-items. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "client.h"

static cl_command_queue queue;
static cl_kernel kernel;

static void* open_opencl(void) {
    const char* source = "kernel void idle() {}";
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL) == CL_SUCCESS);
    kernel = clCreateKernel(program, "idle", NULL);
    queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    return queue;
}

static void* begin(GpaCommandListType type) { return NULL; }

static void work(void* commands, unsigned units) {
    const size_t items = 16;
    for (unsigned unit = 0; unit < units; unit++) {
        CHECK(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    }
}

static void submit(void* commands) { CHECK(clFinish(queue) == CL_SUCCESS); }

const Workload opencl_workload = {open_opencl, begin, work, submit, "CSINVOCATIONS",
                                  "compute_invocations", 16, kGpaCommandListNone};
