/* OpenGL by EGL, GLX and WGL. A unit of work is one triangle. */
#include "client.h"

#ifdef _WIN32
#include <GL/gl.h>

static void* open_wgl(void) {
    const PIXELFORMATDESCRIPTOR wanted = {sizeof wanted, 1, PFD_DRAW_TO_WINDOW | PFD_SUPPORT_OPENGL};
    HDC surface = GetDC(CreateWindowA("STATIC", "", 0, 0, 0, 64, 64, NULL, NULL, NULL, NULL));
    CHECK(SetPixelFormat(surface, ChoosePixelFormat(surface, &wanted), &wanted));
    HGLRC context = wglCreateContext(surface);
    CHECK(wglMakeCurrent(surface, context));
    return context;
}
#else
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glx.h>

static void* open_egl(void) {
    const EGLint size[] = {EGL_WIDTH, 16, EGL_HEIGHT, 16, EGL_NONE};
    const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT,
                             EGL_NONE};
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    EGLConfig config;
    EGLint configs;
    CHECK(eglInitialize(display, NULL, NULL) && eglBindAPI(EGL_OPENGL_API));
    CHECK(eglChooseConfig(display, wanted, &config, 1, &configs) && configs == 1);
    EGLSurface surface = eglCreatePbufferSurface(display, config, size);
    EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, NULL);
    CHECK(eglMakeCurrent(display, surface, surface, context));
    return context;
}

static void* open_glx(void) {
    const int size[] = {GLX_PBUFFER_WIDTH, 16, GLX_PBUFFER_HEIGHT, 16, None};
    const int wanted[] = {GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, None};
    int count;
    Display* display = XOpenDisplay(NULL);
    CHECK(display);
    GLXFBConfig* configs = glXChooseFBConfig(display, DefaultScreen(display), wanted, &count);
    CHECK(configs);
    GLXPbuffer surface = glXCreatePbuffer(display, configs[0], size);
    GLXContext context = glXCreateNewContext(display, configs[0], GLX_RGBA_TYPE, NULL, True);
    CHECK(glXMakeContextCurrent(display, surface, surface, context));
    return context;
}

/* A buffer holds 4 points. Of 3 the need is known, and of 9 more it is only a bound. */
void check_overflow(void* native) {
    const char* source = "#version 130\nvoid main() { gl_Position = vec4(0, 0, 0, 1); }";
    const char* captured = "gl_Position";
    GLuint shader = glCreateShader(GL_VERTEX_SHADER), program = glCreateProgram(), buffer;
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
    glTransformFeedbackVaryings(program, 1, &captured, GL_INTERLEAVED_ATTRIBS);
    glLinkProgram(program);
    glUseProgram(program);
    glGenBuffers(1, &buffer);
    glBindBufferBase(GL_TRANSFORM_FEEDBACK_BUFFER, 0, buffer);
    glBufferData(GL_TRANSFORM_FEEDBACK_BUFFER, 4 * 4 * sizeof(float), NULL, GL_STREAM_READ);

    GpaContextId context;
    GpaSessionId session;
    GpaCommandListId list;
    GpaUInt64 needed;
    OK(GpaInitialize(kGpaInitializeDefaultBit));
    OK(GpaOpenContext(native, kGpaOpenContextClockModeNoneBit, &context));
    OK(GpaCreateSession(context, kGpaSessionSampleTypeDiscreteCounter, &session));
    OK(GpaEnableCounterByName(session, "PRIMSSTORAGENEED_S0"));
    OK(GpaBeginSession(session));
    OK(GpaBeginCommandList(session, 0, NULL, kGpaCommandListNone, &list));
    glBeginTransformFeedback(GL_POINTS);
    for (GpaUInt32 points = 3; points <= 9; points += 6) {
        OK(GpaBeginSample(points, list));
        glDrawArrays(GL_POINTS, 0, points);
        OK(GpaEndSample(list));
    }
    glEndTransformFeedback();
    glUseProgram(0);
    OK(GpaEndCommandList(list));
    OK(GpaEndSession(session));
    OK(GpaGetSampleResult(session, 3, sizeof needed, &needed));
    CHECK(needed == 3 && glGetError() == GL_NO_ERROR);
    REFUSED(ReadingSampleResult, GpaGetSampleResult(session, 9, sizeof needed, &needed));
    CHECK(strstr(last_message, "only an upper bound"));
    OK(GpaDeleteSession(session));
    OK(GpaCloseContext(context));
    OK(GpaDestroy());
}
#endif

static void* begin(GpaCommandListType type) { return NULL; }

static void work(void* commands, unsigned units) {
    glBegin(GL_TRIANGLES);
    for (unsigned unit = 0; unit < units; unit++) {
        glVertex2f(-1, -1);
        glVertex2f(1, -1);
        glVertex2f(-1, 1);
    }
    glEnd();
}

static void submit(void* commands) { CHECK(glGetError() == GL_NO_ERROR); }

#define WORKLOAD(open) \
    {open, begin, work, submit, "IAVERTICES", "input_vertices", 3, kGpaCommandListNone}

#ifdef _WIN32
const Workload wgl_workload = WORKLOAD(open_wgl);
#else
const Workload egl_workload = WORKLOAD(open_egl), glx_workload = WORKLOAD(open_glx);
#endif
