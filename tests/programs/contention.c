// Waits once for each kind of lock, and times it. With an argument, deadlocks instead.

#include "truth.h"
#include <linux/futex.h>
#include <semaphore.h>

#define WAITS_FOR(lock, type, ...)                                                                           \
    do {                                                                                                     \
        claim("lock-waits", HERE, 1), claim("lock-waits", "lock=" #lock, 1);                                 \
        MEASURE("lock-time", HERE, elapsed, MEASURE("lock-time", "type=" type, elapsed, __VA_ARGS__));       \
    } while (0)

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, shared = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
sem_t semaphore;
int word;

static void *wait_for_one(void *index) {
    switch ((long)index) {
    case 0: WAITS_FOR(mutex, "mutex", pthread_mutex_lock(&mutex)); break;
    case 1: WAITS_FOR(written, "rwlock", pthread_rwlock_rdlock(&written)); break;
    case 2: WAITS_FOR(shared, "rwlock", pthread_rwlock_wrlock(&shared)); break;
    case 3: WAITS_FOR(semaphore, "semaphore", sem_wait(&semaphore)); break;
    case 4: WAITS_FOR(word, "futex", syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL)); break;
    default:
        pthread_mutex_lock(&guard);
        WAITS_FOR(condition, "condvar", pthread_cond_wait(&condition, &guard));
    }
    return NULL;
}

static void *start_waiters(void *unused) {
    run_threads(6, wait_for_one);
    return NULL;
}

APART void take_a_free_lock(void) {
    static pthread_mutex_t uncontended = PTHREAD_MUTEX_INITIALIZER;
    for (int turn = 0; turn < 100000; turn++) pthread_mutex_lock(&uncontended), pthread_mutex_unlock(&uncontended);
    claim("lock-waits", "take_a_free_lock", 0);
}

static void *cross(void *index) {
    pthread_mutex_t *locks[] = {&mutex, &guard};
    static _Atomic int holding;
    pthread_mutex_lock(locks[(long)index]);
    for (holding++; holding < 2;) usleep(1000);
    pthread_mutex_lock(locks[1 - (long)index]); // @deadlock
    return NULL;
}

int main(int argc, char **argv) {
    if (argc > 1) run_threads(2, cross);
    sem_init(&semaphore, 0, 0);
    pthread_mutex_lock(&mutex);
    pthread_rwlock_wrlock(&written);
    pthread_rwlock_rdlock(&shared);
    pthread_t waiters = start_thread(start_waiters, NULL);
    take_a_free_lock();
    // Longer than the time between chunks, so that each wait is written in pieces.
    usleep(900000);
    pthread_mutex_unlock(&mutex);
    pthread_rwlock_unlock(&written);
    pthread_rwlock_unlock(&shared);
    sem_post(&semaphore);
    word = 1;
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
    pthread_cond_signal(&condition);
    pthread_join(waiters, NULL);
}
