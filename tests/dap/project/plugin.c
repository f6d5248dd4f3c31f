// A library that app.c loads while it runs.

#include <time.h>

void plugged(long until_ms) {
    for (struct timespec now = {0}; now.tv_sec * 1000 + now.tv_nsec / 1000000 < until_ms;) {
        for (volatile int i = 0; i < 100000; i++) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    }
}
