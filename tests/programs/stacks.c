// Spends its time on stacks that are hard to walk, all of which lead to main.

#include "truth.h"
#include <signal.h>

APART void deepest(void) { burn(200 * MS); }

APART void descend(int frames) {
    if (frames > 1) descend(frames - 1);
    else deepest();
    keep(NULL);
}

APART void under_a_megabyte(int frames) {
    char frame[1 << 16];
    if (frames > 1) under_a_megabyte(frames - 1);
    else burn(200 * MS);
    keep(frame);
}

APART void with_moving_stack_pointer(int size) {
    _Alignas(64) char aligned[64];
    char variable[size];
    burn(200 * MS);
    keep(aligned);
    keep(variable);
}

APART void handler(int signal) { CPU_OF("handler", burn(200 * MS)); }

APART void in_a_handler(int flags) {
    static char alternate[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
    keep(NULL);
}

APART void in_the_vdso(void) { FOR_CPU(200 * MS, for (int call = 0; call < 5000; call++) elapsed()) }

// Built with -fno-builtin, this is as much PLT stub as anything else.
APART void in_the_plt(void) { FOR_CPU(200 * MS, for (long call = 0; call < 50000; call++) keep((void *)labs(call))) }

APART void once(void) { CPU_OF("once", burn(200 * MS)); }

int main(void) {
    static pthread_once_t control = PTHREAD_ONCE_INIT;
    CPU_HERE(descend(10000));
    CPU_HERE(under_a_megabyte(17));
    CPU_HERE(with_moving_stack_pointer(5000));
    CPU_HERE(in_a_handler(0));
    CPU_HERE(in_a_handler(SA_ONSTACK));
    CPU_HERE(in_the_vdso());
    CPU_HERE(in_the_plt());
    CPU_HERE(pthread_once(&control, once));
    claim_total_cpu();
}
