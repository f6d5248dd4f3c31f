// Spends its time on stacks that are small, hand-made, or cannot be walked at all.

#include "truth.h"
#include <ucontext.h>

// No unwind data, and for the length of the loop nothing valid in the frame or stack pointer.
void bare_assembly(long steps);
__asm__(".text\n.globl bare_assembly\n.type bare_assembly, @function\nbare_assembly:\n"
        "mov %rbp, %r8\nmov %rsp, %r9\nmov $0x10, %rbp\nmov $0x1000, %rsp\n"
        "1: imul %rax, %rax\ndec %rdi\njnz 1b\n"
        "mov %r8, %rbp\nmov %r9, %rsp\nret\n.size bare_assembly, . - bare_assembly\n");

static ucontext_t scheduler, coroutine;

APART void coroutine_work(void) { burn(10 * MS); }

APART void coroutine_body(void) {
    for (;;) {
        CPU_OF("coroutine_body", CPU_OF("coroutine_work", coroutine_work()));
        swapcontext(&coroutine, &scheduler);
    }
}

// Leaves too little of its stack for a signal's frame and an unwinder.
APART void *on_a_small_stack(void *unused) {
    char most_of_it[6000];
    memset(most_of_it, 1, sizeof most_of_it);
    CPU_OF("on_a_small_stack", burn(250 * MS));
    keep(most_of_it);
    return NULL;
}

int main(void) {
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(16384), .ss_size = 16384};
    makecontext(&coroutine, coroutine_body, 0);
    for (int turn = 0; turn < 25; turn++) {
        swapcontext(&scheduler, &coroutine);
        CPU_OF("bare_assembly", FOR_CPU(10 * MS, bare_assembly(100000)));
    }

    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, 16384) == 0);
    CHECK(pthread_create(&thread, &attributes, on_a_small_stack, NULL) == 0);
    pthread_join(thread, NULL);
    puts("survived");
    claim_total_cpu();
}
