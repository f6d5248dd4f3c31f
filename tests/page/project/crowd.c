// Ten million events from a thousand threads: allocations and small writes, with pauses between.
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define THREADS 1000
#define ROUNDS 10
#define HELD 800
#define WRITES 200

static int sink;

static void *work(void *seed) {
    void *held[HELD];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < HELD; i++) held[i] = malloc(16 + ((long)seed + i) % 200);
        for (int i = 0; i < WRITES; i++)
            if (write(sink, held[i], 16) != 16) exit(1);
        for (int i = 0; i < HELD; i++) free(held[i]);
        usleep(300000 + (long)seed * 100);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    sink = open("/dev/null", O_WRONLY);
    for (long n = 0; n < THREADS; n++)
        if (pthread_create(&threads[n], NULL, work, (void *)n)) return 1;
    for (long n = 0; n < THREADS; n++) pthread_join(threads[n], NULL);
}
