// Programs that timing by events and stamps could change or miscount. Each prints what its kernels
// worked out, which must be the same under gputally. Usage: hazards CASE

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call) \
  if (cudaError_t error = call) printf("line %d: %s\n", __LINE__, cudaGetErrorName(error)), exit(1)

using Word = unsigned long long;
static Word* words;

// The result depends on the order of the launches, and on each one's argument.
__global__ void stir(Word* word, Word by) { *word = *word * 31 + by; }
__global__ void knead(Word* word, Word by) {
  for (int i = 0; i < 2000; i++) *word = *word * 7 + by;
}
__global__ void tally(Word* word) { atomicAdd(word, 1); }
__global__ void count_down(Word* word, cudaGraphConditionalHandle loop) { cudaGraphSetConditional(loop, ++*word % 5 != 0); }

// Its first launch makes the driver enlarge the stacks.
__global__ void deep(Word* word, int at) {
  volatile char stack[40000];
  for (int i = 0; i < 40000; i += 1000) stack[i] = i / 1000;
  *word += stack[at];
}

// In clocks: a fifth of a second.
__device__ long long patience = 400000000;

// Waits until all have come, or its patience ends.
__global__ void meet(Word* come, Word all, Word* gave_up) {
  atomicAdd(come, 1);
  for (long long start = clock64(); *(volatile Word*)come < all;) {
    if (clock64() - start > patience) return (void)atomicAdd(gave_up, 1);
  }
}

static cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

template <class Work>
static cudaGraph_t captured(cudaStream_t stream, Work work) {
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  work();
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

static cudaGraphExec_t instantiated(cudaGraph_t graph) {
  cudaGraphExec_t exec;
  CHECK(cudaGraphInstantiate(&exec, graph, 0));
  return exec;
}

static void replay(cudaGraphExec_t exec, cudaStream_t stream, int times) {
  while (times--) CHECK(cudaGraphLaunch(exec, stream));
}

static void updated() {
  cudaStream_t stream = new_stream(), other = new_stream();
  auto chain = [&](Word by) {
    return captured(stream, [&] {
      for (int i = 0; i < 30; i++) stir<<<1, 1, 0, stream>>>(words, by + i);
      cudaMemcpyAsync(words + 1, words, 8, cudaMemcpyDeviceToDevice, stream);
      cudaMemsetAsync(words + 2, by, 8, stream);
    });
  };
  cudaGraph_t graph = chain(1);
  cudaGraphExec_t exec = instantiated(graph);
  cudaGraphNode_t first;
  size_t count = 1;
  CHECK(cudaGraphGetRootNodes(graph, &first, &count));
  for (Word round = 0; round < 100; round++) {
    void* arguments[] = {&words, &round};
    cudaKernelNodeParams params = {round % 2 ? (void*)knead : (void*)stir, 1, 1, 0, arguments};
    CHECK(cudaGraphExecKernelNodeSetParams(exec, first, &params));
    CHECK(cudaGraphNodeSetEnabled(exec, first, round % 5 != 3));
    replay(exec, round % 3 ? stream : other, 7);
  }
  for (Word round = 0; round < 50; round++) {
    cudaGraphExecUpdateResultInfo info;
    cudaGraph_t next = chain(round);
    CHECK(cudaGraphExecUpdate(exec, next, &info));
    CHECK(cudaGraphDestroy(next));
    replay(exec, stream, 3);
  }
  CHECK(cudaGraphExecDestroy(exec));
}

static void nested() {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph, child = captured(stream, [&] {
    stir<<<1, 1, 0, stream>>>(words, 1);
    knead<<<1, 1, 0, stream>>>(words, 2);
  });
  cudaGraphNode_t nodes[4];
  Word *come = words + 1, *gave_up = words + 2, all = 2;
  void* arguments[] = {&come, &all, &gave_up};
  cudaKernelNodeParams peer = {(void*)meet, 1, 1, 0, arguments};
  cudaMemsetParams reset = {come, 0, 0, 4, 2, 1};
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddChildGraphNode(nodes, graph, nullptr, 0, child));
  for (int i : {1, 2}) CHECK(cudaGraphAddKernelNode(nodes + i, graph, nodes, 1, &peer));
  CHECK(cudaGraphAddMemsetNode(nodes + 3, graph, nodes + 1, 2, &reset));
  replay(instantiated(graph), stream, 10);
}

