/* Times frames of many draws in an EGL context with no window. It needs no header of OpenGL's.
 *
 *     frames DRAWS FRAMES SIDE [timed|counted]
 *
 * Each draw is a quad of SIDE x SIDE pixels. With `timed` or `counted`, the program itself makes
 * and reads the queries that gputally would, which shows what the driver takes for them. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void *(*look_up)(const char *);
#define FUNCTION(result, name, ...) result (*name)(__VA_ARGS__) = look_up(#name)

/* Samples passed, and the statistics of a program with only vertex and fragment shaders. */
static const unsigned TARGETS[] = {0x8914, 0x82EE, 0x82EF, 0x82F0, 0x82F6, 0x82F7, 0x82F4};
enum { COUNTS = sizeof TARGETS / sizeof *TARGETS, PER_DRAW = COUNTS + 2 };

static double now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int rising(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void *display, *surface;

static void open_context(void) {
    FUNCTION(unsigned, eglQueryDevicesEXT, int, void **, int *);
    FUNCTION(void *, eglGetPlatformDisplayEXT, unsigned, void *, int *);
    FUNCTION(unsigned, eglInitialize, void *, int *, int *);
    FUNCTION(unsigned, eglBindAPI, unsigned);
    FUNCTION(unsigned, eglChooseConfig, void *, int *, void **, int, int *);
    FUNCTION(void *, eglCreateContext, void *, void *, void *, int *);
    FUNCTION(void *, eglCreatePbufferSurface, void *, void *, int *);
    FUNCTION(unsigned, eglMakeCurrent, void *, void *, void *, void *);
    int count = 0, configs, pbuffer_and_opengl[] = {0x3033, 1, 0x3040, 8, 0x3024, 8, 0x3038};
    void *devices[16], *config;
    eglQueryDevicesEXT(16, devices, &count);
    for (int i = 0; i < count; i++) {
        display = eglGetPlatformDisplayEXT(0x313F, devices[i], NULL);
        if (!eglInitialize(display, NULL, NULL) || !eglBindAPI(0x30A2)) continue;
        if (!eglChooseConfig(display, pbuffer_and_opengl, &config, 1, &configs) || !configs) continue;
        surface = eglCreatePbufferSurface(display, config, (int[]){0x3057, 1920, 0x3056, 1080, 0x3038});
        if (eglMakeCurrent(display, surface, surface, eglCreateContext(display, config, NULL, NULL))) return;
    }
    fputs("no EGL device gives an OpenGL context\n", stderr);
    exit(1);
}

static void use_program(void) {
    FUNCTION(unsigned, glCreateProgram, void);
    FUNCTION(unsigned, glCreateShader, unsigned);
    FUNCTION(void, glShaderSource, unsigned, int, const char **, int *);
    FUNCTION(void, glCompileShader, unsigned);
    FUNCTION(void, glAttachShader, unsigned, unsigned);
    FUNCTION(void, glLinkProgram, unsigned);
    FUNCTION(void, glUseProgram, unsigned);
    const char *sources[] = {
        "#version 130\nvoid main() { gl_Position = vec4(ivec2(gl_VertexID & 1, gl_VertexID >> 1) * 2 - 1, 0, 1); }",
        "#version 130\nvoid main() { gl_FragColor = sin(gl_FragCoord * 0.1); }"};
    unsigned program = glCreateProgram();
    for (int i = 0; i < 2; i++) {
        unsigned shader = glCreateShader(0x8B31 - i);
        glShaderSource(shader, 1, &sources[i], NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
    }
    glLinkProgram(program);
    glUseProgram(program);
}

int main(int count, char **words) {
    void *egl = dlopen("libEGL.so.1", RTLD_LAZY);
    if (count < 4 || !egl) return fputs("usage: frames DRAWS FRAMES SIDE [timed|counted], with libEGL.so.1\n", stderr), 2;
    int draws = atoi(words[1]), frames = atoi(words[2]), side = atoi(words[3]);
    int is_timed = count > 4, counts = is_timed && !strcmp(words[4], "counted") ? COUNTS : 0;
    look_up = dlsym(egl, "eglGetProcAddress");
    open_context();
    use_program();
    FUNCTION(const char *, glGetString, unsigned);
    FUNCTION(unsigned, glGetError, void);
    FUNCTION(void, glViewport, int, int, int, int);
    FUNCTION(void, glDrawArrays, unsigned, int, int);
    FUNCTION(void, glFinish, void);
    FUNCTION(unsigned, eglSwapBuffers, void *, void *);
    FUNCTION(void, glGenQueries, int, unsigned *);
    FUNCTION(void, glBeginQuery, unsigned, unsigned);
    FUNCTION(void, glEndQuery, unsigned);
    FUNCTION(void, glQueryCounter, unsigned, unsigned);
    FUNCTION(void, glGetQueryObjectui64v, unsigned, unsigned, uint64_t *);
    unsigned (*queries)[PER_DRAW] = calloc(draws, sizeof *queries);
    double *times = calloc(frames, sizeof *times);
    uint64_t result;
    if (is_timed) glGenQueries(draws * PER_DRAW, *queries);
    glViewport(0, 0, side, side);
    for (int frame = 0; frame < frames; frame++) {
        double start = now_us();
        for (int draw = 0; draw < draws; draw++) {
            for (int i = 0; i < counts; i++) glBeginQuery(TARGETS[i], queries[draw][2 + i]);
            if (is_timed) glQueryCounter(queries[draw][0], 0x8E28);
            glDrawArrays(5, 0, 4);
            if (is_timed) glQueryCounter(queries[draw][1], 0x8E28);
            for (int i = 0; i < counts; i++) glEndQuery(TARGETS[i]);
        }
        glFinish();
        for (int draw = 0; is_timed && draw < draws; draw++) {
            glGetQueryObjectui64v(queries[draw][1 + counts], 0x8867, &result);
            for (int i = 0; i < 2 + counts; i++) glGetQueryObjectui64v(queries[draw][i], 0x8866, &result);
        }
        eglSwapBuffers(display, surface);
        times[frame] = now_us() - start;
    }
    double all = 0;
    for (int frame = 0; frame < frames; frame++) all += times[frame];
    qsort(times, frames, sizeof *times, rising);
    printf("median frame %.3f ms, mean %.3f ms, fastest %.3f us a draw, on %s\n", times[frames / 2] / 1e3,
           all / frames / 1e3, times[0] / draws, glGetString(0x1F01));
    return glGetError() != 0;
}
