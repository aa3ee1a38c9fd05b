/* Identifies the file behind a descriptor. It keeps no copy of the descriptor: that would hold a
 * pipe open after the program has closed it. */
#include "crash/output.h"

#include "base/hash.h"
#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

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

static uint64_t identify(int descriptor, bool *is_regular)
{
    struct stat status;
    int error = -system_status(NULL, descriptor, 0, &status);
    *is_regular = !error && S_ISREG(status.st_mode);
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

void crash_output_set(struct crash_output *output, int descriptor, bool is_sandboxed)
{
    bool is_regular;
    output->descriptor = descriptor;
    output->identity = identify(descriptor, &is_regular);
    output->birth = is_regular && !is_sandboxed ? birth_of(descriptor) : 0;
}

enum crash_output_state crash_output_check(const struct crash_output *output)
{
    bool is_regular;
    const int descriptor = output->descriptor;
    const uint64_t identity = identify(descriptor, &is_regular);
    if (identity == IDENTITY_CLOSED || identity == IDENTITY_REFUSED)
        return identity == IDENTITY_CLOSED ? CRASH_OUTPUT_CLOSED : CRASH_OUTPUT_USABLE;
    const uint64_t birth = identity == output->identity && output->birth ? birth_of(descriptor) : 0;
    const bool is_same = identity == output->identity && (!birth || birth == output->birth);
    return is_same ? CRASH_OUTPUT_USABLE : CRASH_OUTPUT_DOUBTFUL;
}
