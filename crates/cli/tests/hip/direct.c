// direct SCENARIO: uses ROCr with no HIP, as OpenMP's runtime does. Its last workgroups are partial.
#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) ({ int status = call; if (status) printf("%s gave %#x\n", #call, status), exit(1); })

static hsa_agent_t gpu;
static hsa_queue_t *queue;
static uint64_t kernel;

static hsa_status_t find_gpu(hsa_agent_t agent, void *unused) {
  hsa_device_type_t type;
  hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
  if (type == HSA_DEVICE_TYPE_GPU) gpu = agent;
  return HSA_STATUS_SUCCESS;
}

static void start(void) {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  hsa_executable_symbol_t symbol;
  CHECK(hsa_init());
  CHECK(hsa_iterate_agents(find_gpu, 0));
  CHECK(hsa_code_object_reader_create_from_file(open(getenv("KERNELS"), O_RDONLY), &reader));
  CHECK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, "", &executable));
  CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, "", 0));
  CHECK(hsa_executable_freeze(executable, ""));
  CHECK(hsa_executable_get_symbol_by_name(executable, "fill.kd", &gpu, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
  CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, 0, 0, UINT32_MAX, UINT32_MAX, &queue));
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
}

static void submit(uint32_t header, unsigned workgroups, hsa_signal_t signal) {
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) {}
  hsa_kernel_dispatch_packet_t *packet = (hsa_kernel_dispatch_packet_t *)queue->base_address + index % queue->size;
  *packet = (__typeof__(*packet)){HSA_PACKET_TYPE_INVALID, 1, 64, 1, 1, 0, 64 * workgroups - 1, 1, 1,
                                  .kernel_object = kernel, .completion_signal = signal};
  __atomic_store_n((uint32_t *)packet, header | 1 << HSA_PACKET_HEADER_BARRIER, __ATOMIC_RELEASE);
  hsa_signal_store_relaxed(queue->doorbell_signal, index);
}

enum { DISPATCH = HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << 16, UNKNOWN = HSA_PACKET_TYPE_VENDOR_SPECIFIC | 9 << 16 };

// It polls, so that the signal is used again before anything else has seen it fall.
static void run_and_poll(uint32_t header, unsigned workgroups, int launches, hsa_signal_t signal) {
  hsa_signal_store_screlease(signal, launches);
  for (int i = 0; i < launches; i++) submit(header, workgroups, signal);
  while (hsa_signal_load_scacquire(signal)) {}
}

static void work(const char *scenario) {
  hsa_signal_t signal, none = {0};
  start();
  CHECK(hsa_signal_create(0, 0, 0, &signal));
  if (!strcmp(scenario, "unknown")) run_and_poll(UNKNOWN, 1, 1, signal);
  if (!strcmp(scenario, "flood")) for (int i = 0; i < 1000; i++) submit(DISPATCH, 3000, none);
  if (!strcmp(scenario, "countdown")) run_and_poll(DISPATCH, 100000, 3, signal);
  for (int i = 0; i < 20; i++) run_and_poll(DISPATCH, i % 2 ? 100 : 200, 1, signal);
  hsa_amd_profiling_dispatch_time_t time;
  CHECK(hsa_amd_profiling_get_dispatch_time(gpu, signal, &time));
  printf("its last took %lu ns\n", time.end - time.start);
  CHECK(hsa_signal_destroy(signal));
  CHECK(hsa_queue_destroy(queue));
  CHECK(hsa_shut_down());
}

int main(int count, char **words) {
  if (!strcmp(words[1], "future")) {
    uint32_t table[16] = {99, sizeof table};
    ((_Bool (*)(void *, uint64_t, uint64_t, void *))dlsym(dlopen(getenv("HSA_TOOLS_LIB"), RTLD_NOW), "OnLoad"))(table, 99, 0, 0);
  } else if (!strcmp(words[1], "patient")) {
    printf("status %#x\n", hsa_init());
    usleep(500000);
  } else {
    work(words[1]);
    if (!strcmp(words[1], "twice")) work(words[1]);
  }
  puts("done");
}
