// A thread for each connection, and as many clients. Usage: server CONNECTIONS REQUESTS
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static int requests;

static void *serve(void *socket) {
    for (unsigned long state; read((long)socket, &state, sizeof state) > 0;) {
        for (int step = 0; step < 10000; step++) state = state * state + step;
        if (write((long)socket, &state, sizeof state) < 0) break;
    }
    return NULL;
}

static void *ask(void *socket) {
    unsigned long state = 1;
    for (int left = requests; left > 0; left--)
        if (write((long)socket, &state, sizeof state) < 0 || read((long)socket, &state, sizeof state) < 0) exit(1);
    close((long)socket);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    requests = atoi(argv[2]);
    for (int left = atoi(argv[1]); left > 0; left--) {
        int ends[2];
        pthread_t thread;
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || pthread_create(&thread, NULL, serve, (void *)(long)ends[0]) ||
            pthread_create(&thread, NULL, ask, (void *)(long)ends[1]))
            return 1;
    }
    pthread_exit(NULL);
}
