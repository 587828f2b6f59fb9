// A program for the working driver. Its argument names the case, and it prints the kernels' result.

#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

CUresult cuProfilerStart(void), cuProfilerStop(void);

static struct CUfunc_st blur = {"blur", 2000}, mix = {"mix", 30000}, rare = {"rare", 7000}, slow = {"slow", 600000};
static struct CUfunc_st deep = {"deep", 5000, .waits_for_gpu = 1};
static CUstream stream;
static uint64_t one = 1, two = 2;

#define LAUNCH(how, kernel, argument) how(&kernel, 10, 1, 1, 64, 1, 1, 0, stream, (void*[]){&argument}, 0)
#define PARAMS(kernel, argument) &(CUDA_KERNEL_NODE_PARAMS){&kernel, 10, 1, 1, 64, 1, 1, 0, (void*[]){&argument}}

static void plain(void) {
  __typeof__(&cuLaunchKernel) looked_up = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"), asked;
  cuGetProcAddress("cuLaunchKernel", (void**)&asked, 13000, 0, 0);
  for (uint64_t step = 0; step < 10000; step++) {
    LAUNCH(cuLaunchKernel, blur, step);  // linked
    LAUNCH(looked_up, blur, step);
    LAUNCH(asked, mix, step);
    if (step == 7777) LAUNCH(cuLaunchKernel, rare, step);
    if (step % 100 == 0) cuMemsetD32Async(ON_DEVICE, 0, 256, stream), cuStreamSynchronize(stream);
  }
  if (cuLaunchKernel(0, 1, 1, 1, 1, 1, 1, 0, stream, 0, 0) != CUDA_ERROR_INVALID_HANDLE) exit(1);
}

static CUgraph captured(struct CUfunc_st* last, uint64_t argument) {
  CUgraph graph;
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  for (int i = 0; i < 20; i++) LAUNCH(cuLaunchKernel, blur, argument);  // captured
  LAUNCH(cuLaunchKernel, *last, argument);
  cuStreamEndCapture(stream, &graph);
  return graph;
}

static CUgraphExec instantiated(CUgraph graph) {
  CUgraphExec exec;
  cuGraphInstantiate(&exec, graph, 0);
  return exec;
}

static void replay(CUgraphExec exec, int times) {
  while (times--) cuGraphLaunch(exec, stream), cuStreamSynchronize(stream);
}

static void graph(void) {
  CUgraph graph = captured(&slow, 1);
  CUgraphExec exec = instantiated(graph);
  cuGraphDestroy(graph);
  replay(exec, 2000);
}

// Replays until its input ends.
static void serve(void) {
  CUgraphExec exec = instantiated(captured(&slow, 1));
  puts("ready"), fflush(stdout);
  while (!poll(&(struct pollfd){0, POLLIN}, 1, 1)) replay(exec, 1);
}

static void updated(void) {
  CUgraph graph = captured(&mix, 1);
  CUgraphExec exec = instantiated(graph);
  CUgraphNode nodes[21];
  cuGraphGetNodes(graph, nodes, &(size_t){21});
  replay(exec, 10);
  cuGraphExecKernelNodeSetParams(exec, nodes[0], PARAMS(rare, two));
  replay(exec, 100);
  cuGraphNodeSetEnabled(exec, nodes[20], 0);
  replay(exec, 1000);
  cuGraphNodeSetEnabled(exec, nodes[20], 1);
  cuGraphExecUpdate(exec, captured(&slow, 3), 0);
  replay(exec, 5);
}

static void branches(void) {
  CUgraph graph;
  CUgraphNode nodes[4];
  cuGraphCreate(&graph, 0);
  cuGraphAddKernelNode(nodes, graph, 0, 0, PARAMS(blur, one));
  cuGraphAddKernelNode(nodes + 1, graph, nodes, 1, PARAMS(mix, one));
  cuGraphAddKernelNode(nodes + 2, graph, nodes, 1, PARAMS(slow, one));
  cuGraphAddKernelNode(nodes + 3, graph, nodes + 1, 2, PARAMS(rare, one));
  replay(instantiated(graph), 3);
}

