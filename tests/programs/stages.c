// Works in three stages. Its argument says what divides them: the test, the program itself, or the time.

#include "truth.h"
#include "dlight.h"
#include <signal.h>

static long start;
static volatile sig_atomic_t signals;

static void count(int signal) { signals++; }

static long ms_left(long ms) { return ms - (elapsed() - start) / MS; }

// Between these milliseconds from the start, or with none for a fixed CPU time.
INLINED void work(long from, long to) {
    if (ms_left(from) > 0) usleep(ms_left(from) * 1000);
    if (to == 0) burn(300 * MS);
    while (ms_left(to) > 0) spin();
}

APART void first(long from, long to) { CPU_OF("first", work(from, to)); }
APART void second(long from, long to) { CPU_OF("second", work(from, to)); }
APART void third(long from, long to) { CPU_OF("third", work(from, to)); }

// Gives a signal that the test has sent the time to take effect.
static void await_control(void) { await_test(), usleep(300000); }

int main(int argc, char **argv) {
    start = elapsed();
    signal(SIGUSR1, count), signal(SIGUSR2, count);
    if (!strcmp(argv[1], "test")) {
        first(0, 0), await_control(), second(0, 0), await_control(), third(0, 0);
    } else if (!strcmp(argv[1], "time")) {
        first(0, 200), second(700, 1300), third(1900, 2100);
    } else {
        first(0, 0), dlight_pause(), second(0, 0), dlight_resume();
        errno = EDOM;
        dlight_mark("warmed up");
        CHECK(errno == EDOM);
        third(0, 0);
    }
    printf("%d signals\n", signals);
}
