// Unwinds through the calls that instruments hook, by cancellation, exception and longjmp, and prints each
// destructor that runs. Afterwards it makes calls that must still be traced.

#include "truth.h"
#include <csetjmp>
#include <csignal>
#include <new>
#include <semaphore.h>
#include <sys/time.h>

struct Witness {
    const char *of;
    ~Witness() { printf("unwound from %s\n", of); }
};

static int silent_pipe[2];

static void *block(void *index) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    static const char *const calls[] = {"read", "pthread_cond_wait", "sem_wait"};
    Witness witness{calls[(long)index]};
    char byte;
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    switch ((long)index) {
    case 0: return (void *)read(silent_pipe[0], &byte, 1);
    case 1: return pthread_mutex_lock(&mutex), (void *)(long)pthread_cond_wait(&condition, &mutex);
    default: return (void *)(long)sem_wait(&semaphore);
    }
}

static void cancel_each() {
    for (long index = 0; index < 3; index++) {
        void *result;
        pthread_t thread = start_thread(block, (void *)index);
        usleep(50000);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        printf("cancelled: %d\n", result == PTHREAD_CANCELED);
    }
}

static void throw_from_new() {
    static volatile size_t too_much = 1UL << 60;
    try {
        Witness witness{"operator new"};
        keep(new char[too_much]);
    } catch (const std::bad_alloc &) {
        puts("caught bad_alloc");
    }
}

static void jump_out_of_read() {
    static sigjmp_buf out;
    static const itimerval soon{{0, 0}, {0, 20000}};
    char byte;
    signal(SIGALRM, [](int) { siglongjmp(out, 1); });
    if (sigsetjmp(out, 1) == 0) {
        setitimer(ITIMER_REAL, &soon, nullptr);
        CHECK(read(silent_pipe[0], &byte, 1) == 1);
    }
    puts("jumped out of read");
}

int main() {
    CHECK(pipe(silent_pipe) == 0);
    cancel_each();
    for (int round = 0; round < 5; round++) throw_from_new(), jump_out_of_read();
    claim("write-bytes", HERE, write(silent_pipe[1], "after", 5));
    claim("alloc-bytes", HERE, 77), keep(new char[77]);
}
