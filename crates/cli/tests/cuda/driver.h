// What the working driver shares with its CUPTI and its program.

// A kernel takes this long. The launch of one that waits is like one that must enlarge the stacks.
// One with peers does not end until so many such have been launched. Its blocks, if any, are all that fit on an SM.
struct CUfunc_st { const char* name; uint64_t ns; int waits_for_gpu, peers, blocks; };

// The one address of the program's that is the GPU's memory.
#define ON_DEVICE 4096

// Depends on each kernel that has run, on its argument, and on their order.
uint64_t simulated_result(void);
int simulated_kernel_spins(void);

extern struct Tool {
  int (*calling)(uint32_t correlation);
  void (*cloned)(CUgraph graph, CUgraphNode original, CUgraphNode copy);
  void (*ran)(const CUDA_KERNEL_NODE_PARAMS*, size_t words, uint64_t start, uint64_t end, int stream, uint32_t correlation, CUgraphNode);
} tool;