static void conditional() {
  cudaStream_t stream = new_stream();
  for (int i = 0; i < 100; i++) stir<<<1, 1, 0, stream>>>(words + 1, i);
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  loop.conditional.type = cudaGraphCondTypeWhile, loop.conditional.size = 1;
  CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  void* arguments[] = {&words, &loop.conditional.handle};
  cudaKernelNodeParams body = {(void*)count_down, 1, 1, 0, arguments};
  CHECK(cudaGraphAddKernelNode(&node, loop.conditional.phGraph_out[0], nullptr, 0, &body));
  replay(instantiated(graph), stream, 10);
  for (int i = 0; i < 100; i++) stir<<<1, 1, 0, stream>>>(words + 1, i);
}

static void peers(int count) {
  std::vector<cudaStream_t> streams;
  for (int i = 0; i < count; i++) streams.push_back(new_stream());
  for (Word round = 1; round <= 3; round++) {
    for (cudaStream_t stream : streams) meet<<<1, 1, 0, stream>>>(words, round * count, words + 1);
    CHECK(cudaDeviceSynchronize());
  }
}

// So that a slow start of CUPTI or of a thread is not taken for a hang.
static void wait_longer() {
  long long clocks = 6000000000;
  CHECK(cudaMemcpyToSymbol(patience, &clocks, sizeof clocks));
  CHECK(cudaDeviceSynchronize());
}

// Each stream is made while the kernels before it already wait.
static void late_peers(int count) {
  wait_longer();
  for (int i = 0; i < count; i++) meet<<<1, 1, 0, new_stream()>>>(words, count, words + 1);
}

// The same in each thread's own stream, which no call makes.
static void thread_peers(int count, int rounds) {
  wait_longer();
  std::atomic<int> launched{0};
  std::vector<std::thread> all;
  for (int i = 0; i < count; i++) {
    all.emplace_back([&] {
      for (int due = count; due <= count * rounds; due += count) {
        meet<<<1, 1, 0, cudaStreamPerThread>>>(words, due, words + 1);
        for (launched++; launched < due;) std::this_thread::yield();
        CHECK(cudaStreamSynchronize(cudaStreamPerThread));
      }
    });
  }
  for (std::thread& thread : all) thread.join();
}

// A kernel waits while the program does this.
static void beside_resident(void (*work)(cudaStream_t)) {
  wait_longer();
  // Loading a kernel at its first launch would wait for the resident one.
  tally<<<1, 1>>>(words + 2), stir<<<1, 1>>>(words + 3, 1);
  CHECK(cudaDeviceSynchronize());
  cudaStream_t stream = new_stream();
  meet<<<1, 1, 0, new_stream()>>>(words, 2, words + 1);
  work(stream);
  tally<<<1, 1, 0, stream>>>(words);
  CHECK(cudaDeviceSynchronize());
  stir<<<1, 1>>>(words + 3, 2);
}

static void graphs_and_streams(cudaStream_t stream) {
  for (int round = 0; round < 24; round++) {
    cudaGraphExec_t exec = instantiated(captured(stream, [&] { stir<<<1, 1, 0, stream>>>(words + 3, round); }));
    replay(exec, stream, 3);
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(exec));
    tally<<<1, 1, 0, new_stream()>>>(words + 2);
  }
}

static void batch_of_copies(cudaStream_t stream) {
  void *to = words + 4, *from = words + 3;
  size_t bytes = sizeof *words, first = 0;
  cudaMemcpyAttributes in_order = {cudaMemcpySrcAccessOrderStream};
  CHECK(cudaMemcpyBatchAsync(&to, &from, &bytes, 1, &in_order, &first, 1, stream));
}

