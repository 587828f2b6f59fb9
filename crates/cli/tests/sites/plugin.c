/* The same instructions, at whichever line it is told. */

#include "launch.h"

void work(cl_command_queue queue, cl_kernel kernel) {
#line AT
    LAUNCH_ON(queue, kernel);
}
