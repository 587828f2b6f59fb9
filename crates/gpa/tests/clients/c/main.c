/* A client of GPUPerfAPI: `client LIBRARY WAY-IN WORKLOAD`. Whatever the library writes to is
 * allocated at its exact size, so that AddressSanitizer sees one byte too many. */
#include "client.h"

GpaFunctionTable gpa;
int errors_logged;
char last_message[1024];

static void on_log(GpaLoggingType type, const char* line) {
    /* A callback may call the library. */
    CHECK(gpa.GpaGetStatusAsStr(kGpaStatusOk) && line[0]);
    if (getenv("SHOW_LOG")) fprintf(stderr, "%s\n", line);
    if (type == kGpaLoggingError) errors_logged++;
    snprintf(last_message, sizeof last_message, "%s", line);
}

static void* symbol(void* library, const char* prefix, const char* name) {
    char full[64];
    snprintf(full, sizeof full, "%s%s", prefix, name + strlen("Gpa"));
    void* address = dlsym(library, full);
    CHECK(address);
    return address;
}

static void fetch_table(GpaGetFuncTablePtrType get) {
    const GpaFunctionTable empty = GPA_EMPTY_FUNCTION_TABLE;
    GpaFunctionTable* table = malloc(sizeof *table);
    CHECK(get(NULL) == kGpaStatusErrorNullPointer);

    *table = empty;
    table->major_version = 2;
    CHECK(get(table) == kGpaStatusErrorLibLoadMajorVersionMismatch);
    CHECK(table->major_version > 2 && !table->GpaInitialize);

    *table = empty;
    table->minor_version = 4096;
    CHECK(get(table) == kGpaStatusErrorLibLoadMinorVersionMismatch);
    CHECK(table->minor_version == (GPA_RELEASE < 400 ? 400 : 584) && !table->GpaInitialize);

    *table = empty;
    CHECK(get(table) == kGpaStatusOk && table->major_version == GPA_RELEASE / 100);
    gpa = *table;
    free(table);
#define NOT_NULL(result, name, parameters) CHECK(gpa.name);
    GPA_FUNCTIONS(NOT_NULL)
}

static void fetch_symbols(void* library, const char* prefix) {
#define FETCH(result, name, parameters) gpa.name = (name##PtrType)symbol(library, prefix, #name);
    GPA_FUNCTIONS(FETCH)
}

#ifdef _WIN32
_Static_assert(sizeof(GpaUuid) == sizeof(GUID), "on Windows, GPUPerfAPI's UUID is a GUID");

static void check(const char* name) {
    const Workload* workload = !strcmp(name, "d3d11")   ? &d3d11_workload
                               : !strcmp(name, "d3d12") ? &d3d12_workload
                               : !strcmp(name, "wgl")   ? &wgl_workload
                                                        : &vulkan_workload;
    void* native = workload->open();
    check_library();
    check_sessions(workload, native);
    if (workload == &wgl_workload) check_random_calls(workload, native);
    if (!strncmp(name, "d3d", 3)) check_direct3d_refusals(workload, native);
}
#else
static void check(const char* name) {
    if (!strcmp(name, "opencl")) return check_opencl();
    if (!strcmp(name, "amd")) return check_amd(vulkan_workload.open());
    const Workload* workload = !strcmp(name, "egl")   ? &egl_workload
                               : !strcmp(name, "glx") ? &glx_workload
                                                      : &vulkan_workload;
    void* native = workload->open();
    check_library();
    check_sessions(workload, native);
    if (workload == &egl_workload) check_overflow(native);
    if (workload == &egl_workload) check_random_calls(workload, native);
}
#endif

int main(int count, char** arguments) {
    CHECK(count == 4);
    void* library = dlopen(arguments[1], RTLD_NOW);
    CHECK(library);
    const char* prefix = GPA_RELEASE < 308 ? "GPA_" : "Gpa";
    if (!strcmp(arguments[2], "table")) {
        fetch_table((GpaGetFuncTablePtrType)symbol(library, prefix, "GpaGetFuncTable"));
    } else {
        fetch_symbols(library, prefix);
    }

    CHECK(gpa.GpaRegisterLoggingCallback(kGpaLoggingError, NULL) == kGpaStatusErrorNullPointer);
    OK(GpaRegisterLoggingCallback(kGpaLoggingErrorAndMessage, on_log));
    check(arguments[3]);
    puts("passed");
    return 0;
}

void check_library(void) {
    const char* text;
    GpaContextId context;
    REFUSED(GpaNotInitialized, GpaDestroy());
    REFUSED(GpaNotInitialized, GpaOpenContext(&text, 0, &context));
    REFUSED(GpaNotInitialized, GpaBeginSession(NULL));
    REFUSED(InvalidParameter, GpaInitialize(0x40));
    OK(GpaInitialize(kGpaInitializeDefaultBit));
    REFUSED(GpaAlreadyInitialized, GpaInitialize(kGpaInitializeDefaultBit));
    OK(GpaDestroy());

    OK(GpaGetDataTypeAsStr(kGpaDataTypeUint64, &text));
    CHECK(!strcmp(text, "gpa_uint64"));
    OK(GpaGetUsageTypeAsStr(kGpaUsageTypeKilobytes, &text));
    CHECK(!strcmp(text, "kilobytes"));
    REFUSED(InvalidParameter, GpaGetDataTypeAsStr(2, &text));
    REFUSED(InvalidParameter, GpaGetUsageTypeAsStr(GPA_RELEASE < 303 ? 7 : 8, &text));
    REFUSED(NullPointer, GpaGetUsageTypeAsStr(kGpaUsageTypeRatio, NULL));
    CHECK(!strcmp(gpa.GpaGetStatusAsStr(kGpaStatusErrorNullPointer), "GPA Error: Null Pointer."));
    CHECK(strstr(gpa.GpaGetStatusAsStr(-1000), "Unknown"));

#if GPA_RELEASE >= 301
    GpaUInt32 major, minor, build, update;
    OK(GpaGetVersion(&major, &minor, &build, &update));
    CHECK(major * 100 + minor == GPA_RELEASE);
    REFUSED(NullPointer, GpaGetVersion(&major, &minor, NULL, &update));
#endif
}
