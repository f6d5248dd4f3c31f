// Threads that sleep, wait for a lock and wait for a pipe, and time how long.

#include "truth.h"
#include <poll.h>

#define WAITS(state, ...) MEASURE(state, HERE, blocked, __VA_ARGS__)

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static int pipes[2][2];

static void *wait_in_turn(void *unused) {
    char byte;
    WAITS("sleep", usleep(600000));
    WAITS("lock", pthread_mutex_lock(&held));
    WAITS("io-wait", CHECK(read(pipes[0][0], &byte, 1) == 1));
    return NULL;
}

static void *poll_a_pipe(void *unused) {
    WAITS("io-wait", poll(&(struct pollfd){pipes[1][0], POLLIN}, 1, -1));
    return NULL;
}

static void *nap_between_work(void *unused) {
    WAITS("sleep", for (int nap = 0; nap < 200; nap++) burn(2 * MS), usleep(6000));
    return NULL;
}

static void *live(void *body) {
    MEASURE("wall", "live", elapsed, ((void *(*)(void *))body)(NULL));
    return NULL;
}

int main(void) {
    CHECK(pipe(pipes[0]) == 0 && pipe(pipes[1]) == 0);
    pthread_mutex_lock(&held);
    void *bodies[] = {wait_in_turn, poll_a_pipe, nap_between_work};
    pthread_t threads[COUNT(bodies)];
    for (size_t index = 0; index < COUNT(bodies); index++) threads[index] = start_thread(live, bodies[index]);
    WAITS("sleep", usleep(1200000));
    pthread_mutex_unlock(&held);
    WAITS("sleep", usleep(600000));
    CHECK(write(pipes[0][1], "", 1) == 1 && write(pipes[1][1], "", 1) == 1);
    for (size_t index = 0; index < COUNT(bodies); index++) pthread_join(threads[index], NULL);
}
