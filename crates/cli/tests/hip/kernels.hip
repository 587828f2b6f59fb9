extern "C" __global__ void reverse(float* values) {
  __shared__ float tile[256];
  tile[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = tile[255 - threadIdx.x];
}

extern "C" __global__ void __launch_bounds__(256) hungry(float* values) {
  asm volatile("" ::: "v199");
#if __gfx90a__ || __gfx942__ || __gfx950__
  asm volatile("" ::: "a119");
#endif
}

extern "C" __global__ void fill(float* values) { values[threadIdx.x] = 1; }
extern "C" __global__ void scale(float* values) { values[threadIdx.x] *= 2; }
extern "C" __global__ void meet(float* values) { values[0] += 1; }
extern "C" __global__ void rccl_main_kernel(float* values) { values[1] += 1; }
