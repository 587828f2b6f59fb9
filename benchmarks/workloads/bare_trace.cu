// An injection that has CUPTI trace kernels and copies and keeps nothing: what CUPTI itself costs.

#include <cupti.h>

#include <cstdlib>

static void request(uint8_t** buffer, size_t* size, size_t* most) {
  *buffer = static_cast<uint8_t*>(malloc(*size = 128 << 10));
  *most = 0;
}

static void complete(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t) { free(buffer); }

extern "C" int InitializeInjection() {
  cuptiActivityRegisterCallbacks(request, complete);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
  return 1;
}
