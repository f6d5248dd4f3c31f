// Counts the waits that a signal cuts short, which in a plain run is none. Then forks while it is large.

#include "truth.h"
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>

static _Atomic int interrupted;

static void note(int result) { interrupted += result == -1 && errno == EINTR; }

static void *work_and_wait(void *unused) {
    int events = epoll_create1(0);
    struct timespec moment = {0, 50000};
    sem_t never;
    sem_init(&never, 0, 0);
    for (int round = 0; round < 1500; round++) {
        spin();
        note(nanosleep(&moment, NULL));
        spin();
        note(ppoll(NULL, 0, &moment, NULL));
        spin();
        note(select(0, NULL, NULL, NULL, &(struct timeval){0, 50}));
        spin();
        long until = read_clock(CLOCK_REALTIME) + moment.tv_nsec;
        note(sem_timedwait(&never, &(struct timespec){until / (1000 * MS), until % (1000 * MS)}));
        if (round % 10 > 0) continue;
        spin();
        note(epoll_wait(events, &(struct epoll_event){0}, 1, 1));
        spin();
        note(poll(NULL, 0, 1));
    }
    return NULL;
}

int main(void) {
    run_threads(2, work_and_wait);
    printf("%d waits were interrupted\n", interrupted);

    // A fork starts again whenever a signal comes, and this one takes longer than the time between samples.
    size_t size = 256 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    memset(memory, 1, size);
    for (int round = 0; round < 10; round++) {
        pid_t child = fork();
        if (child == 0) _exit(0);
        await_success(child);
    }
    puts("forked");
}
