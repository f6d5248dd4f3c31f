// Works for a while, then ends in the way that its argument names.

#include "truth.h"
#include <signal.h>

static int *volatile nowhere;

APART void work(void) { burn(400 * MS); }

APART void overflow(void) {
    char frame[512];
    keep(frame);
    overflow();
    keep(frame);
}

int main(int argc, char **argv) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    CPU_OF("work", work());
    if (!strcmp(argv[1], "fault")) *nowhere = 0;
    if (!strcmp(argv[1], "overflow")) overflow();
    if (!strcmp(argv[1], "abort")) abort();
    if (!strcmp(argv[1], "kill")) raise(SIGKILL);
    if (!strcmp(argv[1], "profile-signal")) raise(SIGPROF);
    if (!strcmp(argv[1], "_exit")) _exit(7);
    if (!strcmp(argv[1], "outlive")) {
        // What came before the last half second must be in the file.
        usleep(500000);
        await_test();
        // More events than a ring holds, with nobody to take them.
        for (int block = 0; block < 5000000; block++) {
            void *pointer = malloc(16);
            keep(pointer);
            free(pointer);
        }
        CHECK(system("true") == 0);
        close(creat("outlived", 0666));
    }
    if (!strcmp(argv[1], "terminal")) {
        char line[64];
        CHECK(fgets(line, sizeof line, stdin) != NULL);
        printf("heard %s", line);
        await_test();
    }
}
