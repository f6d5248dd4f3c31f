// Does the things that get in a profiler's way, works after each, and prints all that it can see of one.

#include "truth.h"
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/time.h>

static void print_surroundings(void) {
    for (char **entry = environ; *entry; entry++) puts(*entry);
    for (int fd = 0; fd < 1024; fd++) {
        if (fcntl(fd, F_GETFD) != -1) printf("descriptor %d\n", fd);
    }
    sigset_t mask, pending;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigpending(&pending);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action;
        if (sigaction(signal, NULL, &action) != 0) continue;
        const char *how = action.sa_handler == SIG_IGN ? "ignored" : action.sa_handler ? "caught" : "default";
        printf("signal %d %s %d %d\n", signal, how, sigismember(&mask, signal), sigismember(&pending, signal));
    }
    stack_t alternate;
    struct rlimit files;
    sigaltstack(NULL, &alternate);
    getrlimit(RLIMIT_NOFILE, &files);
    printf("signal stack of %zu; %ld files; nice %d\n", alternate.ss_size, files.rlim_cur, nice(0));
    fflush(stdout);
}

static volatile sig_atomic_t own_samples;

static void own_sample(int signal) { own_samples++; }

static void profile_itself(void) {
    signal(SIGPROF, own_sample);
    burn(50 * MS);
    printf("%d signals before the timer\n", own_samples);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    while (own_samples < 5) spin();
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    own_samples = 0;
    burn(50 * MS);
    raise(SIGPROF);
    printf("%d signal after it\n", own_samples);
}

static void set_all(void (*how)(int)) {
    for (int number = 1; number < NSIG; number++) signal(number, how);
}

static void *inherit_the_mask(void *unused) {
    CPU_HERE(burn(150 * MS));
    print_surroundings();
    return NULL;
}

static void block_all_and_listen(void) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    int signals = signalfd(-1, &all, SFD_NONBLOCK), heard = 0;
    struct signalfd_siginfo received;
    CPU_HERE(FOR_CPU(100 * MS, spin(), heard += read(signals, &received, sizeof received) > 0));
    CPU_HERE(FOR_CPU(100 * MS, spin(), heard += sigtimedwait(&all, NULL, &(struct timespec){0}) > 0));
    printf("heard %d signals\n", heard);
    run_threads(1, inherit_the_mask);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void watch_errno(void) {
    int changes = 0;
    errno = EDOM;
    FOR_CPU(100 * MS, spin(), keep(NULL), changes += errno != EDOM)
    printf("errno changed %d times\n", changes);
}

int main(int argc, char **argv) {
    print_surroundings();
    if (argc > 1) return 0;
    CPU_HERE(watch_errno());
    CPU_HERE(profile_itself());
    set_all(SIG_IGN);
    CPU_HERE(burn(150 * MS));
    set_all(SIG_DFL);
    CPU_HERE(burn(150 * MS));
    block_all_and_listen();
    closefrom(3);
    CPU_HERE(burn(150 * MS));
    printf("the next descriptor is %d\n", open("/dev/null", O_RDONLY));
    fflush(stdout);
    CHECK(system("./host child") == 0);
    claim_total_cpu();
}
