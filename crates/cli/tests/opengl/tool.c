/* A preloaded tool that stands in for draws and swaps, and has work of its own at each swap, as an
 * overlay has. With LOOKUPS it stands in for dlsym too. It passes nothing on by way of the probe's. */
#define _GNU_SOURCE
#include <GL/gl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int draws, swaps;

static void *look_up(void *library, const char *name) {
    const char *version = dlvsym(RTLD_DEFAULT, "dlopen", "GLIBC_2.17") ? "GLIBC_2.17" : "GLIBC_2.2.5";
    void *(*in_libc)(void *, const char *) = dlvsym(dlopen("libc.so.6", RTLD_LAZY), "dlsym", version);
    return in_libc(library, name);
}

static void *real(const char *name) {
    void *(*find)(const char *) = look_up(dlopen("libEGL.so.1", RTLD_LAZY), "eglGetProcAddress");
    return find(name);
}

void glDrawArrays(GLenum mode, GLint first, GLsizei count) {
    draws++;
    ((__typeof__(&glDrawArrays))real("glDrawArrays"))(mode, first, count);
}

unsigned eglSwapBuffers(void *display, void *surface) {
    swaps++;
    glClear(GL_DEPTH_BUFFER_BIT);
    return ((__typeof__(&eglSwapBuffers))real("eglSwapBuffers"))(display, surface);
}

#ifdef LOOKUPS
void *dlsym(void *library, const char *name) {
    return strcmp(name, "eglSwapBuffers") ? look_up(library, name) : eglSwapBuffers;
}
#endif

__attribute__((destructor)) static void tell(void) {
    if (swaps) printf("the tool saw %d draws and %d swaps\n", draws, swaps);
}
