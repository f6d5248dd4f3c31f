// Fixed work in one function, so that nothing unchanged tells the gate the machine's speed: job MILLIONS.
#include <stdlib.h>

int main(int argc, char **argv) {
    volatile unsigned long state = 1;
    long rounds = argc > 1 ? (long)(atof(argv[1]) * 1e6) : 0;
    for (long i = 0; i < rounds; i++) state = state * 6364136223846793005UL + i;
    return 0;
}
