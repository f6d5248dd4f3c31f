// Spends known time in the kernel, and makes known system calls.

#include "truth.h"

APART void read_zeros(void) {
    static char buffer[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    FOR_CPU(400 * MS, CHECK(read(zeros, buffer, sizeof buffer) > 0))
}

int main(void) {
    MEASURE("kernel-cpu", "read_zeros", thread_cpu, CPU_HERE(read_zeros()));
    CPU_HERE(burn(200 * MS));
    for (int call = 0; call < 5000; call++) getppid(); // @getppid
    claim("syscalls", "syscall=getppid", 5000);
    CHECK(chdir("absent") == -1);
    MEASURE("syscall-time", "syscall=clock_nanosleep", elapsed, usleep(600000));
    claim_total_cpu();
}
