// Starts threads that wait for ever, and sleeps. Usage: idle THREADS SECONDS
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *idle(void *unused) {
    for (;;)
        pause();
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    for (int count = atoi(argv[1]); count > 0; count--) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, idle, NULL) != 0)
            return 1;
    }
    return sleep(atoi(argv[2]));
}
