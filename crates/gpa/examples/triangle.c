/* Counts the work of one OpenGL draw through the GPUPerfAPI library. It needs no window.
 *
 *     gputally gpa gpa --header
 *     cc triangle.c -Igpa -Lgpa -lGPUPerfAPIGL -lEGL -lGL -o triangle
 *     LD_LIBRARY_PATH=gpa ./triangle
 */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "gputally_gpa.h"

/* Every failure is explained to this callback, so the calls below are not checked one by one. */
static void on_error(GpaLoggingType type, const char* line) {
    (void)type;
    fprintf(stderr, "%s\n", line);
    exit(1);
}

static EGLContext make_context_current(void) {
    const EGLint size[] = {EGL_WIDTH, 64, EGL_HEIGHT, 64, EGL_NONE};
    const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT,
                             EGL_NONE};
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    EGLConfig config = NULL;
    EGLint configs;
    eglInitialize(display, NULL, NULL);
    eglChooseConfig(display, wanted, &config, 1, &configs);
    eglBindAPI(EGL_OPENGL_API);
    EGLSurface surface = eglCreatePbufferSurface(display, config, size);
    EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, NULL);
    eglMakeCurrent(display, surface, surface, context);
    return context;
}

/* One triangle that covers all 64 x 64 pixels. */
static void draw(void) {
    glBegin(GL_TRIANGLES);
    glVertex2f(-1, -1);
    glVertex2f(3, -1);
    glVertex2f(-1, 3);
    glEnd();
}

int main(void) {
    const char* counters[] = {"input_vertices", "input_primitives", "samples_passed"};
    enum { COUNTERS = 3, SAMPLE = 1 };
    GpaContextId context;
    GpaSessionId session;
    GpaUInt32 passes;
    GpaUInt64 values[COUNTERS];

    GpaRegisterLoggingCallback(kGpaLoggingError, on_error);
    GpaInitialize(kGpaInitializeDefaultBit);
    GpaOpenContext(make_context_current(), kGpaOpenContextClockModeNoneBit, &context);
    GpaCreateSession(context, kGpaSessionSampleTypeDiscreteCounter, &session);
    for (int i = 0; i < COUNTERS; i++) GpaEnableCounterByName(session, counters[i]);

    /* The same work is repeated in each pass, under the same sample id. */
    GpaGetPassCount(session, &passes);
    GpaBeginSession(session);
    for (GpaUInt32 pass = 0; pass < passes; pass++) {
        GpaCommandListId list = NULL;
        GpaBeginCommandList(session, pass, NULL, kGpaCommandListNone, &list);
        GpaBeginSample(SAMPLE, list);
        draw();
        GpaEndSample(list);
        GpaEndCommandList(list);
    }
    GpaEndSession(session);

    GpaGetSampleResult(session, SAMPLE, sizeof values, values);
    for (int i = 0; i < COUNTERS; i++) printf("%s %" PRIu64 "\n", counters[i], values[i]);

    GpaDeleteSession(session);
    GpaCloseContext(context);
    GpaDestroy();
    return 0;
}
