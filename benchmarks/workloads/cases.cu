// Small CUDA programs whose counters are known by arithmetic, or that a profiler can harm.
//
//     nvcc -O2 -lineinfo -arch=native cases.cu -o cases && ./cases CASE [REPEATS]

#include <cuda_profiler_api.h>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr size_t kGiB = size_t{1} << 30;
constexpr int kBlock = 256;

template <typename T>
T* allocate(size_t bytes) {
  T* memory = nullptr;
  cudaMalloc(&memory, bytes);
  cudaMemset(memory, 0, bytes);
  return memory;
}

}  // namespace

__global__ void copy_kernel(const float4* from, float4* to) {
  size_t index = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  to[index] = from[index];
}

// One grid for every size, as a persistent kernel has.
__global__ void strided_copy(const float4* from, float4* to, size_t count) {
  size_t stride = gridDim.x * size_t{blockDim.x};
  for (size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x; i < count; i += stride) {
    to[i] = from[i];
  }
}

__global__ void scale(float* values, float factor) {
  size_t index = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  values[index] = values[index] * factor + 1.0f;
}

template <int kNumber>
__global__ void numbered(float* values) {
  values[threadIdx.x] = kNumber;
}

__global__ void wait_for_peer(volatile int* flags, int own, int round, int* gave_up) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  flags[own] = round;
  while (flags[1 - own] < round) {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    if (now - start > 1000000000) {
      atomicAdd(gave_up, 1);
      return;
    }
  }
}

__global__ void hot_loop(float* values, int rounds) {
  size_t index = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  float value = values[index];
  for (int round = 0; round < rounds; ++round) {
    value = __sinf(__expf(value * 0.5f)) + __cosf(value);  // the hot line
  }
  values[index] = value;
}

namespace {

void copy(int repeats) {
  auto *from = allocate<float4>(kGiB), *to = allocate<float4>(kGiB);
  for (int i = 0; i < repeats; ++i) copy_kernel<<<kGiB / 16 / kBlock, kBlock>>>(from, to);
}

// One copy of 1 GiB every 10 ms: 100 GiB/s each way, whatever the device's speed.
void paced_copy(int repeats) {
  auto *from = allocate<float4>(kGiB), *to = allocate<float4>(kGiB);
  auto next = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) {
    copy_kernel<<<kGiB / 16 / kBlock, kBlock>>>(from, to);
    cudaDeviceSynchronize();
    std::this_thread::sleep_until(next += std::chrono::milliseconds(10));
  }
}

// 100 MiB three times, then 1000 MiB, through one kernel and shape.
void unequal(int repeats) {
  auto *from = allocate<float4>(kGiB), *to = allocate<float4>(kGiB);
  for (int i = 0; i < 4 * repeats; ++i) {
    strided_copy<<<1024, kBlock>>>(from, to, (i % 4 == 3 ? 1000 : 100) * size_t{1 << 16});
  }
}

