/* Loads each plug-in that it is given, in the place of the one before, and has it launch. */

#include "launch.h"
#include <dlfcn.h>

#ifdef PYTHON
const char *Py_GetVersion(void) { return PYTHON; }
#endif

int main(int count, char **plugins) {
    set_up();
    LAUNCH();
    for (int at = 1; at < count; at++) {
        void *plugin = dlopen(plugins[at], RTLD_NOW);
        ((void (*)(cl_command_queue, cl_kernel))dlsym(plugin, "work"))(queue, kernel);
        dlclose(plugin);
    }
    return clFinish(queue);
}
