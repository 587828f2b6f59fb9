/* Each line that launches says how often, and in which function. */

#include "launch.h"
#include <alloca.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define APART __attribute__((noinline))

static volatile int zero;

static inline __attribute__((always_inline)) void inlined(void) {
    LAUNCH(); /* 7 calls in inlined */
}

APART static void deep(int depth) {
    if (depth > 0)
        deep(depth - 1);
    else
        LAUNCH(); /* 2 calls in deep */
    zero = 0;
}

/* Its frame differs in size from call to call, and is realigned. */
APART static void elastic(int bytes) {
    _Alignas(64) volatile char aligned[64];
    volatile char *room = alloca(bytes + zero);
    room[0] = aligned[0] = 0;
    LAUNCH(); /* 20 calls in elastic */
}

static void *in_thread(void *unused) {
    for (int call = 0; call < 25 + zero; call++)
        LAUNCH(); /* 100 calls in in_thread */
    return unused;
}

static void in_fiber(void) {
    LAUNCH(); /* 3 calls in in_fiber */
}

static void run_fiber(size_t size) {
    char *stack = mmap(NULL, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t fiber, back;
    mprotect(stack + size, 4096, PROT_NONE);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    fiber.uc_link = &back;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&back, &fiber);
    munmap(stack, size + 4096);
}

static void from_generated_code(void) {
    LAUNCH(); /* 1 calls in from_generated_code */
}

/* Calls a function from code that has no unwind table. */
static void through_generated_code(void (*function)(void)) {
#ifdef __x86_64__
    const unsigned char code[] = {0x50, 0xff, 0xd7, 0x58, 0xc3};
#else
    const unsigned code[] = {0xa9bf7bfd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(page, page + sizeof code);
    ((void (*)(void (*)(void)))page)(function);
}

int main(void) {
    set_up();
    for (int round = 0; round < 30 + zero; round++) {
        LAUNCH(); /* 30 calls in main */
        if (round % 3 == 0)
            LAUNCH(); /* 10 calls in main */
    }
    for (int call = 0; call < 7; call++)
        inlined();
    deep(1000);
    deep(3);
    for (int call = 0; call < 20; call++)
        elastic(16 + 64 * (call % 5));
    pthread_t threads[4];
    for (int at = 0; at < 4; at++)
        pthread_create(&threads[at], NULL, in_thread, NULL);
    for (int at = 0; at < 4; at++)
        pthread_join(threads[at], NULL);
    for (int at = 1; at <= 3; at++)
        run_fiber(at << 20);
    through_generated_code(from_generated_code);
    return clFinish(queue);
}
