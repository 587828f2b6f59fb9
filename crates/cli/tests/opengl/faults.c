/* Stands in for libEGL.so.1 and passes all on to it, until its contexts are lost at the tenth draw.
 * Then it answers as KHR_robustness says: results are available, and nothing else is written. */
#define GL_GLEXT_PROTOTYPES
#include <GL/gl.h>
#include <dlfcn.h>
#include <string.h>

static int draws;

static void *real(const char *name) {
    static void *(*look_up)(const char *);
    if (!look_up) look_up = dlsym(dlopen(REAL, RTLD_LAZY), "eglGetProcAddress");
    return look_up(name);
}

#define UNLESS_LOST(name, ...) if (draws < 10) ((__typeof__(&name))real(#name))(__VA_ARGS__)

static void draw(GLenum mode, GLint first, GLsizei count) {
    draws++;
    UNLESS_LOST(glDrawArrays, mode, first, count);
}

static void generate(GLsizei count, GLuint *names) { UNLESS_LOST(glGenQueries, count, names); }
static void result(GLuint query, GLenum name, GLuint64 *value) { UNLESS_LOST(glGetQueryObjectui64v, query, name, value); }

static void available(GLuint query, GLenum name, GLuint *value) {
    if (name == GL_QUERY_RESULT_AVAILABLE) *value = GL_TRUE;
    UNLESS_LOST(glGetQueryObjectuiv, query, name, value);
}

void *eglGetProcAddress(const char *name) {
    if (!strcmp(name, "glDrawArrays")) return draw;
    if (!strcmp(name, "glGenQueries")) return generate;
    if (!strcmp(name, "glGetQueryObjectui64v")) return result;
    if (!strcmp(name, "glGetQueryObjectuiv")) return available;
    return real(name);
}

#define PASS_ON(name) \
    void *name(long a, long b, long c, long d, long e) { \
        return ((void *(*)(long, long, long, long, long))real(#name))(a, b, c, d, e); \
    }
PASS_ON(eglGetPlatformDisplay) PASS_ON(eglInitialize) PASS_ON(eglChooseConfig) PASS_ON(eglBindAPI)
PASS_ON(eglCreateContext) PASS_ON(eglCreatePbufferSurface) PASS_ON(eglMakeCurrent) PASS_ON(eglGetCurrentContext)
