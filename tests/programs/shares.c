// Splits its CPU time among the shapes of code that mislead profilers. Its argument is the milliseconds
// of CPU time to use.

#include "truth.h"

// Varies around `ms`, so that no part keeps step with a sampler.
static long about(long ms) { return ms * MS / 2 + random() % (ms * MS); }

INLINED void inlined_twice(long ns) {
    CPU_HERE(burn(ns));
    CPU_HERE(burn(ns * 2));
}

INLINED void inlined_once(void) {
    CPU_HERE(CPU_OF("inlined_twice", inlined_twice(about(2))));
    CPU_HERE(CPU_OF("inlined_twice", inlined_twice(about(4))));
}

APART void recurse(int depth) {
    if (depth > 0) recurse(depth - 1); // @recursive-call
    else burn(about(10));
    keep(NULL);
}

APART void pong(int depth);

APART void ping(int depth) {
    if (depth > 0) pong(depth - 1);
    else burn(about(8));
    keep(NULL);
}

APART void pong(int depth) {
    ping(depth);
    keep(NULL);
}

APART void shared_callee(long ns) { burn(ns); }

APART void cheap_caller(void) {
    for (int call = 0; call < 4; call++) CPU_HERE(CPU_OF("shared_callee", shared_callee(about(1))));
}

APART void costly_caller(void) { CPU_HERE(CPU_OF("shared_callee", shared_callee(about(20)))); }

APART int compare(const void *left, const void *right) {
    spin();
    return *(const int *)left - *(const int *)right;
}

APART void sort_through_libc(void) {
    int numbers[40];
    for (size_t index = 0; index < COUNT(numbers); index++) numbers[index] = random() % 1000;
    CPU_HERE(CPU_OF("compare", qsort(numbers, COUNT(numbers), sizeof *numbers, compare)));
}

APART void fill_stack(int kilobytes) {
    char frame[1024];
    if (kilobytes > 0) fill_stack(kilobytes - 1);
    else burn(about(12));
    keep(frame);
}

APART void long_system_calls(int zeros) {
    static char buffer[1 << 20];
    FOR_CPU(about(12), CHECK(read(zeros, buffer, sizeof buffer) > 0))
}

APART void short_system_calls(void) {
    FOR_CPU(about(10), for (int call = 0; call < 100; call++) getppid())
}

int main(int argc, char **argv) {
    int zeros = open("/dev/zero", O_RDONLY);
    while (thread_cpu() < atol(argv[1]) * MS) {
        CPU_HERE(CPU_OF("inlined_once", inlined_once()));
        CPU_HERE(CPU_OF("recurse", recurse(50)));
        CPU_HERE(CPU_OF("ping", CPU_OF("pong", ping(25))));
        CPU_HERE(CPU_OF("cheap_caller", cheap_caller()));
        CPU_HERE(CPU_OF("costly_caller", costly_caller()));
        CPU_HERE(CPU_OF("sort_through_libc", sort_through_libc()));
        CPU_HERE(CPU_OF("fill_stack", fill_stack(300))); // @deep
        CPU_HERE(CPU_OF("long_system_calls", long_system_calls(zeros))); // @system
        CPU_HERE(CPU_OF("short_system_calls", short_system_calls())); // @system
    }
    claim_total_cpu();
}
