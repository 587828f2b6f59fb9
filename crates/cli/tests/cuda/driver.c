// A CUDA driver with one GPU whose streams, events and graphs work, on a clock of planted times.
// With -DCUPTI it is the CUPTI that goes with it. Work runs when someone asks whether it is done.

#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "driver.h"

#ifndef CUPTI

#undef cuGraphInstantiate
// What an event and a launch take in a stream, beyond the work.
enum { EVENT_NS = 1300, LAUNCH_NS = 1000, TINY_NS = 600, MOST_NODES = 256 };

struct CUgraphNode_st {
  CUgraphNodeType type;
  CUDA_KERNEL_NODE_PARAMS kernel;
  CUDA_MEMSET_NODE_PARAMS fill;
  CUgraphNode original;
  uint64_t argument, end;
  int is_disabled;
};
struct CUgraph_st { CUgraphNode nodes[MOST_NODES], from[2 * MOST_NODES], to[2 * MOST_NODES]; size_t count, edges; };
struct CUevent_st { uint64_t at; int is_recorded; };
typedef struct Op {
  enum { WORK, RECORD, HOLD, GRAPH, FETCH } kind;
  struct CUgraphNode_st node;
  void *target, *source;
  uint64_t value, issued;
  uint32_t correlation;
  struct Op* next;
} Op;
struct CUstream_st { Op *first, *last, *hold; uint64_t clock; CUgraph capture; CUgraphNode captured; };

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct CUstream_st streams[64];
static int stream_count = 1, started, context_id = 1, peers;
static uint32_t calls;
static uint64_t result;
static struct CUfunc_st stamp = {"gputally_stamp", TINY_NS}, nothing = {"gputally_nothing", TINY_NS};
#define CONTEXT ((CUcontext)&context_id)
struct Tool tool;

static void unlock(int* held) { pthread_mutex_unlock(&lock); }
#define LOCKED __attribute__((cleanup(unlock))) int held = pthread_mutex_lock(&lock)

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

// With COARSE set it is an A100, whose events and stamps tell the time only to a tick.
static uint64_t ticked(uint64_t ns) { return getenv("COARSE") ? ns & ~1023ull : ns; }

static void* copy_of(const void* old, size_t size) { return memcpy(malloc(size), old, size); }
static CUstream of(CUstream stream) {
  static __thread CUstream own;
  if (stream == CU_STREAM_PER_THREAD && !own) cuStreamCreate(&own, 0);
  return stream == CU_STREAM_PER_THREAD ? own : stream <= CU_STREAM_LEGACY ? streams : stream;
}
static int holds(Op* op) { return op && *(volatile uint32_t*)op->target < op->value; }

static int spins(Op* op) { return op && op->kind == WORK && op->node.kernel.func && op->node.kernel.func->peers > peers; }

static void run_node(CUgraphNode node, uint64_t start, CUstream stream, uint32_t correlation, int in_graph) {
  CUfunction function = node->kernel.func;
  int works = !node->is_disabled && (function || node->fill.width);
  node->end = start + (!works ? 0 : function ? function->ns : 2000);
  if (function == &stamp) *(uint64_t*)node->argument = ticked(start);
  else if (works && function && function != &nothing) result = result * 31 + node->argument * function->ns;
  if (works && correlation) tool.ran(&node->kernel, node->fill.width, start, node->end, stream - streams, correlation, in_graph ? node : 0);
}

static uint64_t run_graph(CUgraph graph, uint64_t start, CUstream stream, uint32_t correlation) {
  uint64_t end = start;
  for (size_t i = 0; i < graph->count; i++) graph->nodes[i]->end = 0;
  for (size_t left = graph->count; left;) {
    for (size_t i = 0; i < graph->count; i++) {
      CUgraphNode node = graph->nodes[i];
      uint64_t ready = node->end ? 0 : start;
      for (size_t e = 0; ready && e < graph->edges; e++) {
        if (graph->to[e] == node && (!graph->from[e]->end || graph->from[e]->end > ready)) ready = graph->from[e]->end;
      }
      if (!ready) continue;
      run_node(node, ready, stream, correlation, 1), left--;
      if (node->end > end) end = node->end;
    }
  }
  return end;
}

