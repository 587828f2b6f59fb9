// Small programs with one planted fault each, and their repaired twins, to test the findings.
//
//   nvcc -O3 -arch=native -lineinfo -o faults faults.cu
//   ./faults CASE faulty|repaired

#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <mma.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int kBlock = 256;
constexpr int kFloats = 1 << 26;  // 256 MiB, well beyond any L2 cache
constexpr int kSide = 2048;       // of the matrices

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Memory: a table is read where its entries could be computed.
template <bool kRepaired>
__global__ void sum_weights(const float4* table, float* out, int count) {
    float sum = 0;
    for (int i = thread_index(); i < count; i += gridDim.x * blockDim.x) {
        const float4 w = kRepaired ? make_float4(i, i + 1, i + 2, i + 3) : table[i];
        sum += w.x + w.y + w.z + w.w;
    }
    out[thread_index()] = sum;
}

// Compute: a power is taken by repeated multiplication.
template <bool kRepaired>
__global__ void decay(const float* in, float* out, float factor) {
    constexpr int kSteps = 1024;
    float x = in[thread_index()];
    if (kRepaired) {
        x *= __powf(factor, kSteps);
    } else {
#pragma unroll 128
        for (int step = 0; step < kSteps; ++step) x = fmaf(x, factor, 1e-30f);
    }
    out[thread_index()] = x;
}

// A loop over the grid, which does the same work under any launch shape.
__global__ void scale(const float* in, float* out, int count) {
    for (int i = thread_index(); i < count; i += gridDim.x * blockDim.x) out[i] = 2 * in[i];
}

// Bank conflicts: a warp reads a column of a tile whose rows are as long as there are banks.
template <int kRow>
__global__ void sum_columns(const float* in, float* out) {
    __shared__ volatile float tile[32][kRow];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (int row = warp; row < 32; row += kBlock / 32) tile[row][lane] = in[thread_index()];
    __syncthreads();
    float sum = 0;
    for (int column = 0; column < 32; ++column) sum += tile[lane][column];
    out[thread_index()] = sum;
}

// Uncoalesced access: neighbouring threads read different rows.
template <bool kRepaired>
__global__ void gather(const float* in, float* out, int side) {
    const int i = thread_index();
    out[i] = in[kRepaired ? i : (i % side) * side + i / side];
}

// Tensor cores: one matrix product on the FP32 pipes, and one on the tensor cores.
__global__ void matmul_fp32(const float* a, const float* b, float* c) {
    __shared__ float tile_a[16][16], tile_b[16][16];
    const int x = threadIdx.x, y = threadIdx.y;
    const int row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int k = 0; k < kSide; k += 16) {
        tile_a[y][x] = a[row * kSide + k + x];
        tile_b[y][x] = b[(k + y) * kSide + column];
        __syncthreads();
        for (int i = 0; i < 16; ++i) sum += tile_a[y][i] * tile_b[i][x];
        __syncthreads();
    }
    c[row * kSide + column] = sum;
}

__global__ void matmul_fp16(const half* a, const half* b, float* c) {
    using namespace nvcuda::wmma;
    const int tile = thread_index() / 32;
    const int row = tile / (kSide / 16) * 16, column = tile % (kSide / 16) * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> from_a;
    fragment<matrix_b, 16, 16, 16, half, row_major> from_b;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0.0f);
    for (int k = 0; k < kSide; k += 16) {
        load_matrix_sync(from_a, a + row * kSide + k, kSide);
        load_matrix_sync(from_b, b + k * kSide + column, kSide);
        mma_sync(sum, from_a, from_b, sum);
    }
    store_matrix_sync(c + row * kSide + column, sum, kSide, mem_row_major);
}

static float *in, *out;

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "faults: %s\n", cudaGetErrorString(status));
    std::exit(1);
}

static void work_on_host(int microseconds) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
    while (std::chrono::steady_clock::now() < end) {
    }
}

