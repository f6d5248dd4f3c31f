// Counts its own allocations, leaks and peak. Build it with -fno-builtin, so that none is optimised away.

#include "truth.h"
#include <malloc.h>
#include <stdint.h>

enum Fate { FREED, AT_PEAK, LEAKED };

static void made(const char *line, long count, long bytes, enum Fate fate) {
    claim("allocs", line, count);
    claim("alloc-bytes", line, bytes);
    claim("peak-bytes", line, fate == FREED ? 0 : bytes);
    claim("leak-bytes", line, fate == LEAKED ? bytes : 0);
}

#define MAKES(bytes, fate, call) (made(HERE, 1, bytes, fate), call)
#define MAKES_NONE(call) (made(HERE, 0, 0, FREED), call)

static volatile size_t too_much = SIZE_MAX / 2;

static void every_entry(void) {
    void *block;
    free(MAKES(100, FREED, malloc(100)));
    free(MAKES(0, FREED, malloc(0)));
    free(MAKES(7 * 11, FREED, calloc(7, 11)));
    free(MAKES(200, FREED, memalign(64, 200)));
    free(MAKES(512, FREED, aligned_alloc(256, 512)));
    free(MAKES(300, FREED, valloc(300)));
    CHECK(MAKES(400, FREED, posix_memalign(&block, 4096, 400)) == 0 && (uintptr_t)block % 4096 == 0);
    free(block);
    free(MAKES(6, FREED, strdup("hello")));
    free(MAKES(1 << 20, FREED, malloc(1 << 20)));
    keep(MAKES(123, LEAKED, malloc(123)));
    keep(MAKES(456, LEAKED, memalign(128, 456)));
    CHECK(MAKES_NONE(malloc(too_much)) == NULL && errno == ENOMEM);
}

static void resize(void) {
    void *block = MAKES(10, FREED, realloc(NULL, 10));
    block = MAKES(12, FREED, realloc(block, 12));
    block = MAKES(500000, FREED, realloc(block, 500000));
    block = MAKES(30 * 3, LEAKED, reallocarray(block, 30, 3));
    // A block that could not grow is still there.
    CHECK(MAKES_NONE(realloc(block, too_much)) == NULL);
    block = MAKES(20, FREED, malloc(20));
    CHECK(MAKES_NONE(realloc(block, 0)) == NULL);
}

enum { THREADS = 16, BLOCKS = 50000 };
static void *_Atomic exchange[64];

// Most blocks are freed by another thread, which then gets the same address from malloc.
static void *churn(void *index) {
    unsigned seed = (uintptr_t)index;
    long bytes = 0;
    for (int left = BLOCKS; left > 0; left--) {
        size_t size = 1 + rand_r(&seed) % 200;
        void *_Atomic *slot = &exchange[rand_r(&seed) % COUNT(exchange)];
        bytes += size, free(__atomic_exchange_n(slot, malloc(size), __ATOMIC_ACQ_REL));
    }
    made("churn", BLOCKS, bytes, FREED);
    return NULL;
}

static void *leak(void *unused) {
    keep(MAKES(1000, LEAKED, malloc(1000)));
    return NULL;
}

int main(void) {
    every_entry();
    resize();
    run_threads(THREADS, churn);
    for (size_t slot = 0; slot < COUNT(exchange); slot++) free(exchange[slot]);
    run_threads(THREADS, leak);

    void *first = MAKES(5 << 20, AT_PEAK, malloc(5 << 20));
    free(MAKES(3 << 20, AT_PEAK, malloc(3 << 20)));
    free(first);
    // The largest block of all, but not at the peak.
    free(MAKES(7 << 20, FREED, malloc(7 << 20)));
}
