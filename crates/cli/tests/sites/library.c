/* What the Python programs launch through. */

#include "launch.h"

void start(void) { set_up(); }
void launch(void) { LAUNCH(); }
void finish(void) { clFinish(queue); }
