/* Uses no OpenGL, and looks for it in each way that a program can. Then it runs a plug-in's `main`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

extern void glDrawArrays(void) __attribute__((weak));

int main(int count, char **words) {
    const char *names[] = {"glDrawArrays", "eglGetProcAddress", "glXSwapBuffers"};
    printf("weak %d\n", glDrawArrays != NULL);
    for (int i = 0; i < 3; i++) {
        int is_there = dlsym(RTLD_DEFAULT, names[i]) != NULL;
        printf("%d %s\n", is_there, dlerror());
    }
    if (count < 2) return 0;
    int (*run)(int, char **) = dlsym(dlopen(words[1], RTLD_LAZY | RTLD_LOCAL), "main");
    return run(count - 1, words + 1);
}
