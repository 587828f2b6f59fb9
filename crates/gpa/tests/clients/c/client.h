/* What the parts of the C client share: the table, the checks, and a workload for each API. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#define dlopen(path, flags) LoadLibraryA(path)
#define dlsym GetProcAddress
#else
#include <dlfcn.h>
#endif

#include <vulkan/vulkan.h>

#include "gputally_gpa.h"

extern GpaFunctionTable gpa;
extern int errors_logged;
extern char last_message[1024];

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
            exit(1); \
        } \
    } while (0)

/* The call returns this status, and logs one error if and only if the status is one. */
#define RETURNS(expected, call) \
    do { \
        int before = errors_logged, status = gpa.call; \
        if (status != (expected) || errors_logged - before != (status < 0)) { \
            fprintf(stderr, "%s:%d: %s gave %d, not %d, and logged %d errors\n", __FILE__, \
                    __LINE__, #call, status, expected, errors_logged - before); \
            exit(1); \
        } \
    } while (0)

#define OK(call) RETURNS(kGpaStatusOk, call)
#define REFUSED(error, call) RETURNS(kGpaStatusError##error, call)

#if GPA_RELEASE < 400
#define OWNER(context, session) (context)
#else
#define OWNER(context, session) (session)
#endif

typedef struct {
    /* Returns what GpaOpenContext takes. */
    void* (*open)(void);
    /* Returns a command list that is recording, or null where the list is implicit. */
    void* (*begin)(GpaCommandListType);
    void (*work)(void* commands, unsigned units);
    /* Ends the list, and runs it. */
    void (*submit)(void* commands);
    /* GPUPerfAPI's name of a counter, its portable name, and its value for a unit of work. */
    const char* counter;
    const char* portable_name;
    GpaUInt64 per_unit;
    GpaCommandListType list_type;
    /* Ends a secondary list, and executes it from a primary one. */
    void (*execute)(void* primary, void* secondary);
    /* Whether the API allows no query on a secondary list. */
    int secondary_is_blind;
} Workload;

extern const Workload egl_workload, glx_workload, wgl_workload, vulkan_workload, d3d11_workload,
    d3d12_workload;

void check_library(void);
void check_sessions(const Workload*, void* native);
void check_random_calls(const Workload*, void* native);
void check_direct3d_refusals(const Workload*, void* native);
void check_overflow(void* native);
void check_opencl(void);
void check_amd(void* native);