static void inimitable(void) {
  for (int i = 0; i < 5; i++) LAUNCH(cuLaunchKernel, mix, one);
  CUgraph graph = captured(&mix, 1);
  cuGraphAddMemFreeNode(&(CUgraphNode){0}, graph, 0, 0, ON_DEVICE);
  replay(instantiated(graph), 10);
}

// The same line launches, is captured, and launches again.
static void recaptured(void) {
  CUgraph graph;
  for (int i = 0; i < 30000; i++) {
    if (i == 20000) cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    if (i == 20100) cuStreamEndCapture(stream, &graph);
    LAUNCH(cuLaunchKernel, blur, one);
  }
  replay(instantiated(graph), 3);
}

static void* launch_often(void* unused) {
  for (int i = 0; i < 5000; i++) LAUNCH(cuLaunchKernel, blur, one);
  return 0;
}

static void threads(void) {
  pthread_t all[4];
  for (int i = 0; i < 4; i++) pthread_create(all + i, 0, launch_often, 0);
  for (int i = 0; i < 4; i++) pthread_join(all[i], 0);
}

static struct CUfunc_st meet[] = {{"meet", 3000, .peers = 24}, {"meet", 3000, .peers = 48}};

static void peers(void) {
  CUstream all[24];
  for (int i = 0; i < 24; i++) cuStreamCreate(all + i, 0);
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 24; i++) stream = all[i], LAUNCH(cuLaunchKernel, meet[round], one);
    cuCtxSynchronize();
  }
}

// Each stream begins while the kernels before it already wait.
static void late_peers_by(void* (*launch)(void*)) {
  pthread_t thread;
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 24; i++) pthread_create(&thread, 0, launch, meet + round), pthread_join(thread, 0);
    cuCtxSynchronize();
  }
}

static void* in_new_stream(void* kernel) { return cuStreamCreate(&stream, 0), LAUNCH(cuLaunchKernel, *(CUfunction)kernel, one), NULL; }
static void* in_own_stream(void* kernel) { return stream = CU_STREAM_PER_THREAD, LAUNCH(cuLaunchKernel, *(CUfunction)kernel, one), NULL; }
static void late_peers(void) { late_peers_by(in_new_stream); }
static void thread_peers(void) { late_peers_by(in_own_stream); }

// All threads launch at once, and those that are being timed are the slowest.
static void racing_peers(void) {
  pthread_t all[24];
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 24; i++) pthread_create(all + i, 0, in_own_stream, meet + round);
    for (int i = 0; i < 24; i++) pthread_join(all[i], 0);
    cuCtxSynchronize();
  }
}

// A kernel waits for the last launch, and before that comes a graph that only CUPTI could follow.
static void resident(void) {
  static struct CUfunc_st pair = {"pair", 3000, .peers = 2};
  LAUNCH(cuLaunchKernel, pair, one);
  cuStreamCreate(&stream, 0);
  inimitable();
  LAUNCH(cuLaunchKernel, pair, one);
  cuCtxSynchronize();
  LAUNCH(cuLaunchKernel, rare, one);
}

// Too many streams are made within a capture, which is spoilt. Then comes a graph for CUPTI.
static void captures(void) {
  LAUNCH(cuLaunchKernel, rare, one);
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  for (int i = 0; i < 8; i++) cuStreamCreate(&(CUstream){0}, 0);
  if (!cuStreamEndCapture(stream, &(CUgraph){0})) exit(1);
  inimitable();
}

static void pooled_peers(void) { dlopen("libc10_cuda.so", RTLD_NOW), peers(); }

static void pooled_graph(void) {
  dlopen("libc10_cuda.so", RTLD_NOW);
  for (int i = 0; i < 32; i++) cuStreamCreate(&(CUstream){0}, 0);
  graph();
}

static void wide(void) {
  CUgraph graph;
  cuGraphCreate(&graph, 0);
  for (int i = 0; i < 9; i++) cuGraphAddKernelNode(&(CUgraphNode){0}, graph, 0, 0, PARAMS(mix, one));
  replay(instantiated(graph), 2);
}

