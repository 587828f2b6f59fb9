/* Preloaded into a program, this has RenderDoc capture its next frame to $CAPTURE. */
#include <dlfcn.h>
#include <renderdoc_app.h>
#include <stdlib.h>

__attribute__((constructor)) static void trigger(void) {
    RENDERDOC_API_1_1_2* api;
    pRENDERDOC_GetAPI get = (pRENDERDOC_GetAPI)dlsym(dlopen("librenderdoc.so", RTLD_NOW),
                                                     "RENDERDOC_GetAPI");
    get(eRENDERDOC_API_Version_1_1_2, (void**)&api);
    api->SetCaptureFilePathTemplate(getenv("CAPTURE"));
    api->TriggerCapture();
}
