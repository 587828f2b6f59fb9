// A simulated amdkfd, preloaded under the real ROCr and HIP. No shader runs: times and counts are planted.
//
// - A dispatch takes 2,000 ns, and 10 more for each workgroup. A copy takes 1,000 ns, and 1 more for 16 bytes.
// - Dispatches with 33 threads in a workgroup come in pairs, of which neither ends before both have begun.
// - SIMULATED_COUNTS, such as "SQ.4=0.5 TCC.38=2", is what an instance counts for each workgroup.
// - SIMULATED_TOPOLOGY is a folder that stands for the driver's in /sys. SIMULATED_DENIAL closes /dev/kfd.
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define PEEK(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define POKE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define ADDRESS(low, high) ((void *)((uint64_t)(high) << 32 | (low)))

enum { MOST_GPUS = 4, MOST_QUEUES = 256, MOST_EVENTS = 4096, FIRST_GPU_ID = 100 };

static struct gpu {
  atomic_ulong workgroups;  // Since its counters were reset, from any queue.
  uint32_t registers[0x4000];
} gpus[MOST_GPUS];

static struct queue {
  struct kfd_ioctl_create_queue_args made;
  atomic_int is_ending;
  pthread_t thread;
} queues[MOST_QUEUES];

static int memory = -1;
atomic_uint simulated_waiters;

static uint64_t clock_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void pass_until(uint64_t ns) {
  for (uint64_t at; (at = clock_ns()) < ns;)
    if (ns - at > 20000) usleep((ns - at) / 1000);
}

// Events.

static pthread_mutex_t event_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t event_news = PTHREAD_COND_INITIALIZER;
static char is_raised[MOST_EVENTS];

static void raise_event(uint32_t id) {
  pthread_mutex_lock(&event_lock);
  is_raised[id % MOST_EVENTS] = 1;
  pthread_cond_broadcast(&event_news);
  pthread_mutex_unlock(&event_lock);
}

// The runtime looks at its signals after any return, so a short time-out mends a lost wake-up.
static int await_events(struct kfd_event_data *events, unsigned count) {
  struct timespec limit;
  clock_gettime(CLOCK_MONOTONIC, &limit);
  limit.tv_nsec += 5000000;
  limit.tv_sec += limit.tv_nsec / 1000000000, limit.tv_nsec %= 1000000000;
  int found = 0;
  pthread_mutex_lock(&event_lock);
  do {
    for (unsigned i = 0; i < count; i++) {
      char *flag = &is_raised[events[i].event_id % MOST_EVENTS];
      found |= *flag, *flag = 0;
    }
  } while (!found && !pthread_cond_clockwait(&event_news, &event_lock, CLOCK_MONOTONIC, &limit));
  pthread_mutex_unlock(&event_lock);
  return found;
}

// Counters. The registers are those of gfx9, less 0xc000.

static const struct { const char *block; uint32_t select, low; } COUNTERS[] = {
  {"GRBM", 0x1840, 0x1040}, {"GRBM", 0x1841, 0x1043}, {"SQ", 0x19c0, 0x11c0},  {"SQ", 0x19c1, 0x11c2},
  {"SQ", 0x19c2, 0x11c4},   {"SQ", 0x19c3, 0x11c6},   {"SQ", 0x19c4, 0x11c8},  {"SQ", 0x19c5, 0x11ca},
  {"SQ", 0x19c6, 0x11cc},   {"SQ", 0x19c7, 0x11ce},   {"TCC", 0x1b80, 0x1380}, {"TCC", 0x1b82, 0x1382},
  {"TCC", 0x1b84, 0x1384},  {"TCC", 0x1b85, 0x1386},  {"TA", 0x1ac0, 0x12c0},  {"TA", 0x1ac2, 0x12c2},
};

static uint32_t read_register(struct gpu *gpu, uint32_t offset) {
  const char *planted = getenv("SIMULATED_COUNTS");
  for (unsigned i = 0; planted && i < sizeof COUNTERS / sizeof *COUNTERS; i++) {
    if (offset != COUNTERS[i].low && offset != COUNTERS[i].low + 1) continue;
    char name[32];
    int length = sprintf(name, "%s.%u=", COUNTERS[i].block, gpu->registers[COUNTERS[i].select] & 0x1ff);
    const char *entry = strstr(planted, name);
    uint64_t count = entry ? atof(entry + length) * gpu->workgroups : 0;
    return offset == COUNTERS[i].low ? count : count >> 32;
  }
  return 0;
}

static void run_pm4(struct gpu *gpu, const uint32_t *jump) {
  enum { COPY_DATA = 0x40, SET_UCONFIG_REG = 0x79, CP_PERFMON_CNTL = 0x1808, TO_MEMORY = 5 };
  const uint32_t *command = ADDRESS(jump[1] & ~3u, jump[2] & 0xffff), *end = command + (jump[3] & 0xfffff);
  for (; command < end; command += 2 + (*command >> 16 & 0x3fff)) {
    unsigned opcode = *command >> 8 & 0xff;
    if (opcode == SET_UCONFIG_REG) {
      gpu->registers[command[1] & 0x3fff] = command[2];
      if ((command[1] & 0x3fff) == CP_PERFMON_CNTL && (command[2] & 15) == 0) gpu->workgroups = 0;
    } else if (opcode == COPY_DATA && (command[1] >> 8 & 15) == TO_MEMORY) {
      *(uint32_t *)ADDRESS(command[4], command[5]) = read_register(gpu, command[2] - 0xc000);
    }
  }
}

// Queues.

static int64_t value_of(hsa_signal_t signal) { return PEEK(&((amd_signal_t *)signal.handle)->value); }

#define WAIT_WHILE(queue, condition) \
  for (unsigned nap_us = 10; !(queue)->is_ending && (condition); nap_us += nap_us < 300 ? 10 : 0) usleep(nap_us)

static int is_met(const hsa_amd_barrier_value_packet_t *barrier) {
  int64_t value = value_of(barrier->signal) & barrier->mask, wanted = barrier->value;
  return (int[]){value == wanted, value != wanted, value < wanted, value >= wanted}[barrier->cond & 3];
}

// Returns when the dispatch ends.
static uint64_t run_dispatch(struct queue *queue, const hsa_kernel_dispatch_packet_t *it, uint64_t start) {
  uint64_t workgroups = 1;
  for (int axis = 0; axis < 3; axis++) {
    uint64_t items = (&it->grid_size_x)[axis], size = (&it->workgroup_size_x)[axis] ?: 1;
    workgroups *= (items + size - 1) / size;
  }
  gpus[queue->made.gpu_id - FIRST_GPU_ID].workgroups += workgroups;
  if (it->workgroup_size_x != 33) return start + 2000 + 10 * workgroups;
  unsigned place = simulated_waiters++;
  WAIT_WHILE(queue, simulated_waiters <= (place | 1));
  return clock_ns() + 1000;
}

static void *run_packets(void *argument) {
  struct queue *queue = argument;
  uint64_t *read = (void *)queue->made.read_pointer_address, *write = (void *)queue->made.write_pointer_address;
  hsa_barrier_and_packet_t *ring = (void *)queue->made.ring_base_address;
  for (uint64_t next = 0;; POKE(read, ++next)) {
    hsa_barrier_and_packet_t *packet = &ring[next % (queue->made.ring_size / sizeof *ring)];
    WAIT_WHILE(queue, next >= PEEK(write) || (PEEK(&packet->header) & 0xff) == HSA_PACKET_TYPE_INVALID);
    if (queue->is_ending) return 0;
    unsigned type = packet->header & 0xff, format = packet->reserved0 & 0xff;
    if (type == HSA_PACKET_TYPE_BARRIER_AND) {
      for (int i = 0; i < 5; i++) WAIT_WHILE(queue, packet->dep_signal[i].handle && value_of(packet->dep_signal[i]));
    } else if (type == HSA_PACKET_TYPE_VENDOR_SPECIFIC && format == HSA_AMD_PACKET_TYPE_BARRIER_VALUE) {
      WAIT_WHILE(queue, packet->dep_signal[0].handle && !is_met((void *)packet));
    } else if (type == HSA_PACKET_TYPE_VENDOR_SPECIFIC && format == 1) {
      run_pm4(&gpus[queue->made.gpu_id - FIRST_GPU_ID], (uint32_t *)packet + 1);
    }
    uint64_t start = clock_ns();
    uint64_t end = type == HSA_PACKET_TYPE_KERNEL_DISPATCH ? run_dispatch(queue, (void *)packet, start) : start;
    pass_until(end);
    amd_signal_t *signal = (void *)packet->completion_signal.handle;
    POKE(&packet->header, HSA_PACKET_TYPE_INVALID);
    if (!signal) continue;
    uint32_t event = signal->event_mailbox_ptr ? signal->event_id : 0;
    signal->start_ts = start, signal->end_ts = end;
    __atomic_fetch_sub(&signal->value, 1, __ATOMIC_RELEASE);
    if (event) raise_event(event);
  }
}

// A copy engine. Its clock runs only with its copies, from the stamp before them.
static void *run_sdma(void *argument) {
  enum { NOP = 0, COPY = 1, FENCE = 5, TRAP = 6, POLL = 8, ATOMIC = 10, FILL = 11, STAMP = 13, GCR = 17 };
  struct queue *queue = argument;
  uint64_t *read = (void *)queue->made.read_pointer_address, *write = (void *)queue->made.write_pointer_address;
  uint64_t stamp = 0, has_copied = 0;
  for (uint64_t next = 0, words;; POKE(read, next += 4 * words)) {
    WAIT_WHILE(queue, next >= PEEK(write));
    if (queue->is_ending) return 0;
    uint32_t *command = (void *)(queue->made.ring_base_address + next % queue->made.ring_size);
    void *target = ADDRESS(command[1], command[2]);
    switch (*command & 0xff) {
      case NOP: words = 1 + (*command >> 16 & 0x3fff); break;
      case FENCE: words = 4, POKE((uint32_t *)target, command[3]); break;
      case TRAP: words = 2, raise_event(command[1]); break;
      case FILL: case GCR: words = 5; break;
      case ATOMIC: words = 8, __atomic_fetch_add((uint64_t *)target, (uint64_t)ADDRESS(command[3], command[4]), __ATOMIC_RELEASE); break;
      case POLL:
        words = 6;
        WAIT_WHILE(queue, *command >> 31 && (PEEK((uint32_t *)target) & command[4]) != command[3]);
        break;
      case STAMP:
        words = 3, stamp = has_copied ? stamp + 1000 : clock_ns(), has_copied = 0;
        pass_until(*(uint64_t *)target = stamp);
        break;
      case COPY:
        words = *command >> 8 & 0xff ? 13 : 7, has_copied = 1;
        if (words == 13) break;
        memcpy(ADDRESS(command[5], command[6]), ADDRESS(command[3], command[4]), command[1] + 1ull);
        stamp += (command[1] + 1ull) / 16;
        break;
      default: fprintf(stderr, "the simulated copy engine has no command %#x\n", *command), abort();
    }
    if ((*command & 0xff) == ATOMIC) has_copied = 0;
  }
}

// The driver's interface.

static unsigned gpu_count(void) {
  char path[512];
  unsigned count = 0;
  do snprintf(path, sizeof path, "%s/nodes/%u", getenv("SIMULATED_TOPOLOGY"), ++count);
  while (!access(path, F_OK));
  return count - 1;
}

static void answer(unsigned number, void *argument) {
  static atomic_ulong next_offset = 1 << 24;
  static atomic_uint next_event, next_queue;
  union {
    struct kfd_ioctl_get_version_args version;
    struct kfd_ioctl_get_process_apertures_new_args apertures;
    struct kfd_ioctl_get_clock_counters_args clocks;
    struct kfd_ioctl_set_xnack_mode_args xnack;
    struct kfd_ioctl_get_available_memory_args room;
    struct kfd_ioctl_alloc_memory_of_gpu_args allocation;
    struct kfd_ioctl_map_memory_to_gpu_args mapping;
    struct kfd_ioctl_create_event_args event;
    struct kfd_ioctl_set_event_args raising;
    struct kfd_ioctl_wait_events_args wait;
    struct kfd_ioctl_create_queue_args queue;
    struct kfd_ioctl_destroy_queue_args ending;
  } *it = argument;
  if (number == _IOC_NR(AMDKFD_IOC_GET_VERSION)) {
    it->version = (struct kfd_ioctl_get_version_args){1, 13};
  } else if (number == _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW)) {
    struct kfd_process_device_apertures *each = (void *)it->apertures.kfd_process_device_apertures_ptr;
    it->apertures.num_of_nodes = gpu_count();
    for (unsigned gpu = 0; each && gpu < it->apertures.num_of_nodes; gpu++)
      each[gpu] = (__typeof__(*each)){
          .lds_base = 1ull << 48, .lds_limit = (1ull << 48) + UINT32_MAX,
          .scratch_base = 2ull << 48, .scratch_limit = (2ull << 48) + UINT32_MAX,
          .gpuvm_base = 1 << 16, .gpuvm_limit = (1ull << 47) - 1, .gpu_id = FIRST_GPU_ID + gpu};
  } else if (number == _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS)) {
    it->clocks.gpu_clock_counter = it->clocks.cpu_clock_counter = it->clocks.system_clock_counter = clock_ns();
    it->clocks.system_clock_freq = 1000000000;
  } else if (number == _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE)) {
    it->xnack.xnack_enabled = 0;
  } else if (number == _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY)) {
    it->room.available = 16ull << 30;
  } else if (number == _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU)) {
    it->allocation.handle = it->allocation.mmap_offset = atomic_fetch_add(&next_offset, (it->allocation.size | 4095) + 1);
  } else if (number == _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU)) {
    it->mapping.n_success = it->mapping.n_devices;
  } else if (number == _IOC_NR(AMDKFD_IOC_CREATE_EVENT)) {
    it->event.event_id = it->event.event_trigger_data = it->event.event_slot_index = 1 + next_event++ % (MOST_EVENTS - 1);
    it->event.event_page_offset = 1 << 20;
  } else if (number == _IOC_NR(AMDKFD_IOC_SET_EVENT)) {
    raise_event(it->raising.event_id);
  } else if (number == _IOC_NR(AMDKFD_IOC_WAIT_EVENTS)) {
    int found = await_events((void *)it->wait.events_ptr, it->wait.num_events);
    it->wait.wait_result = found ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
  } else if (number == _IOC_NR(AMDKFD_IOC_CREATE_QUEUE)) {
    struct queue *queue = &queues[it->queue.queue_id = next_queue++];
    it->queue.doorbell_offset = (1 << 16) + 8 * it->queue.queue_id;
    queue->made = it->queue;
    int has_packets = it->queue.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL;
    pthread_create(&queue->thread, 0, has_packets ? run_packets : run_sdma, queue);
  } else if (number == _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE)) {
    queues[it->ending.queue_id].is_ending = 1;
    pthread_join(queues[it->ending.queue_id].thread, 0);
  }
}

