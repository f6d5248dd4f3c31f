// Runs a number of threads, so many alive together, each working for some microseconds.

#include "truth.h"

static long ns;
static pthread_barrier_t all_alive;

static void *work(void *unused) {
    if (ns > 0) burn(ns);
    else pthread_barrier_wait(&all_alive);
    return NULL;
}

int main(int argc, char **argv) {
    int together = atoi(argv[2]);
    pthread_t threads[together];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    pthread_barrier_init(&all_alive, NULL, together);
    ns = atol(argv[3]) * 1000;
    for (int left = atoi(argv[1]); left > 0; left -= together) {
        for (int at = 0; at < together; at++) CHECK((errno = pthread_create(&threads[at], &small, work, NULL)) == 0);
        for (int at = 0; at < together; at++) pthread_join(threads[at], NULL);
    }
    claim_total_cpu();
}
