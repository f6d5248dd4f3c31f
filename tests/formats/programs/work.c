// Three quarters of its work is in `heavy`. It also has a mutual recursion.
#include <stdio.h>
#include <stdlib.h>
volatile double sink;
void heavy(long n) {
    for (long i = 0; i < 3 * n; i++) sink += i;
}
void light(long n) {
    for (long i = 0; i < n; i++) sink += i;
}
int odd(int n);
int even(int n) { return n ? odd(n - 1) : (light(1000), 1); }
int odd(int n) { return n ? even(n - 1) : 0; }
int main(int argc, char **argv) {
    long n = atol(argv[1]);
    heavy(n);
    light(n);
    printf("%d\n", even(10));
}
