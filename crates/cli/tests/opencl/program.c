// An OpenCL program with several scenes, named by its argument.

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OK(call)                                                    \
    do {                                                            \
        cl_int failure = (call);                                    \
        if (failure) {                                              \
            fprintf(stderr, "error %d in %s\n", failure, #call);    \
            exit(1);                                                \
        }                                                           \
    } while (0)

static const char *source =
    "kernel void add(global int *data) { atomic_inc(&data[get_global_id(0) % 64]); }"
    "__attribute__((reqd_work_group_size(16, 1, 1)))"
    "kernel void tile(global int *data, local int *extra) {"
    "    extra[get_local_id(0)] = data[0];"
    "    barrier(CLK_LOCAL_MEM_FENCE);"
    "    data[64] = extra[3];"
    "}";

static cl_device_id device;
static cl_context context;
static cl_program program;
static cl_mem buffer;
static cl_kernel add;

static unsigned long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static cl_kernel kernel(const char *name) {
    cl_kernel made = clCreateKernel(program, name, NULL);
    OK(clSetKernelArg(made, 0, sizeof buffer, &buffer));
    return made;
}

static void launch(cl_command_queue queue, cl_event *event) {
    OK(clEnqueueNDRangeKernel(queue, add, 1, NULL, (size_t[]){256}, (size_t[]){64}, 0, NULL, event));
}

static void shapes(void) {
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    int data[65] = {0};
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof data, data, 0, NULL, NULL));
    for (int i = 0; i < 7; i++) launch(queue, NULL);
    for (int i = 0; i < 3; i++)
        OK(clEnqueueNDRangeKernel(queue, add, 2, NULL, (size_t[]){64, 6}, (size_t[]){32, 2}, 0, NULL, NULL));
    OK(clEnqueueNDRangeKernel(queue, add, 1, NULL, (size_t[]){640}, NULL, 0, NULL, NULL));
    // A launch that the driver refuses is no launch.
    printf("refused %d\n", clEnqueueNDRangeKernel(queue, add, 4, NULL, NULL, NULL, 0, NULL, NULL));
    cl_kernel tile = kernel("tile");
    OK(clSetKernelArg(tile, 1, 1024, NULL));
    OK(clEnqueueNDRangeKernel(queue, tile, 1, NULL, (size_t[]){32}, (size_t[]){16}, 0, NULL, NULL));
    OK(clReleaseKernel(tile));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    printf("sum %d\n", data[0]);
}

// Writes through a map and reads through another, with and without a status and an event.
static void maps(void) {
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    int *data = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, 4096, 0, NULL, NULL, NULL);
    data[0] = 38;
    OK(clEnqueueUnmapMemObject(queue, buffer, data, 0, NULL, NULL));
    OK(clEnqueueMigrateMemObjects(queue, 1, &buffer, 0, 0, NULL, NULL));
    launch(queue, NULL);
    cl_int status;
    cl_event event;
    data = clEnqueueMapBuffer(queue, buffer, CL_FALSE, CL_MAP_READ, 0, 4, 0, NULL, &event, &status);
    OK(status | clWaitForEvents(1, &event));
    printf("sum %d\n", data[0]);
    data = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 8192, 4, 0, NULL, NULL, &status);
    printf("refused %d %d\n", status, data == NULL);

    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc square = {CL_MEM_OBJECT_IMAGE2D, 8, 8};
    cl_mem image = clCreateImage(context, CL_MEM_READ_WRITE, &format, &square, NULL, NULL);
    size_t row = 0;
    clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ, (size_t[]){0, 0, 0}, (size_t[]){8, 8, 1}, &row,
                      NULL, 0, NULL, NULL, &status);
    printf("image %d, row %zu\n", status, row);

    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
    OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, shared, 64, 0, NULL, NULL));
    OK(clEnqueueSVMUnmap(queue, shared, 0, NULL, NULL));
    OK(clEnqueueSVMMigrateMem(queue, 1, (const void *[]){shared}, NULL, 0, 0, NULL, NULL));
    OK(clFinish(queue));
}

static void CL_CALLBACK destroyed(cl_context gone, void *flag) { *(volatile int *)flag = gone != NULL; }

// Prints all that a program can learn of a queue and its events.
static void describe(cl_command_queue queue) {
    cl_command_queue_properties bits;
    cl_queue_properties list[8];
    size_t size = 0;
    OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
    printf("properties %d, list status %d:", (int)bits,
           clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
    for (size_t i = 0; i < size / sizeof *list; i++) printf(" %d", (int)list[i]);

    cl_event event;
    cl_ulong time;
    cl_uint counts[3];
    launch(queue, NULL);
    launch(queue, &event);
    OK(clFinish(queue));
    // The driver's own threads let go of a command just after it ends.
    usleep(20000);
    OK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof *counts, &counts[0], NULL));
    printf(", times %d", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    OK(clReleaseEvent(event));
    OK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof *counts, &counts[1], NULL));
    OK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof *counts, &counts[2], NULL));
    printf(", references %u %u %u\n", counts[0], counts[1], counts[2]);
    OK(clReleaseCommandQueue(queue));
}

