// Two functions, one of which the tests of comparisons make four times faster by editing this text.
static volatile unsigned long sink = 1;

static void fixable(long rounds) {
    for (long i = 0; i < rounds * 4; i++) sink = sink * 3 / 7 + i; // fixable
}

static void steady(long rounds) {
    for (long i = 0; i < rounds * 2; i++) sink = sink * 5 / 7 + i; // steady
}

int main(void) {
    for (int turn = 0; turn < 20; turn++) {
        fixable(1000000); // calls fixable
        steady(1000000); // calls steady
    }
}
