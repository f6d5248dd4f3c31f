// Functions of many signatures for dlets to probe. Each checks that a probe changes nothing.
#include "truth.h"
#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <ucontext.h>
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

struct record {
    long number;
    const char *name;
};

APART int p_store(const char *key, long size, const struct record *record) {
    keep(key), keep(record);
    return size > 100 ? -1 : 0;
}

APART const char *p_name(int which) { return which ? "one" : "zero"; }

APART double p_mixed(double a, long b, float c, long d, long e, long f, long g, long h, long i, long double j) {
    return a + b + c + d + e + f + g + h + i + j;
}

struct large {
    long cells[1000];
};

APART long p_by_value(struct large large) { return large.cells[0] + large.cells[999]; }

struct pair {
    long first, second;
};

APART struct pair p_pair(long value) { return (struct pair){value, -value}; }

APART double p_varying(int count, ...) {
    va_list list;
    va_start(list, count);
    double sum = 0;
    while (count-- > 0) sum += va_arg(list, double);
    va_end(list);
    return sum;
}

APART long p_odd(long steps);
APART long p_even(long steps) { return steps ? p_odd(steps - 1) : 1; }
APART long p_odd(long steps) { return steps ? p_even(steps - 1) : 0; }

static jmp_buf way_back;
APART void p_leaps(void) { longjmp(way_back, 1); }

static ucontext_t first, second;
APART void p_yields(void) { CHECK(swapcontext(&second, &first) == 0); }
static void coroutine(void) { p_yields(), keep(NULL); }

APART void p_sleeps(long ms) {
    usleep(ms * 1000);
    keep(NULL);
}

APART void p_allocates(void) { keep(malloc(8)); }
APART void one_caller(void) { p_allocates(), keep(NULL); }
APART void other_caller(void) { p_allocates(), keep(NULL); }

unsigned short shop_sold_semaphore __attribute__((section(".probes")));

// A leaf keeps its values below the stack pointer, and in flags, across the probe.
APART long sell(const char *item, int price) {
    volatile long kept[4] = {1, 2, 3, price};
    if (shop_sold_semaphore) DTRACE_PROBE3(shop, sold, item, price, 9);
    return kept[0] + kept[1] + kept[2] + kept[3];
}

int main(void) {
    struct record record = {42, "record"};
    // The last bytes of a page, with no NUL and nothing after them.
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(munmap(pages + 4096, 4096) == 0);
    memcpy(pages + 4092, "edge", 4);
    errno = ENOTTY;
    CHECK(p_store("apple", 3, &record) == 0 && errno == ENOTTY); // @store
    CHECK(p_store("pear", 200, &record) == -1);
    CHECK(p_store((char *)8, 3, NULL) == 0);
    CHECK(p_store(pages + 4092, 4, (void *)-1) == 0);
    CHECK(*p_name(1) == 'o');

    CHECK(p_mixed(0.5, 1, 0.25, 2, 3, 4, 5, 6, 7, 8) == 36.75);
    struct large large = {{[0] = 3, [999] = 4}};
    CHECK(p_by_value(large) == 7);
    struct pair pair = p_pair(6);
    CHECK(pair.first == 6 && pair.second == -6);
    CHECK(p_varying(12, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12.) == 78);
    CHECK(p_even(200000) == 1);
    if (!setjmp(way_back)) p_leaps();

    static char stack[1 << 16];
    getcontext(&second);
    second.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    second.uc_link = &first;
    makecontext(&second, coroutine, 0);
    CHECK(swapcontext(&first, &second) == 0 && swapcontext(&first, &second) == 0);

    // Stacks that pass through a probe's frame keep their own callers.
    for (int round = 0; round < 9; round++) round % 3 ? one_caller() : other_caller();
    claim("allocs", "one_caller", 6);
    claim("allocs", "other_caller", 3);

    MEASURE("probe-time", "function=p_sleeps", elapsed, p_sleeps(300));
    int (*measure)(const char *) = dlsym(dlopen("./libextra.so", RTLD_NOW), "measure");
    CHECK(measure("later") == 5);
    CHECK(sell("tea", 4) == 10 && sell("cake", -2) == 4);
}