static void observe(void) {
    for (cl_queue_properties bits = 0; bits < 4; bits++) {
        describe(clCreateCommandQueue(context, device, bits, NULL));
        cl_queue_properties list[] = {CL_QUEUE_PROPERTIES, bits, 0};
        describe(clCreateCommandQueueWithProperties(context, device, list, NULL));
    }
    describe(clCreateCommandQueueWithProperties(context, device, NULL, NULL));
    describe(clCreateCommandQueueWithProperties(context, device, (cl_queue_properties[]){0}, NULL));
    cl_int status;
    clCreateCommandQueueWithProperties(context, device, (cl_queue_properties[]){12345, 1, 0}, &status);
    printf("unknown property %d\n", status);

    static volatile int is_destroyed;
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    launch(queue, NULL);
    OK(clFinish(queue));
    usleep(20000);
    OK(clSetContextDestructorCallback(context, destroyed, (void *)&is_destroyed));
    OK(clReleaseCommandQueue(queue) | clReleaseKernel(add) | clReleaseProgram(program));
    OK(clReleaseMemObject(buffer) | clReleaseContext(context));
    printf("context destroyed %d\n", is_destroyed);
}

// Prints the host's time before and after each launch, and the length that its event gives.
static void timed(void) {
    cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    for (int i = 0; i < 200; i++) {
        cl_event event;
        cl_ulong start, end;
        unsigned long long before = now();
        launch(queue, &event);
        OK(clWaitForEvents(1, &event));
        unsigned long long after = now();
        OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        OK(clReleaseEvent(event));
        printf("%llu %llu %llu\n", before, after, (unsigned long long)(end - start));
    }
}

static void *launch_many(void *bits) {
    cl_command_queue queue = clCreateCommandQueue(context, device, (size_t)bits, NULL);
    for (int i = 0; i < 500; i++) launch(queue, NULL);
    OK(clFinish(queue));
    OK(clReleaseCommandQueue(queue));
    return NULL;
}

static void threads(void) {
    pthread_t running[4];
    for (size_t i = 0; i < 4; i++) pthread_create(&running[i], NULL, launch_many, (void *)(i % 2));
    for (size_t i = 0; i < 4; i++) pthread_join(running[i], NULL);
}

// One launch ends; one waits for an event that never comes, on a queue of its own.
static void unfinished(void) {
    cl_command_queue stuck = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_event never = clCreateUserEvent(context, NULL);
    OK(clEnqueueNDRangeKernel(stuck, add, 1, NULL, (size_t[]){256}, (size_t[]){64}, 1, &never, NULL));
    launch(queue, NULL);
    OK(clFinish(queue));
}

static void CL_CALLBACK completed(cl_event event, cl_int status, void *unused) { raise(SIGKILL); }

// Learns in one way that five launches are done, and dies at once.
static void killed(const char *way) {
    cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_event event, start = clCreateUserEvent(context, NULL);
    cl_int answer = CL_QUEUED;
    cl_ulong time;
    OK(clEnqueueBarrierWithWaitList(queue, 1, &start, NULL));
    for (int i = 0; i < 5; i++) launch(queue, &event);
    if (!strcmp(way, "callback")) OK(clSetEventCallback(event, CL_COMPLETE, completed, NULL));
    OK(clSetUserEventStatus(start, CL_COMPLETE) | clFlush(queue));
    if (!strcmp(way, "callback")) sleep(60);
    if (!strcmp(way, "finish")) OK(clFinish(queue));
    if (!strcmp(way, "event")) OK(clWaitForEvents(1, &event));
    if (!strcmp(way, "read")) OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &answer, 0, NULL, NULL));
    if (!strcmp(way, "map")) clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, NULL);
    while (!strcmp(way, "status") && answer != CL_COMPLETE)
        OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof answer, &answer, NULL));
    while (!strcmp(way, "times") && clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &time, NULL)) {}
    raise(SIGKILL);
}

#define EXTENSION(name) ((__typeof__(&name))clGetExtensionFunctionAddressForPlatform(platform, #name))

// Runs a command buffer of two launches and a copy ten times.
static void recorded(cl_platform_id platform) {
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    int sum = 0;
    OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof sum, &sum, 0, NULL, NULL));
    cl_command_buffer_khr commands = EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, NULL);
    for (int i = 0; i < 2; i++)
        OK(EXTENSION(clCommandNDRangeKernelKHR)(commands, NULL, NULL, add, 1, NULL, (size_t[]){256},
                                                (size_t[]){64}, 0, NULL, NULL, NULL));
    OK(EXTENSION(clCommandCopyBufferKHR)(commands, NULL, buffer, buffer, 1024, 2048, 64, 0, NULL, NULL, NULL));
    OK(EXTENSION(clFinalizeCommandBufferKHR)(commands));
    for (int i = 0; i < 10; i++) {
        OK(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, 0, NULL, NULL));
        OK(clFinish(queue));
    }
    OK(EXTENSION(clReleaseCommandBufferKHR)(commands));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof sum, &sum, 0, NULL, NULL));
    printf("sum %d\n", sum);
}

