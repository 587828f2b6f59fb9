#include "client.h"
void check_amd(void* native) {}
