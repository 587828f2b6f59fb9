/* Times steps of 1,000 tiny kernels on the first OpenCL device: `kernels STEPS`. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { KERNELS = 1000 };

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static int rising(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
    cl_platform_id platform;
    cl_device_id device;
    int steps = count > 1 ? atoi(words[1]) : 0, failed = 0;
    if (steps < 1 || clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return fputs("usage: kernels STEPS, with an OpenCL device\n", stderr), 2;
    const char *source = "kernel void add(global int *data) { data[get_global_id(0)]++; }";
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    cl_kernel add = clCreateKernel(program, "add", NULL);
    cl_mem data = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, NULL);
    clSetKernelArg(add, 0, sizeof data, &data);

    double *times_ms = calloc(steps, sizeof *times_ms), all_ms = 0;
    for (int step = 0; step < steps; step++) {
        double start_ms = now_ms();
        for (int i = 0; i < KERNELS; i++)
            failed |= clEnqueueNDRangeKernel(queue, add, 1, NULL, (size_t[]){64}, (size_t[]){64}, 0, NULL, NULL);
        failed |= clFinish(queue);
        all_ms += times_ms[step] = now_ms() - start_ms;
    }
    qsort(times_ms, steps, sizeof *times_ms, rising);
    printf("median step %.3f ms, mean %.3f ms\n", times_ms[steps / 2], all_ms / steps);
    return failed != 0;
}
