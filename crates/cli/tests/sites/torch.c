/* The few functions of PyTorch's autograd that the probe uses, with a backward pass on a thread. */

#include <pthread.h>
#include <stdint.h>

struct Counts { void *table; int strong, weak; };
struct Node { void *table, *weak[2]; uint64_t number, topological, has_parent, thread; };
struct SharedPointer { struct Node *node; struct Counts *counts; void *unused; };

static struct Node nodes[64];
static struct Counts counts = {.strong = 1};
static int node_count;
static __thread uint64_t next;
static __thread struct Node *current;
static void (*launch)(void);

uint64_t next_number(void) __asm__("_ZN2at15sequence_number17get_and_incrementEv");
uint64_t thread_id(void) __asm__("_ZN2at14RecordFunction15currentThreadIdEv");
int graph_task_id(void) __asm__("_ZN5torch8autograd25get_current_graph_task_idEv");
struct SharedPointer current_node(void) __asm__("_ZN5torch8autograd16get_current_nodeEv");
void begin(void *) __asm__("_ZN5torch8autograd6Engine30initialize_device_threads_poolEv");
void apply(void) __asm__("_ZN5torch8autograd9generated11MmBackward05applyEv");
void *execute(void *) __asm__("_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptr"
                              "INS0_9GraphTaskEES2_INS0_4NodeEEONS0_11InputBufferE");

uint64_t next_number(void) { return next++; }
uint64_t thread_id(void) { return 1; }
int graph_task_id(void) { return current ? 0 : -1; }
void begin(void *engine) { (void)engine; }
void apply(void) { launch(); }

struct SharedPointer current_node(void) {
    counts.strong++;
    return (struct SharedPointer){current, &counts};
}

void *execute(void *unused) {
    while (node_count > 0) {
        current = &nodes[--node_count];
        apply();
    }
    return unused;
}

/* An operation that launches nothing itself, as a view. A leaf's node has no number. */
void operation(int is_leaf) {
    nodes[node_count++] = (struct Node){.number = is_leaf ? UINT64_MAX : next_number(), .thread = 1};
}

/* Returns how many references to the nodes are left. */
int backward(void (*launcher)(void)) {
    pthread_t thread;
    launch = launcher;
    begin(0);
    pthread_create(&thread, 0, execute, 0);
    pthread_join(thread, 0);
    return counts.strong;
}
