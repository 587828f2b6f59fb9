// An OpenCL program that, for each number on its input, launches so many kernels and answers.
// With an argument, a worker process does so too.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// Returns its socket, on which it has already said its id.
static int start_worker(const char *program) {
    int ends[2];
    char said[16];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) _exit(1);
    if (!fork()) dup2(ends[1], 0), dup2(ends[1], 1), _exit(execl(program, program, NULL));
    if (read(ends[0], said, sizeof said) < 1) _exit(1);
    return ends[0];
}

int main(int argc, char **argv) {
    int worker = argc > 1 ? start_worker(argv[0]) : -1;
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
        char said[16];
        if (worker >= 0 && (dprintf(worker, "%d\n", launches) < 0 || read(worker, said, sizeof said) < 1)) return 1;
        while (launches--)
            if (clEnqueueNDRangeKernel(queue, serve, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL)) return 1;
        if (clFinish(queue)) return 1;
    }
    if (worker >= 0) close(worker), wait(NULL);
    return 0;
}
