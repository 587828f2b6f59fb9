// Another tool, which takes the queues as rocprofiler-sdk does. Under OTHER_TOOL_TRACES it gives
// each dispatch a signal of its own, and the one that it came with to a barrier.
#define AMD_INTERNAL_BUILD
#include <hsa_api_trace.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <vector>

static CoreApiTable core;
static AmdExtTable amd;
static std::atomic<int> dispatches;

static void handle(const void *packets, uint64_t count, uint64_t, void *, hsa_amd_queue_intercept_packet_writer write) {
  std::vector<hsa_barrier_and_packet_t> outgoing;
  for (uint64_t i = 0; i < count; i++) {
    outgoing.push_back(static_cast<const hsa_barrier_and_packet_t *>(packets)[i]);
    if ((outgoing.back().header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    dispatches++;
    if (!getenv("OTHER_TOOL_TRACES")) continue;
    hsa_barrier_and_packet_t barrier = {HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER};
    barrier.completion_signal = outgoing.back().completion_signal;
    core.hsa_signal_create_fn(1, 0, nullptr, &outgoing.back().completion_signal);
    outgoing.push_back(barrier);
  }
  write(outgoing.data(), outgoing.size());
}

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
  core = *table->core_, amd = *table->amd_ext_;
  table->core_->hsa_queue_create_fn = [](hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                         void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data,
                                         uint32_t scratch, uint32_t lds, hsa_queue_t **queue) {
    hsa_status_t status = amd.hsa_amd_queue_intercept_create_fn(agent, size, type, callback, data, scratch, lds, queue);
    return status ? status : amd.hsa_amd_queue_intercept_register_fn(*queue, handle, nullptr);
  };
  atexit([] { fprintf(stderr, "the other tool saw %d dispatches\n", dispatches.load()); });
  return true;
}
