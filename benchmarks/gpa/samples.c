/* The cost of samples through libGPUPerfAPIGL.so, beside the same queries made by hand. */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "gputally_gpa.h"

enum { ROUNDS = 7 };

/* For each sample. */
typedef struct {
    double record_ns, read_ns, bytes;
} Cost;

/* The thread's CPU time, so that a busy machine matters less. */
static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static double heap_bytes(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

static void on_error(GpaLoggingType type, const char* line) {
    fprintf(stderr, "%s\n", line);
    exit(1);
}

static Cost by_hand(unsigned samples) {
    GLuint* queries = malloc(samples * sizeof *queries);
    GLuint64 value;
    double heap = heap_bytes(), start = now_ns();
    for (unsigned i = 0; i < samples; i++) {
        glGenQueries(1, &queries[i]);
        glBeginQuery(GL_VERTICES_SUBMITTED, queries[i]);
        glEndQuery(GL_VERTICES_SUBMITTED);
    }
    double recorded = now_ns(), bytes = heap_bytes() - heap;
    for (unsigned i = 0; i < samples; i++) glGetQueryObjectui64v(queries[i], GL_QUERY_RESULT, &value);
    glDeleteQueries(samples, queries);
    free(queries);
    return (Cost){(recorded - start) / samples, (now_ns() - recorded) / samples, bytes / samples};
}

static Cost through_library(GpaContextId context, unsigned samples) {
    GpaSessionId session;
    GpaCommandListId list = NULL;
    GpaUInt64 value;
    GpaCreateSession(context, kGpaSessionSampleTypeDiscreteCounter, &session);
    GpaEnableCounterByName(session, "input_vertices");
    GpaBeginSession(session);
    GpaBeginCommandList(session, 0, NULL, kGpaCommandListNone, &list);
    double heap = heap_bytes(), start = now_ns();
    for (unsigned i = 0; i < samples; i++) {
        GpaBeginSample(i, list);
        GpaEndSample(list);
    }
    double recorded = now_ns(), bytes = heap_bytes() - heap;
    GpaEndCommandList(list);
    GpaEndSession(session);
    for (unsigned i = 0; i < samples; i++) GpaGetSampleResult(session, i, sizeof value, &value);
    GpaDeleteSession(session);
    return (Cost){(recorded - start) / samples, (now_ns() - recorded) / samples, bytes / samples};
}

static void keep_least(Cost* best, Cost next) {
    if (next.record_ns < best->record_ns) best->record_ns = next.record_ns;
    if (next.read_ns < best->read_ns) best->read_ns = next.read_ns;
    best->bytes = next.bytes;
}

int main(void) {
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    eglInitialize(display, NULL, NULL);
    eglBindAPI(EGL_OPENGL_API);
    EGLContext native = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, NULL);
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, native);

    GpaContextId context;
    GpaRegisterLoggingCallback(kGpaLoggingError, on_error);
    GpaInitialize(kGpaInitializeDefaultBit);
    GpaOpenContext(native, kGpaOpenContextClockModeNoneBit, &context);
    printf("%s, least of %d rounds, for each sample\n", glGetString(GL_RENDERER), ROUNDS);
    puts("          begin and end, ns    read and delete, ns    bytes\n"
         "samples   by hand   library    by hand   library      by hand   library");
    for (unsigned samples = 1000; samples <= 100000; samples *= 10) {
        Cost hand = {1e18, 1e18}, library = hand;
        for (int round = 0; round < ROUNDS; round++) {
            keep_least(&hand, by_hand(samples));
            keep_least(&library, through_library(context, samples));
        }
        printf("%7u   %7.0f   %7.0f    %7.0f   %7.0f      %7.0f   %7.0f\n", samples, hand.record_ns,
               library.record_ns, hand.read_ns, library.read_ns, hand.bytes, library.bytes);
    }
    return GpaDestroy();
}
