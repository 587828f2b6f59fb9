// program SCENARIO [COUNT]: a HIP program, whose kernels are in the file that KERNELS names.
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// The runtime's package has no headers.
typedef void *handle;
int hipSetDevice(int), hipDeviceSynchronize(void), hipMalloc(void **, size_t), hipFree(void *);
int hipHostMalloc(void **, size_t, unsigned), hipMemcpy(void *, void *, size_t, int), hipMemset(void *, int, size_t);
int hipModuleLoad(handle *, const char *), hipModuleUnload(handle), hipModuleGetFunction(handle *, handle, const char *);
int hipModuleLaunchKernel(handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, handle, void **, void **);
int hipExtModuleLaunchKernel(handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, size_t, handle, void **, void **, handle, handle, unsigned);
int hipModuleLaunchCooperativeKernel(handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, handle, void **);
int hipStreamCreateWithFlags(handle *, unsigned), hipStreamSynchronize(handle), hipStreamWaitEvent(handle, handle, unsigned);
int hipStreamBeginCapture(handle, int), hipStreamEndCapture(handle, handle *), hipLaunchHostFunc(handle, void (*)(void *), void *);
int hipGraphInstantiate(handle *, handle, void *, char *, size_t), hipGraphLaunch(handle, handle);
int hipEventCreate(handle *), hipEventRecord(handle, handle), hipEventQuery(handle), hipEventSynchronize(handle);
int hipEventElapsedTime(float *, handle, handle);
int roctxRangePushA(const char *), roctxRangePop(void);

#define CHECK(call) ({ int status = call; if (status) printf("%s gave %d\n", #call, status), exit(1); })
#define REPEAT(times) for (int round = 0; round < (times); round++)

static handle module;
static void *buffer, *arguments[] = {&buffer};
static int count;

static handle kernel(const char *name) {
  handle function;
  CHECK(hipModuleGetFunction(&function, module, name));
  return function;
}
#define LAUNCH(name, grid, block, stream) CHECK(hipModuleLaunchKernel(kernel(name), grid, 1, 1, block, 1, 1, 0, stream, arguments, 0))

static void use_device(int index) {
  CHECK(hipSetDevice(index));
  CHECK(hipModuleLoad(&module, getenv("KERNELS")));
  CHECK(hipMalloc(&buffer, 4096));
}

static handle new_stream(void) {
  handle stream;
  CHECK(hipStreamCreateWithFlags(&stream, 1));
  return stream;
}

static handle new_event(void) {
  handle event;
  CHECK(hipEventCreate(&event));
  return event;
}

static void *even_worker(void *grid) {
  handle stream = new_stream();
  REPEAT(count) LAUNCH("fill", (intptr_t)grid, 64, stream);
  return CHECK(hipStreamSynchronize(stream)), NULL;
}

static void *odd_worker(void *grid) {
  handle stream = new_stream();
  REPEAT(count) LAUNCH("fill", (intptr_t)grid, 64, stream);
  return CHECK(hipStreamSynchronize(stream)), NULL;
}

// There are more streams than the hardware has queues.
static void threads(void) {
  pthread_t all[6];
  REPEAT(6) pthread_create(&all[round], 0, round % 2 ? odd_worker : even_worker, (void *)(intptr_t)(100 + round));
  REPEAT(6) pthread_join(all[round], 0);
}

static void shapes(void) {
  CHECK(hipModuleLaunchKernel(kernel("reverse"), 5, 6, 7, 16, 8, 2, 15360, 0, arguments, 0));
  LAUNCH("hungry", 3, 256, 0);
  CHECK(hipModuleLaunchCooperativeKernel(kernel("meet"), 8, 1, 1, 64, 1, 1, 0, 0, arguments));
}

static void graph(void) {
  handle stream = new_stream(), captured, ready;
  CHECK(hipStreamBeginCapture(stream, 0));
  LAUNCH("fill", 128, 64, stream);
  REPEAT(2) LAUNCH("scale", 256, 128, stream);
  CHECK(hipStreamEndCapture(stream, &captured));
  CHECK(hipGraphInstantiate(&ready, captured, 0, 0, 0));
  REPEAT(count) CHECK(hipGraphLaunch(ready, stream));
}

static void note_callback(void *flag) { *(int *)flag = 1; }

static void events(void) {
  handle first = new_stream(), second = new_stream(), start = new_event(), stop = new_event();
  REPEAT(count) {
    float milliseconds;
    CHECK(hipExtModuleLaunchKernel(kernel("scale"), 64 * 800, 1, 1, 64, 1, 1, 0, first, arguments, 0, start, stop, 0));
    CHECK(hipEventSynchronize(stop));
    CHECK(hipEventElapsedTime(&milliseconds, start, stop));
    if (milliseconds < 0.00999) printf("its events are %f ms apart\n", milliseconds);
  }
  int has_called = 0;
  LAUNCH("meet", 1, 33, first);
  CHECK(hipEventRecord(start, first));
  CHECK(hipLaunchHostFunc(first, note_callback, &has_called));
  usleep(20000);
  printf("before its peer: status %d, callback %d\n", hipEventQuery(start), has_called);
  LAUNCH("meet", 2, 33, second);
  CHECK(hipStreamWaitEvent(second, start, 0));
  CHECK(hipStreamSynchronize(second));
  CHECK(hipStreamSynchronize(first));
  printf("after it: status %d, callback %d\n", hipEventQuery(start), has_called);
}

