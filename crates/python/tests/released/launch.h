/* The command's tests/sites/launch.h over again, for its simulated CUDA driver. */

#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

static struct CUfunc_st kernel = {"idle", 2000};
static __typeof__(&cuLaunchKernel) looked_up;
static unsigned launches;

/* It is called in turn as linked and as looked up, from one place. */
#define LAUNCH() \
    ((launches++ % 2 ? looked_up : cuLaunchKernel)(&kernel, 10, 1, 1, 64, 1, 1, 0, 0, 0, 0) ? exit(2) : (void)0)
#define clFinish(queue) cuCtxSynchronize()

static inline void set_up(void) {
    /* RTLD_NEXT goes by the caller's address, which the probe's dlsym must not hide. */
    void *own = dlsym(RTLD_NEXT, "dlsym");
    Dl_info next;
    if (!dladdr(own, &next) || dlsym(RTLD_DEFAULT, "no_such_function") || !dlerror())
        exit(3);
    printf("glibc %s, then %s\n", gnu_get_libc_version(), next.dli_fname);
    looked_up = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    cuInit(0);
}
