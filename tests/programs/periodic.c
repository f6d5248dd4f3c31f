// Two threads that each work for 2 ms in every 20, in step with the kernel's tick. One is always in its first
// half when the tick comes; the other is never running then.

#include "truth.h"

static long tick;

static void sleep_until(long time) {
    struct timespec until = {time / (1000 * MS), time % (1000 * MS)};
    CHECK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == 0);
}

static void *work(void *index) {
    for (int cycle = 1; cycle <= 150; cycle++) {
        if (index == 0) {
            sleep_until(tick + cycle * 20 * MS - MS / 2);
            CPU_HERE(burn(MS));
            CPU_HERE(burn(MS));
        } else {
            sleep_until(tick + cycle * 20 * MS + 12 * MS + MS / 2);
            CPU_HERE(burn(MS));
            CPU_HERE(burn(MS));
        }
    }
    return NULL;
}

int main(void) {
    // The coarse clock moves at each tick.
    for (long before = read_clock(CLOCK_MONOTONIC_COARSE); read_clock(CLOCK_MONOTONIC_COARSE) == before;) {}
    tick = elapsed();
    run_threads(2, work);
    claim_total_cpu();
}
