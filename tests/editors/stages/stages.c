// The editor tests' debuggee: two stretches of work, one after the other, each of a fixed CPU time.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static void first(void) {
    while (clock() < CLOCKS_PER_SEC * 3 / 10)
        for (long i = 0; i < 5000000; i++) sink += i; // first
}

static void second(void) {
    while (clock() < CLOCKS_PER_SEC * 6 / 10)
        for (long i = 0; i < 5000000; i++) sink += i; // second
}

int main(int argc, char **argv) {
    printf("given <%s> and <%s>\n", argv[argc - 1], getenv("GREETING"));
    fflush(stdout);
    first();  // calls first
    second(); // calls second
    return 0;
}
