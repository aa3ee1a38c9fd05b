/* Follows two things that daemons do and that would cost them their reports: giving standard error
 * a new file, and changing their root. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "preload/preload.h"

static _Atomic(void *) next_dup2;
static _Atomic(void *) next_dup3;

/* A child of vfork has descriptors of its own, but must not speak for its parent, whose memory it
 * shares. It runs no fork handlers, and so can be told by its ID. */
static _Atomic pid_t owner;

static void note_owner(void)
{
    owner = getpid();
}

/* A file that merely takes the number of a closed standard error may hold data. One that the
 * program has put there by name is meant for errors. Returns `descriptor`. */
static int note_new_file(int descriptor)
{
    if (descriptor == STDERR_FILENO && getpid() == owner)
        unspool_crash_set_descriptor(descriptor);
    return descriptor;
}

static FILE *reopen(_Atomic(void *) *next, const char *name, const char *path, const char *mode,
                    FILE *stream)
{
    stream = ((__typeof__(freopen) *)next_definition(next, name))(path, mode, stream);
    if (stream)
        note_new_file(fileno(stream));
    return stream;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
INTERPOSED int dup2(int from, int to)
{
    return note_new_file(((__typeof__(dup2) *)next_definition(&next_dup2, "dup2"))(from, to));
}

INTERPOSED int dup3(int from, int to, int flags)
{
    return note_new_file(
        ((__typeof__(dup3) *)next_definition(&next_dup3, "dup3"))(from, to, flags));
}

INTERPOSED int chroot(const char *path)
{
    static _Atomic(void *) next;
    unspool_crash_keep_files();
    return ((__typeof__(chroot) *)next_definition(&next, "chroot"))(path);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* glibc's header gives freopen one of these two names, by the size of off_t. */
INTERPOSED FILE *reopen_small(const char *, const char *, FILE *) __asm__("freopen");
INTERPOSED FILE *reopen_large(const char *, const char *, FILE *) __asm__("freopen64");

FILE *reopen_small(const char *path, const char *mode, FILE *stream)
{
    static _Atomic(void *) next;
    return reopen(&next, "freopen", path, mode, stream);
}

FILE *reopen_large(const char *path, const char *mode, FILE *stream)
{
    static _Atomic(void *) next;
    return reopen(&next, "freopen64", path, mode, stream);
}

void follow_prepare(void)
{
    next_definition(&next_dup2, "dup2");
    next_definition(&next_dup3, "dup3");
    note_owner();
    pthread_atfork(NULL, NULL, note_owner);
}
