// A server to attach to. It idles until it reads a letter other than q, then serves a batch on two threads that it has had
// from the start and on one that is new.

#include "truth.h"
#include <poll.h>
#include <sys/prctl.h>

static pthread_barrier_t batch;

APART void light_request(void) { burn(5 * MS); }
APART void heavy_request(void) { burn(15 * MS); }
APART void late_request(void) { burn(10 * MS); }

static void *old_worker(void *unused) {
    for (;;) {
        pthread_barrier_wait(&batch);
        for (int request = 0; request < 15; request++) {
            CPU_HERE(CPU_OF("light_request", light_request()));
            CPU_HERE(CPU_OF("heavy_request", heavy_request()));
        }
        pthread_barrier_wait(&batch);
    }
    return NULL;
}

static void *new_worker(void *unused) {
    for (int request = 0; request < 20; request++) CPU_HERE(CPU_OF("late_request", late_request()));
    return NULL;
}

static void serve(int log) {
    pthread_barrier_wait(&batch);
    pthread_t late = start_thread(new_worker, NULL);
    MEASURE("sleep", HERE, blocked, CHECK(usleep(700000) == 0));
    CHECK(write(log, "served\n", 7) == 7); // @log
    pthread_join(late, NULL);
    pthread_barrier_wait(&batch);
}

static long process_cpu(void) { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

int main(void) {
    // Where Yama is on, only an ancestor could look at this process otherwise.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    int log = creat("server.log", 0666);
    pthread_barrier_init(&batch, NULL, 3);
    start_thread(old_worker, NULL), start_thread(old_worker, NULL);
    for (char command;;) {
        announce_ready();
        // Unlike read, this is never restarted, so it fails if a recorder interrupts it.
        CHECK(poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1) == 1);
        if (read(STDIN_FILENO, &command, 1) != 1 || command == 'q') return 0;
        MEASURE("cpu", "<Total>", process_cpu, serve(log));
    }
}
