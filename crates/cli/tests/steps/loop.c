// loop STEPS HITCH: a model of four layers on OpenCL, which sleeps for two seconds before one step.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdlib.h>
#include <unistd.h>

static const char *source =
    "kernel void clear(global float *x) { x[get_global_id(0)] = 0; }"
    "kernel void embed(global float *x) { x[get_global_id(0)] += 1; }"
    "kernel void attend(global float *x) { x[get_global_id(0)] *= 0.5f; }"
    "kernel void feed(global float *x) { x[get_global_id(0)] += 2; }"
    "kernel void head(global float *x) { x[get_global_id(0)] -= 1; }";

static cl_command_queue queue;
static cl_program program;
static cl_mem buffer;

static cl_kernel kernel(const char *name) {
    cl_kernel made = clCreateKernel(program, name, NULL);
    if (clSetKernelArg(made, 0, sizeof buffer, &buffer)) exit(1);
    return made;
}

static void launch(cl_kernel kernel) {
    size_t items = 256;
    if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL)) exit(1);
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_device_id device;
    if (argc != 3 || clGetPlatformIDs(1, &platform, NULL)) return 1;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, NULL, NULL, NULL)) return 1;
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 256 * sizeof(float), NULL, NULL);
    cl_kernel embed = kernel("embed"), attend = kernel("attend"), feed = kernel("feed"),
              head = kernel("head");
    launch(kernel("clear"));
    for (int step = 0; step < atoi(argv[1]); step++) {
        if (step == atoi(argv[2])) sleep(2);
        launch(embed);
        for (int layer = 0; layer < 4; layer++) launch(attend), launch(feed);
        launch(head);
        clFinish(queue);
    }
}
