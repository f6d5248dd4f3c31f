/* Pauses, resumes and marks a dlight recording from inside a C or C++ program. There is nothing to link.
 *
 * Each call is a close(-1) whose spare arguments the recorder reads, so without dlight it costs one failed
 * system call and changes nothing, errno included. Where dlight does not run at all, it is empty. */

#ifndef DLIGHT_H
#define DLIGHT_H

#include <string.h>

#if defined(__linux__) && defined(__x86_64__) && defined(__LP64__)

#include <errno.h>
#include <sys/syscall.h>

/* libc's syscall(), which <unistd.h> hides in strict ISO modes, under a name that clashes with nothing. */
#ifdef __cplusplus
extern "C"
#endif
long dlight_syscall_(long number, ...) __asm__("syscall");

static __inline__ void dlight_tell_(long operation, const char *name) {
    int saved = errno;
    /* The long number is "dlight" in ASCII. */
    dlight_syscall_(SYS_close, -1L, 0x646c69676874L, operation, name, strlen(name));
    errno = saved;
}

#define DLIGHT_INLINE_ __inline__
#else
#define dlight_tell_(operation, name) ((void)(name))
#define DLIGHT_INLINE_ inline
#endif

/* Stops recording, in every thread and process, until dlight_resume(). */
static DLIGHT_INLINE_ void dlight_pause(void) { dlight_tell_(1, ""); }

static DLIGHT_INLINE_ void dlight_resume(void) { dlight_tell_(2, ""); }

/* Puts a named mark on the timeline. */
static DLIGHT_INLINE_ void dlight_mark(const char *name) { dlight_tell_(3, name); }

#undef DLIGHT_INLINE_
#endif
