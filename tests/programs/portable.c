// Works for a moment and says who it is. It builds for any libc and word size.

#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 5) {
        for (volatile int step = 0; step < 100000; step++) {}
    }
    printf("user %d, %zu-bit\n", (int)geteuid(), sizeof(long) * 8);
}