// Says whether all is done.
static int advance(void) {
  LOCKED;
  int is_done = 1;
  for (CUstream stream = streams; stream < streams + stream_count; stream++) {
    for (Op* op; (op = stream->first) && !(op->kind == HOLD && holds(op)) && !spins(op); stream->first = op->next, free(op)) {
      if (op->issued > stream->clock) stream->clock = op->issued;
      if (op == stream->hold) stream->hold = 0;
      if (op->kind == RECORD) ((CUevent)op->target)->at = ticked(stream->clock += EVENT_NS);
      if (op->kind == WORK) run_node(&op->node, stream->clock + LAUNCH_NS, stream, op->correlation, 0), stream->clock = op->node.end;
      if (op->kind == GRAPH) stream->clock = run_graph(op->target, stream->clock, stream, op->correlation);
      if (op->kind == FETCH) memcpy(op->target, op->source, op->value);
    }
    is_done &= !stream->first;
  }
  return is_done;
}

static CUresult issue(CUstream stream, Op op) {
  LOCKED;
  stream = of(stream);
  if (stream->capture && op.kind != WORK) abort();
  if (stream->capture) {
    CUgraph graph = stream->capture;
    CUgraphNode node = graph->nodes[graph->count++] = copy_of(&op.node, sizeof op.node);
    if (stream->captured) graph->from[graph->edges] = stream->captured, graph->to[graph->edges++] = node;
    return stream->captured = node, 0;
  }
  *(holds(stream->hold) ? &stream->hold->issued : &op.issued) = now();
  if (op.kind == WORK || op.kind == GRAPH) op.correlation = tool.calling && tool.calling(++calls) ? calls : 0;
  Op* added = copy_of(&op, sizeof op);
  *(stream->first ? &stream->last->next : &stream->first) = added;
  stream->last = added;
  if (op.kind == HOLD) stream->hold = added;
  return 0;
}

uint64_t simulated_result(void) { return result; }

int simulated_kernel_spins(void) {
  LOCKED;
  advance();
  for (int i = 0; i < stream_count; i++) if (spins(streams[i].first)) return 1;
  return 0;
}

CUresult cuInit(unsigned flags) {
  const char* injection = getenv("CUDA_INJECTION64_PATH");
  if (injection && !started) ((int (*)(void))dlsym(dlopen(injection, RTLD_NOW), "InitializeInjection"))();
  return started = 1, 0;
}

CUresult cuGetProcAddress(const char* name, void** address, int version, cuuint64_t flags, CUdriverProcAddressQueryResult* status) {
  return *address = strcmp(name, "cuLaunchKernel") ? 0 : cuLaunchKernel, 0;
}

CUresult cuProfilerStart(void) { return 0; }
CUresult cuProfilerStop(void) { return 0; }
CUresult cuDriverGetVersion(int* version) { return *version = 13000, 0; }
CUresult cuDeviceGetCount(int* count) { return *count = 1, started ? 0 : 3; }
CUresult cuDeviceGetName(char* name, int size, CUdevice gpu) { return strcpy(name, "GPU"), 0; }
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice gpu) { return strcpy(uuid->bytes, "working"), 0; }
CUresult cuDevicePrimaryCtxGetState(CUdevice gpu, unsigned* flags, int* active) { return *active = 1, 0; }
CUresult cuDevicePrimaryCtxReset(CUdevice gpu) { return advance(), context_id++, 0; }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice gpu) {
  return *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 - !!getenv("COARSE") : which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 132 : 0, 0;
}

