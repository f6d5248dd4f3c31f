// Runs a number of threads, eight at a time, each for some microseconds.

#include "truth.h"

static long ns;

static void *work(void *unused) {
    if (ns > 0) burn(ns);
    return NULL;
}

int main(int argc, char **argv) {
    ns = atol(argv[2]) * 1000;
    for (int left = atoi(argv[1]); left > 0; left -= 8) run_threads(8, work);
    claim_total_cpu();
}
