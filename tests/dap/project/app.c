// Does known work in stages. The first argument chooses what: see main.

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile long sink;
static char block[16384];
static int gate[2];

static long cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define SPIN(ms) for (long end = cpu_ms() + (ms); cpu_ms() < end;) for (int i = 0; i < 100000; i++) sink++

void first(void) { SPIN(300); } // first
void second(void) { SPIN(200); } // second
void third(void) { SPIN(100); }

static inline __attribute__((always_inline)) void put(int file, size_t size) {
    sink = write(file, block, size); // put
}

void save(int file) {
    size_t sizes[] = {100, 5000, 200, 9000};
    for (int i = 0; i < 4; i++)
        put(file, sizes[i]); // save
}

void *helper(void *file) {
    sink = write(*(int *)file, block, 7); // helper
    return NULL;
}

void *waiter(void *unused) {
    sink = read(gate[0], block, 5); // waiter
    return unused;
}

void allocate(int count) {
    for (int i = 0; i < count; i++)
        sink = (long)malloc(1000);
}

int writes(void) {
    int file = open("/dev/null", O_WRONLY);
    save(file); // saving
    pthread_t thread;
    pthread_create(&thread, NULL, helper, &file);
    pthread_join(thread, NULL);
    sink = write(file, block, 1); // last
    return 0; // never
}

int stages(void) {
    pthread_t thread;
    sink = pipe(gate);
    pthread_create(&thread, NULL, waiter, NULL);
    first();
    allocate(3);
    sink = 1; // one
    second(); // call
    void *early = malloc(77);
    allocate(5);
    sink = 2; // two
    free(early);
    allocate(7);
    ((void (*)(long))dlsym(dlopen("./plugin.so", RTLD_NOW), "plugged"))(cpu_ms() + 100);
    sink = write(gate[1], block, 5);
    pthread_join(thread, NULL);
    sink = 3; // three
    third();
    return 3;
}

int endless(void) {
    pthread_t thread;
    sink = pipe(gate);
    pthread_create(&thread, NULL, waiter, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    first();
    printf("spinning in %d\n", getpid());
    fflush(stdout);
    for (;;)
        second();
}

int turns(void) {
    for (int turn = 0; turn < 100000; turn++) {
        sink = turn; // turn
        for (int i = 0; i < 200000; i++) sink++;
    }
    return 0;
}

int main(int count, char **words) {
    const char *what = count > 1 ? words[1] : "";
    if (!strcmp(what, "writes")) return writes();
    if (!strcmp(what, "stages")) return stages();
    if (!strcmp(what, "endless")) return endless();
    if (!strcmp(what, "turns")) return turns();
    printf("out <%s> <%s> <%s>\n", what, getenv("GREETING") ?: "", getcwd(block, sizeof block));
    fputs("err ünï\n", stderr);
    first();
    return 7;
}
