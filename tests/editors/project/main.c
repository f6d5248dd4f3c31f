// The editor tests' target: greets whoever types a name, allocates 12 MB, then works until it is stopped.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile unsigned long sink;
static void *volatile block;

static void heavy(long rounds) {
    for (long i = 0; i < rounds * 4; i++) sink += i; // heavy
}

static void light(long rounds_with_a_name_longer_than_vscode_allows_hints) {
    long rounds = rounds_with_a_name_longer_than_vscode_allows_hints;
    for (long i = 0; i < rounds; i++) sink += i; // light
}

static void hoard(void) {
    for (int i = 0; i < 12; i++) block = malloc(1000000); // hoard
}

int main(int argc, char **argv) {
    char name[64];
    alarm(600);
    for (int i = 1; i < argc; i++) printf("argument <%s>\n", argv[i]);
    printf("name? ");
    fflush(stdout);
    if (scanf("%63s", name) != 1) return 1;
    printf("hello, %s\n", name);
    hoard();
    for (;;) {
        heavy(100000); // calls heavy
        light(100000); // calls light
    }
}
