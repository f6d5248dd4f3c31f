// Loads two libraries in turn at one address. Each is worker.c, with its function under another name.

#include "truth.h"
#include <dlfcn.h>

static void *run(const char *path, const char *name, long ns) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library != NULL);
    void (*work)(long) = dlsym(library, name);
    work(ns);
    dlclose(library);
    return work;
}

int main(void) {
    int shared_addresses = 0;
    for (int round = 0; round < 10; round++) {
        void *first = run("./libone.so", "one", 15 * MS);
        shared_addresses += first == run("./libtwo.so", "two", 45 * MS);
    }
    CHECK(shared_addresses > 0);
    claim_total_cpu();
}
