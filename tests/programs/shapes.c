// Functions of every awkward shape, each called a known number of times.
#include "truth.h"
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>

#define FUNCTION(name, code)                                                                                 \
    ".globl " #name "; .type " #name ", @function; " #name ": .cfi_startproc; " code "; .cfi_endproc;"       \
    ".size " #name ", . - " #name ";"
#define ALIGN ".p2align 4;"

__asm__(".text;" ALIGN FUNCTION(one_byte, "ret") ALIGN
        // A loop that goes back to the very start, and others that go into the bytes that a jump takes.
        FUNCTION(loops_to_start, "1: inc %rsi; nopl 0(%rax,%rax,1); dec %rdi; jnz 1b; mov %rsi, %rax; ret") ALIGN
        FUNCTION(loops_within, "1: dec %edi; jnz 1b; mov %edi, %eax; ret") ALIGN
        FUNCTION(loops_into_prologue, "xor %eax, %eax; 1: add %rdi, %rax; nopl 0(%rax); dec %rdi; jnz 1b; ret") ALIGN
        FUNCTION(enters_another, "lea 1(%rdi), %rax; nopl 0(%rax,%rax,1); jmp 7f; .fill 200, 1, 0x90; ret") ALIGN
        FUNCTION(is_entered, "mov %rdi, %rax; 7: add %rax, %rax; ret") ALIGN
        FUNCTION(calls_at_once, "push %rax; .cfi_adjust_cfa_offset 8; call *%rdi; pop %rcx; .cfi_adjust_cfa_offset -8; ret") ALIGN
        FUNCTION(ping, "dec %rdi; js 1f; jmp pong; 1: ret") ALIGN FUNCTION(pong, "jmp ping") ALIGN
        // With a neighbour straight after its only byte, it has no room for any jump.
        FUNCTION(hemmed_in, "ret") FUNCTION(neighbour, "mov $7, %eax; ret") ALIGN);

void one_byte(void), hemmed_in(void), ping(long times);
long loops_to_start(long times, long sum), loops_into_prologue(long last), enters_another(long), is_entered(long);
int loops_within(int times), neighbour(void), calls_at_once(int (*)(void));

#define TIMES(count, name, ...)                                                                              \
    do {                                                                                                     \
        for (int time_ = 0; time_ < (count); time_++) __VA_ARGS__;                                           \
        claim("calls", name, count);                                                                         \
    } while (0)

// The compiler knows which registers this leaves alone, and keeps the caller's values in them.
static __attribute__((noinline)) long frugal(long value) { return value * 3; }

APART long keeps_registers(long a, long b, long c, long d, long e, long f) {
    long g = a * b, h = c * d, i = e * f;
    return frugal(a) + frugal(g) + b + c + d + e + f + g + h + i;
}

APART void shared(void) { keep(NULL); }

APART void *hammer(void *unused) {
    TIMES(500000, "shared", shared());
    claim("edge", "hammer>shared", 500000);
    return unused;
}

APART void tail_callee(void) { keep(NULL); }
APART void tail_caller(void) { tail_callee(); }

static jmp_buf way_back;
APART void leaps(int depth) {
    if (depth == 0) longjmp(way_back, 1);
    if (depth > 0) leaps(depth - 1);
    keep(NULL);
}

APART void on_signal(int signal) { keep(&signal); }
APART void in_child(void) { keep(NULL); }

int main(void) {
    TIMES(11, "one_byte", one_byte());
    TIMES(12, "loops_to_start", CHECK(loops_to_start(9, 1) == 10));
    TIMES(13, "loops_within", CHECK(loops_within(9) == 0));
    TIMES(14, "loops_into_prologue", CHECK(loops_into_prologue(4) == 10));
    TIMES(15, "enters_another", CHECK(enters_another(4) == 10));
    TIMES(16, "is_entered", CHECK(is_entered(4) == 8));
    TIMES(17, "calls_at_once", CHECK(calls_at_once(neighbour) == 7));
    claim("calls", "neighbour", 17);
    claim("edge", "calls_at_once>neighbour", 17);
    ping(1000);
    claim("calls", "ping", 1001);
    claim("calls", "pong", 1000);
    hemmed_in();

    TIMES(18, "keeps_registers", CHECK(keeps_registers(1, 2, 3, 4, 5, 6) == 73));
    claim("calls", "frugal", 36);
    run_threads(8, hammer);
    TIMES(5, "shared", shared());
    claim("edge", "main>shared", 5);
    // A tail call is an entry, and its edge is that of the call whose return it takes over.
    TIMES(19, "tail_caller", tail_caller());
    claim("calls", "tail_callee", 19);
    claim("edge", "main>tail_callee", 19);
    for (volatile int leap = 0; leap < 3; leap++)
        if (!setjmp(way_back)) leaps(9);
    claim("calls", "leaps", 30);
    signal(SIGUSR1, on_signal);
    TIMES(20, "on_signal", raise(SIGUSR1));

    // A library is counted at each loading, and a child's counts survive its being killed.
    for (int loading = 0; loading < 3; loading++) {
        void *library = dlopen("./libextra.so", RTLD_NOW);
        int (*measure)(const char *) = dlsym(library, "measure");
        TIMES(7, "measure", CHECK(measure("four") == 4));
        dlclose(library);
    }
    TIMES(21, "in_child", in_child());
    pid_t child = fork();
    if (child == 0) {
        TIMES(22, "in_child", in_child());
        raise(SIGKILL);
    }
    CHECK(waitpid(child, NULL, 0) == child);
}
