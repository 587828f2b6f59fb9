// An OpenCL program that, for each number on its input, launches so many kernels and answers.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    const char *source = "kernel void serve(global int *count) { atomic_inc(count); }";
    cl_platform_id platform;
    cl_device_id device;
    int count = 0;
    if (clGetPlatformIDs(1, &platform, NULL)) return 1;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, NULL, NULL, NULL)) return 1;
    cl_kernel serve = clCreateKernel(program, "serve", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof count, &count, NULL);
    clSetKernelArg(serve, 0, sizeof buffer, &buffer);

    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", getpid());
    for (int launches; scanf("%d", &launches) == 1; puts("done")) {
        while (launches--)
            if (clEnqueueNDRangeKernel(queue, serve, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL)) return 1;
        if (clFinish(queue)) return 1;
    }
    return 0;
}
