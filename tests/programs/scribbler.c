// Writes random words over the memory that it shares with the recorder, then does a little work.
#include "truth.h"

APART void work(void) { free(strdup("block")); }

int main(int argc, char **argv) {
    srandom(atoi(argv[1]));
    unsigned long start = 0, end = 0;
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "dlight-ring")) sscanf(line, "%lx-%lx", &start, &end);
    CHECK(start != 0);
    // Past the settings and the positions, where its messages are. Small numbers pass for sizes, ids and keys.
    unsigned long *words = (unsigned long *)start + 64, count = (end - start) / 8 - 64;
    for (int round = 0; round < 3000; round++) {
        work();
        unsigned long first = 0;
        while (first < count - 64 && words[first] == 0) first += 4;
        for (int left = 4; left > 0; left--)
            words[first + random() % 64] = random() % 2 ? random() % 64 : (unsigned long)random() << random() % 34;
    }
    if (argc > 2)
        for (int word = 16; word < 64; word++) ((unsigned long *)start)[word] = random() << random() % 34;
    work();
    puts("done");
}