static void memory(bool repaired) {
    const auto kernel = repaired ? sum_weights<true> : sum_weights<false>;
    kernel<<<4096, kBlock>>>(reinterpret_cast<float4*>(in), out, kFloats / 2);
}

static void compute(bool repaired) {
    const auto kernel = repaired ? decay<true> : decay<false>;
    kernel<<<kFloats / 4 / kBlock, kBlock>>>(in, out, 0.999f);
}

// The host prepares the next step either after the GPU has finished this one, or meanwhile.
static void idle(bool repaired) {
    scale<<<16384, kBlock>>>(in, out, 2 * kFloats);
    if (!repaired) check(cudaDeviceSynchronize());
    work_on_host(200);
}

static void tiny_launches(bool repaired) {
    constexpr int kPart = 1 << 18, kParts = 128;
    if (repaired) {
        scale<<<16384, kBlock>>>(in, out, kPart * kParts);
        return;
    }
    for (int part = 0; part < kParts; ++part) {
        scale<<<kPart / kBlock, kBlock>>>(in + part * kPart, out + part * kPart, kPart);
    }
}

static void small_grid(bool repaired) {
    scale<<<repaired ? 16384 : 8, 1024>>>(in, out, kFloats / 2);
}

// Shared memory that is never used leaves room for few blocks.
static void occupancy(bool repaired) {
    scale<<<16384, 64, repaired ? 0 : 48 << 10>>>(in, out, kFloats / 2);
}

static void tensor_cores(bool repaired) {
    if (repaired) {
        const half* halves = reinterpret_cast<half*>(in);
        matmul_fp16<<<kSide / 16 * kSide / 16 * 32 / kBlock, kBlock>>>(halves, halves, out);
    } else {
        matmul_fp32<<<dim3(kSide / 16, kSide / 16), dim3(16, 16)>>>(in, in, out);
    }
}

static void bank_conflicts(bool repaired) {
    const auto kernel = repaired ? sum_columns<33> : sum_columns<32>;
    kernel<<<kFloats / 8 / kBlock, kBlock>>>(in, out);
}

static void uncoalesced(bool repaired) {
    const auto kernel = repaired ? gather<true> : gather<false>;
    kernel<<<kFloats / kBlock, kBlock>>>(in, out, 1 << 13);
}

static const struct {
    const char* name;
    void (*step)(bool repaired);
} kCases[] = {
    {"memory", memory},           {"compute", compute},
    {"idle", idle},               {"tiny-launches", tiny_launches},
    {"small-grid", small_grid},   {"occupancy", occupancy},
    {"tensor-cores", tensor_cores}, {"bank-conflicts", bank_conflicts},
    {"uncoalesced", uncoalesced},
};

// Repeats a step for long enough that its counters can be sampled.
static void repeat(void (*step)(bool), bool repaired, double seconds) {
    check(cudaMalloc(&in, 2 * sizeof(float) * kFloats));
    check(cudaMalloc(&out, 2 * sizeof(float) * kFloats));
    // Not zeros, which memory may compress.
    check(cudaMemset(in, 0x2c, 2 * sizeof(float) * kFloats));
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    while (std::chrono::steady_clock::now() < end) {
        for (int i = 0; i < 50; ++i) step(repaired);
        check(cudaGetLastError());
        check(cudaDeviceSynchronize());
    }
}

int main(int argc, char** argv) {
    for (const auto& one : kCases) {
        if (argc < 3 || std::strcmp(argv[1], one.name) != 0) continue;
        const bool repaired = std::strcmp(argv[2], "repaired") == 0;
        if (!repaired && std::strcmp(argv[2], "faulty") != 0) break;
        repeat(one.step, repaired, argc > 3 ? std::atof(argv[3]) : 1.0);
        return 0;
    }
    std::fprintf(stderr, "usage: faults CASE faulty|repaired [SECONDS]\ncases:");
    for (const auto& one : kCases) std::fprintf(stderr, " %s", one.name);
    std::fprintf(stderr, "\n");
    return 2;
}
