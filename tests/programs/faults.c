// Touches fresh pages of two global arrays and a heap block, and counts the page faults.

#include "truth.h"
#include <sys/prctl.h>

enum { PAGE = 4096 };

_Alignas(PAGE) char small[2000][PAGE], large[6000][PAGE];

static long faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

INLINED void touch(volatile char *pages, long count) {
    for (long page = 0; page < count; page++) pages[page * PAGE + 200] = 1;
}

APART void touch_small(void) { touch(*small, COUNT(small)); }

APART char *allocate_block(void) {
    char *block = aligned_alloc(PAGE, 4000 * PAGE);
    keep(block);
    return block;
}

#define FAULTS_IN(place, ...) MEASURE("page-faults", HERE, faults, MEASURE("page-faults", place, faults, __VA_ARGS__))

int main(void) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    char *block = allocate_block();
    // The faults of start-up are a burst of their own, and can leave no room for the next one's first stack.
    usleep(200 * 1000);
    FAULTS_IN("object=small", touch_small());
    FAULTS_IN("object=large", touch(*large, COUNT(large)));
    MEASURE("page-faults", HERE, faults, touch(block, 4000));
    MEASURE("task-clock", HERE, thread_cpu, CPU_HERE(burn(400 * MS)));
    claim_total_cpu();
}
