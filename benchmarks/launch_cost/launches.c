// Preloaded into PyTorch on a CPU, it launches a simulated kernel for each tensor that is made. The
// probe then meets stacks and cold caches like those of a real model.

#include <cuda.h>
#include <stddef.h>

#include "driver.h"

void* __libc_memalign(size_t alignment, size_t bytes);
__typeof__(cuLaunchKernel) launch_unhooked;

static struct CUfunc_st kernel = {"kernel", 2000};
static __thread int is_on;
int bypasses_hooks;
long launches;

void launch_from_this_thread(int on) { is_on = on; }

int posix_memalign(void** address, size_t alignment, size_t bytes) {
  if (is_on) {
    is_on = 0, launches++;
    (bypasses_hooks ? launch_unhooked : cuLaunchKernel)(&kernel, bytes / 64 + 1, 1, 1, 64, 1, 1, 0, 0, 0, 0);
    is_on = 1;
  }
  return *address = __libc_memalign(alignment, bytes), 0;
}