void peers(int repeats) {
  auto* flags = allocate<int>(3 * sizeof(int));
  auto* values = allocate<float>(1 << 24);
  cudaStream_t streams[2];
  for (auto& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  for (int round = 1; round <= repeats; ++round) {
    scale<<<(1 << 22) / kBlock, kBlock>>>(values, 0.5f);
    cudaDeviceSynchronize();
    for (int own : {0, 1}) wait_for_peer<<<1, 1, 0, streams[own]>>>(flags, own, round, flags + 2);
    cudaDeviceSynchronize();
  }
  int gave_up = -1;
  cudaMemcpy(&gave_up, flags + 2, sizeof(int), cudaMemcpyDeviceToHost);
  printf("gave up %d\n", gave_up);
}

// Prints a checksum of its results.
void hot(int repeats) {
  constexpr int kCount = 1 << 20;
  auto* values = allocate<float>(kCount * sizeof(float));
  for (int i = 0; i < repeats; ++i) {
    scale<<<kCount / kBlock, kBlock>>>(values, 0.5f);
    hot_loop<<<kCount / kBlock, kBlock>>>(values, 500);
  }
  std::vector<unsigned> bits(kCount);
  cudaMemcpy(bits.data(), values, kCount * sizeof(float), cudaMemcpyDeviceToHost);
  unsigned long long sum = 0;
  for (unsigned word : bits) sum = sum * 31 + word;
  printf("checksum %llx\n", sum);
}

void once(int) {
  auto *from = allocate<float4>(kGiB), *to = allocate<float4>(kGiB);
  copy_kernel<<<kGiB / 16 / kBlock, kBlock>>>(from, to);
  scale<<<(1 << 24) / kBlock, kBlock>>>(reinterpret_cast<float*>(to), 2.0f);
  hot_loop<<<1024, kBlock>>>(reinterpret_cast<float*>(to), 100);
}

void graph(int repeats) {
  auto *from = allocate<float4>(kGiB), *to = allocate<float4>(kGiB);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  copy_kernel<<<kGiB / 16 / kBlock, kBlock, 0, stream>>>(from, to);
  scale<<<(1 << 24) / kBlock, kBlock, 0, stream>>>(reinterpret_cast<float*>(to), 2.0f);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph, 0);
  cudaGraphLaunch(executable, stream);
  cudaProfilerStart();
  for (int i = 0; i < repeats; ++i) cudaGraphLaunch(executable, stream);
  cudaDeviceSynchronize();
  cudaProfilerStop();
}

// Each step runs `scale` in the range "forward", and `hot_loop` outside it. Half are marked.
void ranges(int repeats) {
  auto* values = allocate<float>(1 << 24);
  for (int i = 0; i < 2 * repeats; ++i) {
    if (i == repeats) cudaProfilerStart();
    nvtxRangePushA("step");
    nvtxRangePushA("forward");
    scale<<<(1 << 22) / kBlock, kBlock>>>(values, 0.5f);
    nvtxRangePop();
    hot_loop<<<1024, kBlock>>>(values, 100);
    nvtxRangePop();
  }
  cudaProfilerStop();
  scale<<<1, kBlock>>>(values, 0.5f);
}

// Each way of preferring L1 to shared memory, and none, launched directly and in a graph.
void carveouts(int) {
  auto* values = allocate<float>(1 << 20);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaLaunchAttribute tenth = {cudaLaunchAttributePreferredSharedMemoryCarveout};
  tenth.val.sharedMemCarveout = 10;
  cudaFuncSetAttribute(numbered<1>, cudaFuncAttributePreferredSharedMemoryCarveout, 25);
  cudaFuncSetCacheConfig(numbered<2>, cudaFuncCachePreferL1);
  cudaFuncSetCacheConfig(numbered<3>, cudaFuncCachePreferEqual);
  auto launch_all = [&](unsigned blocks) {
    for (auto kernel : {numbered<0>, numbered<1>, numbered<2>, numbered<3>, numbered<4>}) {
      cudaLaunchConfig_t launch = {blocks, 64, 15 << 10, stream, &tenth, kernel == numbered<4>};
      cudaLaunchKernelEx(&launch, kernel, values);
    }
  };
  launch_all(4000);
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  launch_all(4001);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&exec, graph, 0);
  cudaGraphLaunch(exec, stream);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<void(int)>> cases = {
      {"copy", copy}, {"paced-copy", paced_copy}, {"unequal", unequal}, {"peers", peers},
      {"hot", hot},   {"once", once},             {"graph", graph},     {"ranges", ranges},
      {"carveouts", carveouts}};
  auto chosen = argc > 1 ? cases.find(argv[1]) : cases.end();
  if (chosen == cases.end()) {
    fprintf(stderr, "usage: cases CASE [REPEATS], where CASE is one of:");
    for (const auto& each : cases) fprintf(stderr, " %s", each.first.c_str());
    fprintf(stderr, "\n");
    return 2;
  }
  chosen->second(argc > 2 ? atoi(argv[2]) : 100);
  cudaError_t error = cudaDeviceSynchronize();
  if (error == cudaSuccess) error = cudaGetLastError();
  if (error != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(error));
  return error != cudaSuccess;
}
