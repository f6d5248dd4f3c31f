// Lets a program measure itself, and say what a profile of it must show.
//
// A claim is a line in ./truth.tsv: a metric, a place and a value. A place is a function, FILE:LINE,
// FIELD=VALUE or <Total>. Claims on the same metric and place add up. tests/recording/claims.rs checks them.

#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L
#define INLINED static inline __attribute__((always_inline))
// Keeps its name and its frame: it is neither inlined, cloned nor merged with a twin.
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define QUOTED(text) #text
#define EXPANDED(text) QUOTED(text)
#define HERE __FILE__ ":" EXPANDED(__LINE__)

// Claims for `place` how far `clock` moves while the statement runs.
#define MEASURE(metric, place, clock, ...)                                                                   \
    do {                                                                                                     \
        long before_ = clock();                                                                              \
        __VA_ARGS__;                                                                                         \
        claim(metric, place, clock() - before_);                                                             \
    } while (0)
#define CPU_OF(place, ...) MEASURE("cpu", place, thread_cpu, __VA_ARGS__)
#define CPU_HERE(...) CPU_OF(HERE, __VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : (perror(HERE ": " #condition), exit(99)))

#if defined __GLIBC__ && __GLIBC_MINOR__ < 34
static inline void closefrom(int first) { CHECK(syscall(436 /* close_range */, first, ~0U, 0) == 0); }
#endif

// Bypasses libc, so that measuring adds nothing to what is traced.
static inline long untraced(long number, long first, long second, long third) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}

static inline void claim(const char *metric, const char *place, long value) {
    char line[256];
    int length = snprintf(line, sizeof line, "%s\t%s\t%ld\n", metric, place, value);
    long fd = untraced(SYS_open, (long)"truth.tsv", O_WRONLY | O_APPEND | O_CREAT, 0666);
    untraced(SYS_write, fd, (long)line, length);
    untraced(SYS_close, fd, 0, 0);
}

static inline long read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static inline long thread_cpu(void) { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

static inline long elapsed(void) { return read_clock(CLOCK_MONOTONIC); }

// The kernel's account of how long this thread has been ready to run, but kept waiting.
static inline long queued(void) {
    char text[96] = "";
    long fd = untraced(SYS_open, (long)"/proc/thread-self/schedstat", O_RDONLY, 0);
    CHECK(untraced(SYS_read, fd, (long)text, sizeof text - 1) > 0);
    untraced(SYS_close, fd, 0, 0);
    return atol(strchr(text, ' '));
}

// Moves only while this thread is blocked, however busy the machine is.
static inline long blocked(void) { return elapsed() - thread_cpu() - queued(); }

// The kernel's account of this process, and of the children that it has waited for.
static inline void claim_total_cpu(void) {
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    long seconds = children.ru_utime.tv_sec + children.ru_stime.tv_sec;
    long micros = children.ru_utime.tv_usec + children.ru_stime.tv_usec;
    claim("cpu", "<Total>", read_clock(CLOCK_PROCESS_CPUTIME_ID) + seconds * 1000 * MS + micros * 1000);
}

// Repeats the statement until the thread has used `ns` more of CPU time.
#define FOR_CPU(ns, ...)                                                                                     \
    for (long end_ = thread_cpu() + (ns); thread_cpu() < end_;) {                                            \
        __VA_ARGS__;                                                                                         \
    }

// Some tens of microseconds in user code.
INLINED void spin(void) {
    unsigned long state = 1;
    for (int step = 0; step < 50000; step++) {
        state = state * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

INLINED void burn(long ns) { FOR_CPU(ns, spin()) }

// After a call, keeps it from becoming a jump. With a pointer, keeps what it points to in memory.
INLINED void keep(const void *pointer) { __asm__ volatile("" : : "r"(pointer) : "memory"); }

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline void run_threads(int count, void *(*body)(void *)) {
    pthread_t threads[64];
    for (long index = 0; index < count; index++) threads[index] = start_thread(body, (void *)index);
    for (int index = 0; index < count; index++) pthread_join(threads[index], NULL);
}

static inline void await_success(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

// Tells the test that the program has got this far, and gives it the pid.
static inline void announce_ready(void) {
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    CHECK(symlink(pid, "ready") == 0);
}

static inline void await_test(void) {
    announce_ready();
    while (unlink("resume") != 0) usleep(10000);
}
