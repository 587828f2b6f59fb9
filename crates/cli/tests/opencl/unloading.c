// Opens the OpenCL loader by hand, closes it, opens it again, and closes it with work in flight.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <unistd.h>

#define CL(name) ((__typeof__(&name))dlsym(loader, #name))

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    CL(clGetPlatformIDs)(1, &platform, NULL);
    dlclose(loader);

    loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    CL(clGetPlatformIDs)(1, &platform, NULL);
    CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = CL(clCreateCommandQueue)(context, device, 0, NULL);
    cl_mem buffer = CL(clCreateBuffer)(context, 0, 64, NULL, NULL);
    for (int i = 0; i < 5; i++) {
        if (i == 4) CL(clFinish)(queue);
        CL(clEnqueueFillBuffer)(queue, buffer, &i, sizeof i, 0, 64, 0, NULL, NULL);
    }
    dlclose(loader);
    usleep(100000);
}