// Many streams are made within a capture, and a second capture is spoilt.
static void captures() {
  cudaStream_t stream = new_stream();
  stir<<<1, 1, 0, stream>>>(words + 2, 1);
  replay(instantiated(captured(stream, [&] {
    for (int i = 0; i < 8; i++) new_stream(), stir<<<1, 1, 0, stream>>>(words + 2, i);
  })), stream, 3);
  cudaGraph_t none;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  cudaStreamSynchronize(stream), cudaStreamEndCapture(stream, &none);
  printf("%s ", cudaGetErrorName(cudaGetLastError()));
  conditional();
}

static void graph_peers(int count) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  Word *gave_up = words + 1, all = count;
  void* arguments[] = {&words, &all, &gave_up};
  cudaKernelNodeParams peer = {(void*)meet, 1, 1, 0, arguments};
  CHECK(cudaGraphCreate(&graph, 0));
  while (count--) CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &peer));
  replay(instantiated(graph), new_stream(), 1);
}

// Each thread launches into a stream that all share, and captures and replays in one of its own.
static void threads() {
  cudaStream_t shared = new_stream();
  static std::mutex making_graphs;
  std::vector<std::thread> all;
  tally<<<1, 1>>>(words), stir<<<1, 1>>>(words, 1), knead<<<1, 1>>>(words, 1);
  CHECK(cudaDeviceSynchronize());
  for (int index = 1; index <= 4; index++) {
    all.emplace_back([=, own = new_stream()] {
      for (int round = 0; round < 30; round++) {
        for (int i = 0; i < 300; i++) tally<<<1, 1, 0, shared>>>(words);
        stir<<<1, 1, 0, cudaStreamPerThread>>>(words + 4 + index, round);
        making_graphs.lock();
        cudaGraphExec_t exec = instantiated(captured(own, [&] { knead<<<1, 1, 0, own>>>(words + index, round); }));
        making_graphs.unlock();
        replay(exec, own, 3);
      }
      CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  }
  for (std::thread& thread : all) thread.join();
}

static void allocate() {
  CHECK(cudaMalloc(&words, 4096));
  CHECK(cudaMemset(words, 0, 4096));
  CHECK(cudaDeviceSynchronize());
}

static void awkward() {
  for (int round = 0; round < 3; round++) {
    CHECK(cudaDeviceReset());
    allocate();
    stir<<<1, 1>>>(words, 1);
    for (int i = 0; i < 3; i++) deep<<<1, 1>>>(words, 5000);
    cudaStream_t stream = new_stream();
    replay(instantiated(captured(stream, [&] { stir<<<1, 1, 0, stream>>>(words + 1, 2); })), stream, 5);
    Word plane[4][4] = {{1, 2}, {3, 4}};
    CHECK(cudaMemcpy2D(words + 4, 16, plane, 32, 16, 2, cudaMemcpyDefault));
    CHECK(cudaDeviceSynchronize());
  }
}

int main(int, char** argv) {
  std::string name = argv[1];
  allocate();
  if (name == "updated") updated();
  if (name == "nested") nested();
  if (name == "conditional") conditional();
  if (name == "peers") peers(atoi(argv[2]));
  if (name == "late-peers") late_peers(atoi(argv[2]));
  if (name == "resident") beside_resident(graphs_and_streams);
  if (name == "resident-batch") beside_resident(batch_of_copies);
  if (name == "captures") captures();
  if (name == "thread-peers") thread_peers(atoi(argv[2]), atoi(argv[3]));
  if (name == "graph-peers") graph_peers(atoi(argv[2]));
  if (name == "threads") threads();
  if (name == "awkward") awkward();
  CHECK(cudaDeviceSynchronize());
  Word result[9];
  CHECK(cudaMemcpy(result, words, sizeof result, cudaMemcpyDeviceToHost));
  for (Word word : result) printf("%llx ", word);
  fflush(stdout);
  _exit(0);
}