CUresult cuCtxGetCurrent(CUcontext* context) { return *context = CONTEXT, 0; }
CUresult cuCtxGetDevice(CUdevice* gpu) { return *gpu = 0, 0; }
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) { return *id = context_id, 0; }
CUresult cuCtxPushCurrent(CUcontext context) { return 0; }
CUresult cuCtxPopCurrent(CUcontext* context) { return 0; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) { return 0; }
CUresult cuCtxSynchronize(void) {
  while (!advance()) sched_yield();
  return 0;
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
  for (int i = 0; i < stream_count; i++) if (streams[i].capture) abort();
  return event->is_recorded = 1, 0;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) { LOCKED; return *stream = &streams[stream_count++], 0; }
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) { return *context = CONTEXT, 0; }
CUresult cuStreamSynchronize(CUstream stream) {
  while (!advance() && of(stream)->first) sched_yield();
  return 0;
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) { return cuCtxSynchronize(); }
CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr word, cuuint32_t value, unsigned flags) {
  // A thread may lose its core here. On an H200, two brackets that overlap so can hang later kernels.
  static _Atomic int dawdling;
  if (stream == CU_STREAM_PER_THREAD && (dawdling++ || (usleep(2000), --dawdling))) abort();
  return issue(stream, (Op){HOLD, .target = (void*)word, .value = value});
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) { return *status = !!of(stream)->capture, 0; }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) { return stream->captured = 0, cuGraphCreate(&stream->capture, 0); }
// An empty capture stands for one that was spoilt.
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return *graph = stream->capture, stream->capture = 0, (*graph)->count ? 0 : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}
CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                const CUgraphNode** last, const CUgraphEdgeData** data, size_t* count) {
  return *graph = stream->capture, *last = &stream->captured, *count = 1, 0;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) { return *event = calloc(1, sizeof **event), 0; }
CUresult cuEventRecord(CUevent event, CUstream stream) { LOCKED; return event->at = 0, issue(stream, (Op){RECORD, .target = event}); }
// Only an event that was recorded for the whole context is asked so.
CUresult cuEventQuery(CUevent event) { return (event->is_recorded &= !advance()) ? CUDA_ERROR_NOT_READY : 0; }
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* ms, CUevent from, CUevent to) {
  LOCKED;
  return advance(), *ms = (int64_t)(to->at - from->at) / 1e6, from->at && to->at ? 0 : CUDA_ERROR_NOT_READY;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) { return *address = (CUdeviceptr)malloc(bytes), 0; }
CUresult cuMemFree(CUdeviceptr address) { return 0; }
CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) { return *address = malloc(bytes), 0; }
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* on_host, unsigned flags) { return *address = (CUdeviceptr)on_host, 0; }
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return issue(stream, (Op){FETCH, .target = to, .source = (void*)from, .value = bytes});
}
// A held event is dated here by its issue, so the probe's clock is off by as long as a hold lasts. This takes longer.
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) { return usleep(100000), cuCtxSynchronize(); }
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return issue(stream, (Op){WORK, {CU_GRAPH_NODE_TYPE_MEMSET, .fill = {to, 0, value, 4, count, 1}}});
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* which, void** answers, CUdeviceptr address) {
  return *(int*)answers[0] = address == ON_DEVICE ? CU_MEMORYTYPE_DEVICE : 0, 0;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) { return 0; }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) { return *function = strcmp(name, stamp.name) ? &nothing : &stamp, 0; }
CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) { return CUDA_ERROR_INVALID_HANDLE; }
CUresult cuFuncLoad(CUfunction function) { return 0; }
CUresult cuFuncGetName(const char** name, CUfunction function) { return function ? (*name = function->name, 0) : CUDA_ERROR_INVALID_HANDLE; }
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) { return *value = which == CU_FUNC_ATTRIBUTE_NUM_REGS ? 40 : 0, 0; }

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads, size_t bytes) {
  return function && function->blocks ? (*blocks = function->blocks, 0) : CUDA_ERROR_INVALID_VALUE;
}