int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  if (memory < 0 || _IOC_TYPE(request) != AMDKFD_IOCTL_BASE) return REAL(ioctl)(file, request, argument);
  answer(_IOC_NR(request), argument);
  return 0;
}

// Every device file is one sparse file, whose parts stand for all memory that the driver gives.
int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  if (strcmp(path, "/dev/kfd") && !strstr(path, "/dev/dri/renderD")) return REAL(open64)(path, flags, va_arg(rest, int));
  if (getenv("SIMULATED_DENIAL")) return errno = EACCES, -1;
  if (memory < 0 && ftruncate(memory = memfd_create("kfd", MFD_CLOEXEC), 1ull << 42)) return -1;
  return fcntl(memory, F_DUPFD_CLOEXEC, 0);
}
int open64(const char *, int, ...) __attribute__((alias("open")));
int __open_2(const char *path, int flags) { return open(path, flags, 0); }

static const char *in_topology(const char *path, char moved[static 512]) {
  static const char REAL_ONE[] = "/sys/devices/virtual/kfd/kfd/topology";
  if (strncmp(path, REAL_ONE, sizeof REAL_ONE - 1)) return path;
  snprintf(moved, 512, "%s%s", getenv("SIMULATED_TOPOLOGY"), path + sizeof REAL_ONE - 1);
  return moved;
}
FILE *fopen(const char *path, const char *mode) { return REAL(fopen)(in_topology(path, (char[512]){0}), mode); }
FILE *fopen64(const char *, const char *) __attribute__((alias("fopen")));
DIR *opendir(const char *path) { return REAL(opendir)(in_topology(path, (char[512]){0})); }

// The little that the runtime asks of libdrm.
int amdgpu_device_initialize(int file, uint32_t *major, uint32_t *minor, void **device) { return *device = gpus, 0; }
int amdgpu_device_deinitialize(void *device) { return 0; }
int amdgpu_device_get_fd(void *device) { return memory; }
const char *amdgpu_get_marketing_name(void *device) { return "Simulated GPU"; }
int amdgpu_query_info(void *device, unsigned question, unsigned bytes, void *out) { return memset(out, 0, bytes), 0; }
int amdgpu_query_gpu_info(void *device, uint32_t *out) {
  enum { FAMILY_AI = 141 };
  return memset(out, 0, 32), out[3] = FAMILY_AI, 0;
}
