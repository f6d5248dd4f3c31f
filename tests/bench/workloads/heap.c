// Allocates and frees on 2^BITS stacks, chosen at random and each 12 frames deep. Usage: heap ALLOCATIONS BITS
#include <stdlib.h>

enum { DEPTH = 12, LIVE = 1024 };

static void *live[LIVE];
static volatile int side;

static void *descend(unsigned path, int depth, size_t size);

__attribute__((noinline)) static void *left(unsigned path, int depth, size_t size) {
    void *block = descend(path, depth, size);
    side = 0;
    return block;
}

__attribute__((noinline)) static void *right(unsigned path, int depth, size_t size) {
    void *block = descend(path, depth, size);
    side = 1;
    return block;
}

// The path's lowest bit decides the innermost frame.
__attribute__((always_inline)) static inline void *descend(unsigned path, int depth, size_t size) {
    if (depth-- == 0)
        return malloc(size);
    return (path >> depth & 1 ? right : left)(path, depth, size);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    unsigned paths = 1u << atoi(argv[2]), random = 1;
    for (long count = atol(argv[1]); count > 0; count--) {
        random = random * 1664525 + 1013904223;
        free(live[count % LIVE]);
        // Few sizes: heaptrack 1.4 runs out of memory on some 100,000 pairs of stack and size.
        live[count % LIVE] = descend((random >> 20) % paths, DEPTH, 16 << (random >> 16) % 4);
    }
    return 0;
}
