// Stands in for libroctx64, which reports each call to one callback.
#include <stdint.h>

static int (*report)(uint32_t domain, uint32_t operation, void *data);
static __thread int depth;

static void tell(uint32_t operation, const char *message, uint64_t id) {
  struct { const char *message; uint64_t id; } data = {message, id};
  if (report) report(6, operation, &data);
}

void roctxRegisterTracerCallback(__typeof__(report) callback) { report = callback; }
int roctxRangePushA(const char *message) { return tell(1, message, 0), depth++; }
int roctxRangePop(void) { return tell(2, 0, 0), depth ? --depth : -1; }
uint64_t roctxRangeStartA(const char *message) { return tell(3, message, 77), 77; }
void roctxRangeStop(uint64_t id) { tell(4, 0, id); }
