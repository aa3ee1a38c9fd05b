/* System calls, made directly. */
#include "os/system.h"

#include "unspool/base.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

int system_error(long result)
{
    switch (-result) {
    case ENOENT:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG:
        return UNSPOOL_ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
        return UNSPOOL_ERROR_PERMISSION;
    case ENOMEM:
        return UNSPOOL_ERROR_NO_MEMORY;
    case EFAULT:
        return UNSPOOL_ERROR_UNREADABLE;
    case ESRCH:
        return UNSPOOL_ERROR_NO_PROCESS;
    case EEXIST:
        return UNSPOOL_ERROR_EXISTS;
    case EBUSY:
        return UNSPOOL_ERROR_BUSY;
    case ENOSYS:
        return UNSPOOL_ERROR_UNSUPPORTED;
    default:
        return UNSPOOL_ERROR_IO;
    }
}

int system_open(const char *path, int flags, unsigned mode)
{
    long result;
    do
        result = system_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_LARGEFILE, mode);
    while (result == -EINTR);
    return result < 0 ? system_error(result) : (int)result;
}

void system_close(int descriptor)
{
    system_call(SYS_close, descriptor);
}

long system_read(int descriptor, void *buffer, size_t size)
{
    long result;
    do
        result = system_call(SYS_read, descriptor, buffer, size);
    while (result == -EINTR);
    return result < 0 ? system_error(result) : result;
}

long system_read_at(int descriptor, uint64_t offset, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        /* Unlike pread, preadv takes its offset the same way on every port: low, then high. */
        struct iovec rest = {(char *)buffer + done, size - done};
        uint64_t at = offset + done;
        long result = system_call(SYS_preadv, descriptor, &rest, 1, at, at >> 32);
        if (result == 0)
            break;
        if (result > 0)
            done += (size_t)result;
        else if (result != -EINTR)
            return done > 0 ? (long)done : system_error(result);
    }
    return (long)done;
}

int system_write(int descriptor, const void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        long result = system_call(SYS_write, descriptor, (const char *)bytes + done, size - done);
        if (result > 0)
            done += (size_t)result;
        else if (result != -EINTR)
            return system_error(result);
    }
    return 0;
}

int system_read_link(const char *path, char *buffer, size_t size)
{
    long length = system_call(SYS_readlinkat, AT_FDCWD, path, buffer, size);
    if (length < 0)
        return system_error(length);
    if ((size_t)length == size)
        return UNSPOOL_ERROR_TRUNCATED;
    buffer[length] = '\0';
    return 0;
}

/* The vector lies at the top of the main stack, where a buffer overflow wipes it out and getauxval
 * then faults. So it is copied at start-up. Until then, getauxval serves. */
static uintptr_t auxiliary[AT_SYSINFO_EHDR + 1];
static atomic_bool is_auxiliary_copied;

__attribute__((constructor)) static void copy_auxiliary(void)
{
    for (unsigned long type = 0; type < COUNT_OF(auxiliary); type++)
        auxiliary[type] = system_auxiliary(type);
    atomic_store_explicit(&is_auxiliary_copied, true, memory_order_release);
}

int system_status(const char *path, int descriptor, int flags, struct stat *status)
{
    int folder = path ? AT_FDCWD : descriptor;
    if (!path) {
        path = "";
        flags |= AT_EMPTY_PATH;
    }
#ifdef SYS_newfstatat
    /* Which call libc makes depends on its release, and a sandbox has to name it. */
    return (int)system_call(SYS_newfstatat, folder, path, status, flags);
#else
    /* On a 32-bit CPU libc's struct is not the kernel's, so libc has to convert it. */
    int saved = errno;
    int result = fstatat(folder, path, status, flags) == 0 ? 0 : -errno;
    errno = saved;
    return result;
#endif
}

uintptr_t system_auxiliary(unsigned long type)
{
    /* Pairs with the release above. */
    if (type < COUNT_OF(auxiliary) &&
        atomic_load_explicit(&is_auxiliary_copied, memory_order_acquire))
        return auxiliary[type];
    int saved = errno;
    uintptr_t value = getauxval(type);
    errno = saved;
    return value;
}

int system_process_id(void)
{
    return (int)system_call(SYS_getpid);
}

/* The ID of the latest helper process times 2^32, plus that of the process that it acts for. */
static _Alignas(8) _Atomic uint64_t acting;

void system_act_for(int process)
{
    acting = (uint64_t)system_process_id() << 32 | (uint32_t)process;
}

int system_program_id(void)
{
    int own = system_process_id();
    uint64_t known = acting;
    return known >> 32 == (uint32_t)own ? (int)(uint32_t)known : own;
}

int system_thread_id(void)
{
    return (int)system_call(SYS_gettid);
}

static uint64_t block_signals(uint64_t signals)
{
    uint64_t previous = UINT64_MAX;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, &signals, &previous, sizeof signals);
    return previous;
}

uint64_t system_block_signals(void)
{
    return block_signals(UINT64_MAX);
}

uint64_t system_defer_signals(void)
{
    const uint64_t synchronous = (1U << SIGSEGV | 1U << SIGBUS | 1U << SIGILL | 1U << SIGFPE |
                                  1U << SIGTRAP | 1U << SIGSYS) >>
                                 1;
    return block_signals(~synchronous);
}

void system_restore_signals(uint64_t mask)
{
    /* Unblocking, unlike setting, does no harm if the first call was refused. */
    uint64_t were_open = ~mask;
    system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &were_open, NULL, sizeof were_open);
}
