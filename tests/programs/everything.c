// Gives each instrument something to measure, in one run.

#include "truth.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static void *wait_for_main(void *unused) {
    MEASURE("lock", HERE, blocked, MEASURE("lock-time", HERE, elapsed, pthread_mutex_lock(&held)));
    return NULL;
}

APART void allocate_and_write(int fd, size_t size) {
    void *block = calloc(1, size);
    CHECK(write(fd, block, size) == (long)size);
    free(block);
}

int main(void) {
    int log = creat("out.log", 0666), data = creat("out.data", 0666);
    pthread_mutex_lock(&held);
    pthread_t waiter = start_thread(wait_for_main, NULL);
    for (int round = 0; round < 100; round++) {
        allocate_and_write(log, 10);
        allocate_and_write(data, 5000);
        CPU_HERE(burn(2 * MS));
        CPU_HERE(burn(4 * MS));
    }
    MEASURE("sleep", HERE, blocked, usleep(600000));
    pthread_mutex_unlock(&held);
    pthread_join(waiter, NULL);
    claim("allocs", "allocate_and_write", 200);
    claim("write-bytes", "allocate_and_write", 501000);
    claim_total_cpu();
}
