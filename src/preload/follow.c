/* Follows two things that daemons do and that would cost them their reports: giving standard error
 * a new file, and changing their root. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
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

/* Files, by identify_file: the last that the program meant for errors, and the last that
 * had merely taken the number when the program put another there. */
static _Atomic uint64_t chosen;
static _Atomic uint64_t displaced;

/* Returns a descriptor's device, inode and access mode in one word, or 0 unless it is a regular
 * file. */
static uint64_t identify_file(int descriptor)
{
    struct stat status;
    uint64_t file = 0;
    int saved_errno = errno;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        file = ((uint64_t)status.st_dev << 32 ^ status.st_ino) << 2 |
               (unsigned)(fcntl(descriptor, F_GETFL) & (O_WRONLY | O_RDWR));
    errno = saved_errno;
    return file;
}

static bool is_own_standard_error(int descriptor)
{
    return descriptor == STDERR_FILENO && getpid() == owner;
}

/* A file that merely takes the number of a closed standard error may hold data. One that the
 * program has put there by name is meant for errors. */
static void choose_file(void)
{
    chosen = identify_file(STDERR_FILENO);
    unspool_crash_set_descriptor(STDERR_FILENO);
}

/* To replace a file with itself, as in reopening a log, is to choose it. */
static void before_duplicating(int from, int to)
{
    uint64_t file = is_own_standard_error(to) ? identify_file(to) : 0;
    if (file != 0 && file != chosen)
        displaced = file == identify_file(from) ? 0 : file;
}

/* A library that silences standard error for a while puts back whatever was there, which is no
 * choice. Returns `result`. */
static int after_duplicating(int result)
{
    if (is_own_standard_error(result) && (!displaced || identify_file(result) != displaced))
        choose_file();
    return result;
}

static FILE *reopen(_Atomic(void *) *next, const char *name, const char *path, const char *mode,
                    FILE *stream)
{
    stream = ((__typeof__(freopen) *)next_definition(next, name))(path, mode, stream);
    if (stream && is_own_standard_error(fileno(stream)))
        choose_file();
    return stream;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
INTERPOSED int dup2(int from, int to)
{
    before_duplicating(from, to);
    return after_duplicating(((__typeof__(dup2) *)next_definition(&next_dup2, "dup2"))(from, to));
}

INTERPOSED int dup3(int from, int to, int flags)
{
    before_duplicating(from, to);
    return after_duplicating(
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
    chosen = identify_file(STDERR_FILENO);
    pthread_atfork(NULL, NULL, note_owner);
}
