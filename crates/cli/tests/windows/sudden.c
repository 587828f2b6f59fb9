/* Dispatches 5 workgroups of 8 threads, and ends as a program with a static C runtime does. */
#include "client.h"

int main(void) {
    vulkan_workload.open();
    void* commands = vulkan_workload.begin(kGpaCommandListPrimary);
    vulkan_workload.work(commands, 5);
    vulkan_workload.submit(commands);
    ExitProcess(0x12345600);
}