static void copies(void) {
  enum { BYTES = 2 << 20, TO_DEVICE = 1, TO_HOST = 2 };
  char *from, *back, *device;
  CHECK(hipHostMalloc((void **)&from, BYTES, 0));
  CHECK(hipHostMalloc((void **)&back, BYTES, 0));
  CHECK(hipMalloc((void **)&device, 128 * BYTES));
  memset(from, 7, BYTES);
  REPEAT(count) CHECK(hipMemcpy(device, from, BYTES, TO_DEVICE));
  CHECK(hipMemcpy(back, device, BYTES / 2, TO_HOST));
  printf("came back: %d\n", back[BYTES / 2 - 1]);
  CHECK(hipMemset(device, 0, BYTES));
  CHECK(hipFree(device));
}

static void two_gpus(void) {
  REPEAT(count) LAUNCH("fill", 128, 64, 0);
  CHECK(hipDeviceSynchronize());
  use_device(1);
  REPEAT(count) LAUNCH("fill", 256, 64, 0);
}

static void load_batch(void) { usleep(3000); }

static void steps(void) {
  REPEAT(count) {
    load_batch();
    roctxRangePushA("forward");
    LAUNCH("fill", 128, 64, 0);
    roctxRangePop();
    LAUNCH("scale", 1280, 256, 0);
    LAUNCH("rccl_main_kernel", 128, 64, 0);
    CHECK(hipDeviceSynchronize());
  }
}

static void loop(void) {
  REPEAT(count) {
    LAUNCH("fill", 128, 64, 0);
    LAUNCH("scale", 1280, 256, 0);
  }
}

static void peers(void) {
  handle first = new_stream(), second = new_stream();
  REPEAT(count) {
    LAUNCH("meet", 1, 33, first);
    LAUNCH("meet", 2, 33, second);
    CHECK(hipDeviceSynchronize());
    LAUNCH("fill", 128, 64, first);
    CHECK(hipDeviceSynchronize());
  }
}

// A kernel's first launch needs no peer. Its second does, and that is launched only afterwards.
static void late_peer(void) {
  handle first = new_stream(), second = new_stream();
  *(unsigned *)dlsym(RTLD_DEFAULT, "simulated_waiters") = 1;
  LAUNCH("meet", 1, 33, first);
  CHECK(hipDeviceSynchronize());
  LAUNCH("meet", 1, 33, first);
  LAUNCH("fill", 1, 33, second);
}

// As Python's ctypes does, which goes round a preloaded library.
static void looked_up_range(void) {
  void *roctx = dlopen("libroctx64.so.4", RTLD_NOW);
  uint64_t id = ((uint64_t(*)(const char *))dlsym(roctx, "roctxRangeStartA"))("started");
  LAUNCH("fill", 128, 64, 0);
  ((void (*)(uint64_t))dlsym(roctx, "roctxRangeStop"))(id);
  LAUNCH("scale", 128, 64, 0);
}

static void reload(void) {
  LAUNCH("fill", 128, 64, 0);
  CHECK(hipDeviceSynchronize());
  CHECK(hipModuleUnload(module));
  use_device(0);
  LAUNCH("scale", 128, 64, 0);
}

static double cpu_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int by_size(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

// For benchmarks/hip: this thread's median time for a launch, alone and with its share of the wait.
static void benchmark(void) {
  enum { BATCH = 500 };
  handle function = kernel("fill"), stream = new_stream();
  double alone[count], with_wait[count];
  REPEAT(count) {
    double start = cpu_ns();
    for (int i = 0; i < BATCH; i++) hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, stream, arguments, 0);
    alone[round] = (cpu_ns() - start) / BATCH;
    usleep(3000);
    CHECK(hipStreamSynchronize(stream));
    with_wait[round] = (cpu_ns() - start) / BATCH;
  }
  qsort(alone, count, sizeof(double), by_size), qsort(with_wait, count, sizeof(double), by_size);
  printf("%.0f %.0f\n", alone[count / 2], with_wait[count / 2]);
}

int main(int given, char **words) {
  count = given > 2 ? atoi(words[2]) : 1;
  use_device(0);
#define SCENARIO(name) if (!strcmp(words[1], #name)) name();
  SCENARIO(threads) SCENARIO(shapes) SCENARIO(graph) SCENARIO(events) SCENARIO(copies) SCENARIO(two_gpus)
  SCENARIO(steps) SCENARIO(loop) SCENARIO(peers) SCENARIO(late_peer) SCENARIO(looked_up_range) SCENARIO(reload) SCENARIO(benchmark)
  CHECK(hipDeviceSynchronize());
  puts("done");
}
