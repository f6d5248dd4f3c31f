// Runs a command a number of times, one after the other.

#include "truth.h"
#include <spawn.h>

int main(int argc, char **argv) {
    for (int left = atoi(argv[1]); left > 0; left--) {
        pid_t child;
        CHECK(posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ) == 0);
        await_success(child);
    }
    claim_total_cpu();
}
