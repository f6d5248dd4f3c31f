// Executes known numbers of instructions: `spin` takes two for each turn. Its argument is the first loop's turns.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TURN(count) __asm__ volatile("1: dec %0; jnz 1b" : "+r"(count))
#define APART __attribute__((noinline))

static inline __attribute__((always_inline)) void inlined(long turns) {
    TURN(turns); // @inlined
}

APART void spin(long turns) {
    TURN(turns); // @spin
}

APART void leaf(long turns) {
    TURN(turns); // @leaf
}

APART int odd(int depth);

APART int even(int depth) {
    leaf(500); // @deep
    return depth ? odd(depth - 1) : 0;
}

APART int odd(int depth) {
    return even(depth - 1);
}

APART void *worker(void *unused) {
    spin(30000);
    return unused;
}

int main(int count, char **arguments) {
    spin(atol(arguments[1]));
    inlined(7000); // @inlining
    even(20); // @recursing
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        spin(4000);
        if (count > 2) execv(arguments[2], arguments + 2);
        _exit(0);
    }
    wait(NULL);
    return 0;
}
