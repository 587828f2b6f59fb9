// Loads and stores of each width and stride, to check `uncoalesced` with `run --exact --counters memory`.

#include <cuda_runtime.h>

template <typename T, int kStride>
__global__ void load(const T* in, T* out) {
    const int i = blockIdx.x * 256 + threadIdx.x;
    out[i] = in[i * kStride];
}

template <typename T, int kStride>
__global__ void store(const T* in, T* out) {
    const int i = blockIdx.x * 256 + threadIdx.x;
    out[i * kStride] = in[i];
}

#define LAUNCH(kernel, T, stride) kernel<T, stride><<<32768, 256>>>((T*)in, (T*)out)

int main() {
    void *in, *out;
    if (cudaMalloc(&in, 1 << 30) || cudaMalloc(&out, 1 << 30)) return 1;
    for (int step = 0; step < 60; ++step) {
        LAUNCH(load, short, 1);
        LAUNCH(load, float, 1);
        LAUNCH(load, float, 2);
        LAUNCH(load, float, 3);
        LAUNCH(load, float, 4);
        LAUNCH(load, float2, 1);
        LAUNCH(load, float2, 2);
        LAUNCH(load, float4, 1);
        LAUNCH(store, float, 2);
        LAUNCH(store, float, 4);
        if (cudaDeviceSynchronize()) return 1;
    }
}
