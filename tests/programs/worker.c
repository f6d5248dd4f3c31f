// Works for some milliseconds, under whatever name it was built with. With a second argument it waits for
// the test before it starts.

#include "truth.h"

#ifndef WORK
#define WORK work
#endif

APART void WORK(long ns) { CPU_HERE(CPU_OF(EXPANDED(WORK), burn(ns))); } // @work

int main(int argc, char **argv) {
    char process[64];
    snprintf(process, sizeof process, "process=%s", basename(argv[0]));
    if (argc > 2) await_test();
    CPU_OF(process, WORK(atol(argv[1]) * MS));
    claim_total_cpu();
}