static struct CUgraphNode_st kernel_node(const CUDA_KERNEL_NODE_PARAMS* params) {
  return (struct CUgraphNode_st){.kernel = *params, .argument = params->kernelParams ? *(uint64_t*)*params->kernelParams : 0};
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned a, unsigned b, unsigned c,
                        unsigned shared, CUstream stream, void** arguments, void** extra) {
  if (!function) return CUDA_ERROR_INVALID_HANDLE;
  if (function->waits_for_gpu) cuCtxSynchronize();
  if (function->peers) {
    // As on an H200: something behind a kernel that spins blocks one of the 8 channels, and a new stream takes another.
    // If all are in use it shares one, where an event before its kernel would wait for the other stream's.
    LOCKED;
    int spinning = 0, blocked = 0;
    advance();
    for (int i = 0; i < stream_count; i++) if (spins(streams[i].first)) spinning++, blocked += !!streams[i].first->next;
    if (blocked >= 8 || (spinning >= 8 && of(stream)->first)) abort();
    peers++;
  }
  return issue(stream, (Op){WORK, kernel_node(&(CUDA_KERNEL_NODE_PARAMS){function, x, y, z, a, b, c, shared, arguments})});
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* it, CUfunction function, void** arguments, void** extra) {
  return cuLaunchKernel(function, it->gridDimX, 1, 1, it->blockDimX, 1, 1, it->sharedMemBytes, it->hStream, arguments, extra);
}

static CUgraphNode twin(CUgraph graph, CUgraphNode original) {
  for (size_t i = 0; i < graph->count; i++) if (graph->nodes[i]->original == original) return graph->nodes[i];
  abort();
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) { return *graph = calloc(1, sizeof **graph), 0; }
CUresult cuGraphDestroy(CUgraph graph) { return graph->count = graph->edges = 0; }
CUresult cuGraphClone(CUgraph* made, CUgraph old) {
  CUgraph graph = *made = copy_of(old, sizeof *old);
  for (size_t i = 0; i < old->count; i++) {
    (graph->nodes[i] = copy_of(old->nodes[i], sizeof **old->nodes))->original = old->nodes[i];
    if (tool.cloned) tool.cloned(old, old->nodes[i], graph->nodes[i]);
  }
  for (size_t e = 0; e < old->edges; e++) graph->from[e] = twin(graph, old->from[e]), graph->to[e] = twin(graph, old->to[e]);
  return 0;
}
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  if (nodes) memcpy(nodes, graph->nodes, *count * sizeof *nodes);
  return *count = graph->count, 0;
}
CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data, size_t* count) {
  if (from) memcpy(from, graph->from, *count * sizeof *from), memcpy(to, graph->to, *count * sizeof *to);
  return *count = graph->edges, 0;
}
CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData* data, size_t count) {
  for (size_t e = 0; e < count; e++) graph->from[graph->edges] = from[e], graph->to[graph->edges++] = to[e];
  return 0;
}
CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData* data, size_t count) {
  return count == graph->edges ? graph->edges = 0 : CUDA_ERROR_NOT_SUPPORTED;
}
CUresult cuGraphAddKernelNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count, const CUDA_KERNEL_NODE_PARAMS* params) {
  struct CUgraphNode_st node = kernel_node(params);
  *made = graph->nodes[graph->count++] = copy_of(&node, sizeof node);
  for (size_t e = 0; e < count; e++) cuGraphAddDependencies(graph, after + e, made, 0, 1);
  return 0;
}
CUresult cuGraphAddMemFreeNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count, CUdeviceptr address) {
  return (*made = graph->nodes[graph->count++] = calloc(1, sizeof **made))->type = CU_GRAPH_NODE_TYPE_MEM_FREE, 0;
}
CUresult cuGraphNodeFindInClone(CUgraphNode* found, CUgraphNode original, CUgraph graph) { return *found = twin(graph, original), 0; }
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) { return *type = node->type, 0; }
CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* params) { return *params = node->kernel, 0; }
CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* params) {
  return node->kernel = *params, node->argument = kernel_node(params).argument, 0;
}
CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID which, CUkernelNodeAttrValue* value) { return 0; }
CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* params) { return *params = node->fill, 0; }
CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* params) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) { return CUDA_ERROR_NOT_SUPPORTED; }

