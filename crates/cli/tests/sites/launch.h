/* An empty OpenCL kernel, and a way to launch it from one line. */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>

static cl_command_queue queue;
static cl_kernel kernel;
static const size_t one = 1;

/* The test of the result keeps the compiler from making it a tail call. */
#define LAUNCH_ON(queue, kernel) \
    (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL) ? exit(__LINE__) : (void)0)
#define LAUNCH() LAUNCH_ON(queue, kernel)

static inline void set_up(void) {
    cl_platform_id platform;
    cl_device_id device;
    const char *source = "kernel void idle(void) {}";
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    kernel = clCreateKernel(program, "idle", NULL);
}
