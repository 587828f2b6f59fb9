/* A libGL.so.1 that words its driver as AMD's, since RenderDoc asks for no counters on Mesa. */
#include <GL/glx.h>
#include <dlfcn.h>
#include <string.h>

typedef void (*Function)(void);

static Function real(const char* name) {
    Function (*find)(const char*) = dlsym(dlopen("libGLX.so.0", RTLD_NOW), "glXGetProcAddress");
    return find(name);
}

static const char* get_string(GLenum name) {
    if (name == GL_VENDOR) return "ATI Technologies Inc.";
    if (name == GL_RENDERER) return "AMD Radeon";
    if (name == GL_VERSION) return "4.5.0 Core Profile Context";
    return ((const char* (*)(GLenum))real("glGetString"))(name);
}

static Function find(const char* name) {
    return strcmp(name, "glGetString") ? real(name) : (Function)get_string;
}

const GLubyte* glGetString(GLenum name) { return (const GLubyte*)get_string(name); }

Function glXGetProcAddress(const GLubyte* name) { return find((const char*)name); }

Function glXGetProcAddressARB(const GLubyte* name) { return find((const char*)name); }