// An instantiated graph is a clone. A change must not reach the launches before it.
CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long flags) { return cuGraphClone((CUgraph*)exec, graph); }
CUresult cuGraphUpload(CUgraphExec exec, CUstream stream) { return 0; }
CUresult cuGraphExecDestroy(CUgraphExec exec) { return 0; }
CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) { return issue(stream, (Op){GRAPH, .target = exec}); }
CUresult cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned is_enabled) {
  return advance(), twin((CUgraph)exec, node)->is_disabled = !is_enabled, 0;
}
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* params) {
  return advance(), cuGraphKernelNodeSetParams(twin((CUgraph)exec, node), params);
}
CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  advance();
  for (size_t i = 0; i < graph->count; i++) {
    CUgraphNode node = ((CUgraph)exec)->nodes[i];
    node->kernel = graph->nodes[i]->kernel, node->argument = graph->nodes[i]->argument;
  }
  return 0;
}

#else

static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_CallbackFunc callback;
static void* callback_data;
static int is_subscribed, is_tracing;

static void deliver(const void* record, size_t size) {
  uint8_t* buffer;
  size_t room, most;
  request(&buffer, &room, &most);
  complete(NULL, 0, memcpy(buffer, record, size), room, size);
}

static int calling(uint32_t correlation) {
  CUpti_CallbackData data = {.correlationId = correlation};
  if (callback) callback(callback_data, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemsetD32Async, &data);
  return is_tracing;
}

static void cloned(CUgraph graph, CUgraphNode original, CUgraphNode copy) {
  CUpti_GraphData nodes = {.originalGraph = graph, .node = copy, .originalNode = original};
  if (callback) callback(callback_data, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &(CUpti_ResourceData){.resourceDescriptor = &nodes});
}

static void ran(const CUDA_KERNEL_NODE_PARAMS* it, size_t words, uint64_t start, uint64_t end, int stream, uint32_t correlation, CUgraphNode node) {
#define WHEN .start = start, .end = end, .streamId = stream, .correlationId = correlation, .graphNodeId = (uint64_t)node
  if (!it->func) return deliver(&(CUpti_ActivityMemset4){CUPTI_ACTIVITY_KIND_MEMSET, WHEN, .bytes = 4 * words}, sizeof(CUpti_ActivityMemset4));
  deliver(&(CUpti_ActivityKernel10){CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, WHEN, .name = it->func->name, .gridX = it->gridDimX, .gridY = 1,
                                    .gridZ = 1, .blockX = it->blockDimX, .blockY = 1, .blockZ = 1, .registersPerThread = 40},
          sizeof(CUpti_ActivityKernel10));
}

CUptiResult cuptiGetVersion(uint32_t* version) { return *version = 130001, 0; }
CUptiResult cuptiProfilerInitialize(void* params) { return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES; }
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc function, void* data) {
  // As on an H200, where it would wait for that kernel and hold every launch back.
  if (simulated_kernel_spins()) abort();
  if (is_subscribed) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  return tool = (struct Tool){calling, cloned, ran}, is_subscribed = 1, callback = function, callback_data = data, 0;
}
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) { return callback = 0, is_subscribed = 0; }
CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) { return 0; }
CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId id) { return 0; }
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) { return *id = (uint64_t)node, 0; }
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t* size, void* value) { return 0; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return is_tracing = 1, 0; }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return is_tracing = 0; }
CUptiResult cuptiActivityFlushAll(uint32_t flags) { return 0; }
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc a, CUpti_BuffersCallbackCompleteFunc b) { return request = a, complete = b, 0; }
CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid, CUpti_Activity** record) {
  return *record ? CUPTI_ERROR_MAX_LIMIT_REACHED : (*record = (CUpti_Activity*)buffer, 0);
}

#endif
