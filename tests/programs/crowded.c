// Three threads that share one CPU, and time how long they wait for it.

#include "truth.h"
#include <sched.h>

static void *work(void *unused) {
    MEASURE("cpu-wait", "<Total>", queued, burn(300 * MS));
    return NULL;
}

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    run_threads(3, work);
    claim("cpu-wait", "<Total>", queued());
}
