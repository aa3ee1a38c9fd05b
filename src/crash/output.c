/* Identifies the file behind a descriptor. It keeps no copy of the descriptor: that would hold a
 * pipe open after the program has closed it. */
#include "crash/output.h"

#include "base/hash.h"
#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    IDENTITY_CLOSED,  /* Or /dev/null. */
    IDENTITY_REFUSED, /* By a sandbox, which will hardly let the program open files either. */
    /* The number of /dev/null, in the encoding that every port has for small numbers. */
    NULL_DEVICE = 1 << 8 | 3,
    /* Of statx(2), whose struct older C libraries lack. Positions count 32-bit words. */
    WANT_BIRTH_TIME = 0x800,
    STATX_WORDS = 64,
    BIRTH_POSITION = 20,
    TIME_WORDS = 3
};

/* Sets `size` to that of a regular file, or to -1 for anything else. */
static uint64_t identify(int descriptor, int64_t *size)
{
    struct stat status;
    int error = -system_status(NULL, descriptor, 0, &status);
    *size = !error && S_ISREG(status.st_mode) ? status.st_size : -1;
    if (error)
        return error == EBADF ? IDENTITY_CLOSED : IDENTITY_REFUSED;
    if (S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE)
        return IDENTITY_CLOSED;
    return hash_word(hash_word(status.st_rdev, status.st_dev), status.st_ino) | 2;
}

static uint64_t birth_of(int descriptor)
{
    uint32_t status[STATX_WORDS] = {0};
    system_call(SYS_statx, descriptor, "", AT_EMPTY_PATH, WANT_BIRTH_TIME, status);
    return status[0] & WANT_BIRTH_TIME
               ? hash_bytes(0, &status[BIRTH_POSITION], TIME_WORDS * sizeof *status)
               : 0;
}

/* Tells whether writes will go to the end of the file. A log that has another writer is opened for
 * writing alone, and is moved there. Anything else may be data that a parent has handed on. */
static bool reach_end(int descriptor, uint64_t size)
{
    const long position = system_call(SYS_lseek, descriptor, 0, SEEK_CUR);
    if (position < 0 || (uint64_t)position >= size)
        return true;
    const long flags = system_call(SYS_fcntl, descriptor, F_GETFL);
    return flags & O_APPEND ||
           (flags & O_WRONLY && system_call(SYS_lseek, descriptor, 0, SEEK_END) >= 0);
}

void crash_output_set(struct crash_output *output, int descriptor, bool is_sandboxed)
{
    int64_t size;
    output->descriptor = descriptor;
    output->is_sandboxed = is_sandboxed;
    output->identity = identify(descriptor, &size);
    output->birth = size >= 0 && !is_sandboxed ? birth_of(descriptor) : 0;
}

enum crash_output_state crash_output_check(const struct crash_output *output)
{
    int64_t size;
    const int descriptor = output->descriptor;
    const uint64_t identity = identify(descriptor, &size);
    if (identity == IDENTITY_CLOSED || identity == IDENTITY_REFUSED)
        return identity == IDENTITY_CLOSED ? CRASH_OUTPUT_CLOSED : CRASH_OUTPUT_USABLE;
    const uint64_t birth = identity == output->identity && output->birth ? birth_of(descriptor) : 0;
    const bool is_same = identity == output->identity && (!birth || birth == output->birth);
    return is_same && (size <= 0 || output->is_sandboxed || reach_end(descriptor, (uint64_t)size))
               ? CRASH_OUTPUT_USABLE
               : CRASH_OUTPUT_DOUBTFUL;
}
