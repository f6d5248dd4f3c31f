// Copies small blocks from /dev/zero to /dev/null, ten frames deep. Usage: io CALLS
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static int from, to;
static volatile int depth_reached;

__attribute__((noinline)) static void copy(int depth) {
    char block[64];
    if (depth > 0)
        copy(depth - 1);
    else if (read(from, block, sizeof block) < 0 || write(to, block, sizeof block) < 0)
        exit(1);
    depth_reached = depth;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    from = open("/dev/zero", O_RDONLY);
    to = open("/dev/null", O_WRONLY);
    for (long pairs = atol(argv[1]) / 2; pairs > 0; pairs--)
        copy(10);
    return 0;
}
