// Starts a descendant in each of the ways there are. All but the first are worker.c under another name.

#include "truth.h"
#include <spawn.h>

APART void forked(void) { CPU_OF("forked", burn(150 * MS)); }

int main(void) {
    pid_t child = fork();
    if (child == 0) forked(), _exit(0);
    await_success(child);

    if ((child = vfork()) == 0) execl("./vforked", "vforked", "150", NULL), _exit(1);
    await_success(child);

    CHECK(posix_spawn(&child, "./spawned", NULL, NULL, (char *[]){"spawned", "150", NULL}, environ) == 0);
    await_success(child);

    if ((child = fork()) == 0) execle("./bare", "bare", "150", NULL, (char *[]){NULL}), _exit(1);
    await_success(child);

    CHECK(system("./script") == 0);
    CHECK(pclose(popen("./piped 150", "r")) == 0);

    // Neither stops the recording of this process.
    CHECK(execl("./absent", "absent", NULL) == -1 && errno == ENOENT);
    CPU_HERE(burn(150 * MS));

    // It starts its work only when this process is long gone.
    if (fork() == 0) {
        CHECK(daemon(1, 0) == 0);
        usleep(500000);
        execl("./daemon", "daemon", "150", NULL);
    }
    execl("./successor", "successor", "150", NULL);
    return 1;
}
