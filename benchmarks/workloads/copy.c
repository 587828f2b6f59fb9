// Copies a known number of bytes with an OpenCL kernel, over and over, on the first GPU or else the
// first device. It needs no OpenCL headers:
//
//     cc -O2 copy.c -o copy -l:libOpenCL.so.1
//     ./copy [BYTES [SECONDS]]
//
// Each launch reads and writes BYTES (1 GiB unless given). With few bytes it measures launch overhead.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef void *handle;
int clGetPlatformIDs(uint32_t, handle *, uint32_t *);
int clGetDeviceIDs(handle, uint64_t, uint32_t, handle *, uint32_t *);
handle clCreateContext(void *, uint32_t, handle *, void *, void *, int *);
handle clCreateCommandQueue(handle, handle, uint64_t, int *);
handle clCreateBuffer(handle, uint64_t, size_t, void *, int *);
handle clCreateProgramWithSource(handle, uint32_t, const char **, size_t *, int *);
int clBuildProgram(handle, uint32_t, handle *, const char *, void *, void *);
handle clCreateKernel(handle, const char *, int *);
int clSetKernelArg(handle, uint32_t, size_t, void *);
int clEnqueueFillBuffer(handle, handle, void *, size_t, size_t, size_t, uint32_t, handle *, handle *);
int clEnqueueNDRangeKernel(handle, handle, uint32_t, size_t *, size_t *, size_t *, uint32_t, handle *,
                           handle *);
int clFinish(handle);

enum { GPU = 4, ANY = -1, READ_WRITE = 1, BATCH = 100 };

static const char *source = "kernel void copy(global const uint4 *from, global uint4 *to) {"
                            "    to[get_global_id(0)] = from[get_global_id(0)];"
                            "}";
static int status;

#define CHECK(statement)                                                     \
    do {                                                                     \
        statement;                                                           \
        if (status != 0) {                                                   \
            fprintf(stderr, "OpenCL error %d in %s\n", status, #statement); \
            exit(1);                                                         \
        }                                                                    \
    } while (0)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static handle first_device(uint32_t type) {
    handle platforms[16], device;
    uint32_t count;
    CHECK(status = clGetPlatformIDs(16, platforms, &count));
    for (uint32_t i = 0; i < count && i < 16; i++)
        if (clGetDeviceIDs(platforms[i], type, 1, &device, NULL) == 0) return device;
    return NULL;
}

int main(int argc, char **argv) {
    size_t bytes = argc > 1 ? strtoull(argv[1], NULL, 0) : 1 << 30;
    double seconds = argc > 2 ? atof(argv[2]) : 2;
    size_t global = bytes / 16, local = 256;

    handle device = first_device(GPU), context, queue, program, kernel, buffers[2];
    if (!device) device = first_device(ANY);
    CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, &status));
    CHECK(queue = clCreateCommandQueue(context, device, 0, &status));
    CHECK(program = clCreateProgramWithSource(context, 1, &source, NULL, &status));
    CHECK(status = clBuildProgram(program, 1, &device, "", NULL, NULL));
    CHECK(kernel = clCreateKernel(program, "copy", &status));
    for (uint32_t i = 0; i < 2; i++) {
        uint32_t pattern = 0x9e3779b9 + i;
        CHECK(buffers[i] = clCreateBuffer(context, READ_WRITE, bytes, NULL, &status));
        CHECK(status = clEnqueueFillBuffer(queue, buffers[i], &pattern, 4, 0, bytes, 0, NULL, NULL));
        CHECK(status = clSetKernelArg(kernel, i, sizeof(handle), &buffers[i]));
    }

    // The first batch is not timed, since the driver may compile at the first launch.
    long launches = 0;
    double start = 0;
    do {
        for (int i = 0; i < BATCH; i++, launches++)
            CHECK(status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
        CHECK(status = clFinish(queue));
        if (launches == BATCH) start = now();
    } while (launches == BATCH || now() - start < seconds);
    printf("%ld launches of %zu bytes each way, %.2f us each\n", launches, bytes,
           (now() - start) * 1e6 / (launches - BATCH));
    return 0;
}