static void unified(cl_platform_id platform) {
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    int *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 1 << 20, 0), own = 0;
    cl_event event;
    cl_uint references;
    if (!clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueNovelINTEL")) exit(1);
    OK(EXTENSION(clEnqueueMemFillINTEL)(queue, shared, &(int){7}, 4, 1 << 20, 0, NULL, NULL));
    OK(EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_FALSE, shared, shared + 4096, 4096, 0, NULL, &event));
    OK(EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_TRUE, &own, shared, 4, 0, NULL, NULL));
    cl_int refusal = EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_TRUE, NULL, shared, 4, 0, NULL, NULL);
    usleep(20000);
    OK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, NULL));
    printf("copied %d, refused %d, references %u\n", own, refusal, references);
}

static void unknown(cl_platform_id platform) {
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_int (*novel)() = clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueNovelINTEL");
    launch(queue, NULL);
    OK(clFinish(queue));
    printf("gave %d\n", novel(queue, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L, 10L, 11L, 12L));
    launch(queue, NULL);
    OK(clFinish(queue));
}

// Makes a kernel for each launch, as some bindings do, so that the driver uses handles again.
static void tiny(void) {
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    for (int i = 0; i <= 20000; i++) {
        cl_kernel made = kernel(i == 15000 ? "tile" : "add");
        if (i == 15000) OK(clSetKernelArg(made, 1, 64, NULL));
        OK(clEnqueueNDRangeKernel(queue, made, 1, NULL, (size_t[]){16}, (size_t[]){16}, 0, NULL, NULL));
        OK(clReleaseKernel(made));
        if (i % 100 == 0) OK(clFinish(queue));
    }
}

// Launches a kernel of one name and shape from each of two sources, and from the first built anew.
static void namesakes(void) {
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    const char *other = "kernel void add(global int *data) { data[0] = 1; }";
    for (int i = 0; i < 3; i++) {
        program = clCreateProgramWithSource(context, 1, i == 1 ? &other : &source, NULL, NULL);
        OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
        add = kernel("add");
        launch(queue, NULL);
        OK(clFinish(queue) | clReleaseKernel(add) | clReleaseProgram(program));
    }
}

// A short kernel begins, ends and is reported while a long one runs on another queue.
static void nested(void) {
    const char *text = "kernel void hold(volatile global int *flags) { flags[0] = 1; while (!flags[1]) {} }";
    cl_program holding = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    OK(clBuildProgram(holding, 1, &device, "", NULL, NULL));
    cl_kernel hold = clCreateKernel(holding, "hold", NULL);
    volatile int *flags = clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, 8, 0);
    flags[0] = flags[1] = 0;
    OK(clSetKernelArgSVMPointer(hold, 0, (void *)flags));
    cl_command_queue slow = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue quick = clCreateCommandQueue(context, device, 0, NULL);
    alarm(60);
    OK(clEnqueueTask(slow, hold, 0, NULL, NULL) | clFlush(slow));
    while (!flags[0]) usleep(1000);
    launch(quick, NULL);
    OK(clFinish(quick));
    usleep(200000);
    flags[1] = 1;
    OK(clFinish(slow));
}

// Holds 4,096 bytes, then a mebibyte more, then those no longer.
static void allocations(void) {
    OK(clReleaseMemObject(clCreateBuffer(context, CL_MEM_READ_WRITE, 1 << 20, NULL, NULL)));
    static char own[64];
    clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof own, own, NULL);
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_uint platforms;
    OK(clGetPlatformIDs(1, &platform, &platforms));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, NULL);
    add = kernel("add");

    const char *scene = argc > 1 ? argv[1] : "";
    if (!strcmp(scene, "shapes")) shapes();
    else if (!strcmp(scene, "observe")) printf("platforms %u\n", platforms), observe();
    else if (!strcmp(scene, "maps")) maps();
    else if (!strcmp(scene, "timed")) timed();
    else if (!strcmp(scene, "threads")) threads();
    else if (!strcmp(scene, "unfinished")) unfinished();
    else if (!strcmp(scene, "killed")) killed(argv[2]);
    else if (!strcmp(scene, "recorded")) recorded(platform);
    else if (!strcmp(scene, "unified")) unified(platform);
    else if (!strcmp(scene, "unknown")) unknown(platform);
    else if (!strcmp(scene, "tiny")) tiny();
    else if (!strcmp(scene, "nested")) nested();
    else if (!strcmp(scene, "namesakes")) namesakes();
    else if (!strcmp(scene, "allocations")) allocations();
    else if (!strcmp(scene, "lookup")) printf("%d\n", !!clGetExtensionFunctionAddress("clGetICDLoaderInfoOCLICD"));
    else return 2;
    return 0;
}