// With the reserve, each block takes 16 KiB. So 14 fit in the whole pool, and 4 or 2 in smaller ones.
static void carveouts(void) {
  static struct CUfunc_st kernels[] = {{"free", 2000, .blocks = 14}, {"prefers", 2000, .blocks = 4}, {"otherwise", 2000, .blocks = 3}, {"overruled", 2000, .blocks = 14}};
  CUlaunchAttribute attributes[] = {{CU_LAUNCH_ATTRIBUTE_PRIORITY}, {CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, .value.sharedMemCarveout = 10}};
  for (int i = 0; i < 4; i++) cuLaunchKernelEx(&(CUlaunchConfig){10, 1, 1, 64, 1, 1, 15 << 10, stream, attributes, i == 3 ? 2 : 1}, kernels + i, (void*[]){&one}, 0);
  CUgraph graph;
  cuGraphCreate(&graph, 0);
  cuGraphAddKernelNode(&(CUgraphNode){0}, graph, 0, 0, &(CUDA_KERNEL_NODE_PARAMS){&blur, 10, 1, 1, 64, 1, 1, 15 << 10, (void*[]){&one}});
  replay(instantiated(graph), 1);
}

static void awkward(void) {
  LAUNCH(cuLaunchKernel, deep, one);
  cuMemcpyHtoD(ON_DEVICE, &one, sizeof one);
  LAUNCH(cuLaunchKernel, blur, one);
  cuDevicePrimaryCtxReset(0);
  LAUNCH(cuLaunchKernel, blur, one);
}

static void* launch_once(void* unused) { return LAUNCH(cuLaunchKernel, rare, one), NULL; }

static void ranges(void) {
  pthread_t other;
  LAUNCH(cuLaunchKernel, blur, one);
  cuProfilerStart();
  nvtxRangePushA("step"), nvtxRangePushA("forward");
  LAUNCH(cuLaunchKernel, mix, one);
  nvtxRangePop();
  pthread_create(&other, 0, launch_once, 0), pthread_join(other, 0);
  nvtxRangePop();
  cuProfilerStop();
  LAUNCH(cuLaunchKernel, blur, one);
}

static int own_records;
static void own_request(uint8_t** buffer, size_t* size, size_t* most) { *buffer = malloc(*size = 4096); }
static void own_complete(CUcontext context, uint32_t queue, uint8_t* buffer, size_t size, size_t valid) { own_records++; }

static void own_profiler(void) {
  CUgraphExec exec = instantiated(captured(&mix, 1));
  replay(exec, 1);
  if (cuptiSubscribe(&(CUpti_SubscriberHandle){0}, 0, 0)) exit(1);
  cuptiActivityRegisterCallbacks(own_request, own_complete);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  replay(exec, 2);
  cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  replay(exec, 1);
  printf("its own profiler saw %d kernels\n", own_records);
}

static void paused(void) {
  for (int step = 0; step < 40; step++) {
    usleep(10000);  // paused
    LAUNCH(cuLaunchKernel, mix, one), cuStreamSynchronize(stream);
  }
}

int main(int argc, char** argv) {
  static const struct { const char* name; void (*run)(void); } cases[] = {
      {"plain", plain}, {"graph", graph}, {"updated", updated}, {"branches", branches}, {"inimitable", inimitable},
      {"threads", threads}, {"awkward", awkward}, {"ranges", ranges}, {"own-profiler", own_profiler},
      {"serve", serve}, {"paused", paused}, {"peers", peers}, {"wide", wide}, {"pooled-peers", pooled_peers},
      {"pooled-graph", pooled_graph}, {"recaptured", recaptured}, {"late-peers", late_peers},
      {"thread-peers", thread_peers}, {"resident", resident}, {"captures", captures},
      {"carveouts", carveouts}, {"racing-peers", racing_peers}};
  cuInit(0);
  cuStreamCreate(&stream, 0);
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) if (!strcmp(argv[1], cases[i].name)) cases[i].run();
  cuCtxSynchronize();
  printf("%lx\ndone\n", simulated_result());
  fflush(stdout);
  if (argc > 2) _exit(0);
}
