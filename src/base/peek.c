/* Fault-free access by the best means that the kernel, a sandbox or an emulator allows. */
#include "base/peek.h"

#include "base/compiler.h"
#include "base/number.h"
#include "base/system.h"
#include "base/valgrind.h"
#include "unspool/base.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/uio.h>

/* Each means returns 0, UNSPOOL_ERROR_UNREADABLE, or this if it cannot be used. */
enum {
    REFUSED = UNSPOOL_ERROR_UNSUPPORTED
};

/* Only spares a call that is bound to fail, so it needs no ordering. */
static atomic_bool process_vm_is_missing;

static int copy_by_process_vm(long call, void *ours, void *theirs, size_t size)
{
    if (atomic_load_explicit(&process_vm_is_missing, memory_order_relaxed))
        return REFUSED;
    struct iovec local = {ours, size};
    struct iovec remote = {theirs, size};
    /* The process ID stops working when the main thread exits; a thread's own does not. */
    long result = system_call(call, system_thread_id(), &local, 1, &remote, 1, 0);
    if (result >= 0 || result == -EFAULT)
        return result == (long)size ? 0 : UNSPOOL_ERROR_UNREADABLE;
    if (result == -ENOSYS)
        atomic_store_explicit(&process_vm_is_missing, true, memory_order_relaxed);
    return REFUSED;
}

/* The pipe lasts for one copy: a kept descriptor could be closed and reused by the program. */
static int copy_by_pipe(char *to, const char *from, size_t size)
{
    int ends[2] = {-1, -1};
    if (system_call(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return REFUSED;
    int error = 0;
    for (size_t done = 0; done < size && !error;) {
        long count = system_call(SYS_write, ends[1], from + done, size - done);
        if (count < 0 && count != -EFAULT)
            error = REFUSED;
        else if (count <= 0 || system_call(SYS_read, ends[0], to + done, count) != count)
            error = UNSPOOL_ERROR_UNREADABLE;
        else
            done += (size_t)count;
    }
    system_close(ends[0]);
    system_close(ends[1]);
    return error;
}

/* The kernel reads the new mask before it rejects the invalid `how`. It skips a null one. Memcheck
 * would report a mask in a freed block or below a stack, but lets a copy from there pass. */
static bool page_is_readable(uintptr_t page)
{
    enum {
        INVALID_HOW = -1
    };
    char byte;
    if (valgrind_tool() == VALGRIND_MEMCHECK)
        return copy_by_process_vm(SYS_process_vm_readv, &byte, pointer_to(page), 1) == 0;
    return page != 0 &&
           system_call(SYS_rt_sigprocmask, INVALID_HOW, page, NULL, sizeof(uint64_t)) == -EINVAL;
}

size_t peek_extent(uintptr_t address, size_t size)
{
    size_t done = 0;
    while (done < size) {
        uintptr_t page = (uintptr_t)align_down(address + done, SMALLEST_PAGE_SIZE);
        if (!page_is_readable(page))
            return done;
        done = page + SMALLEST_PAGE_SIZE - address;
    }
    return size;
}

/* The last resort, in a sandbox with no descriptor to spare. It can lose a race with munmap. */
UNCHECKED static int copy_after_probe(char *to, const volatile char *from, size_t size)
{
    /* If even our own stack fails the probe, the probe was refused and says nothing. */
    if (peek_extent((uintptr_t)from, size) < size)
        return peek_extent((uintptr_t)&size, 1) ? UNSPOOL_ERROR_UNREADABLE : UNSPOOL_ERROR_IO;
    for (size_t i = 0; i < size; i++)
        to[i] = from[i];
    return 0;
}

int peek_read(uint64_t address, void *buffer, size_t size)
{
    if (!range_fits(address, size, UINTPTR_MAX))
        return UNSPOOL_ERROR_UNREADABLE;
    int error = copy_by_process_vm(SYS_process_vm_readv, buffer, pointer_to(address), size);
    if (error == REFUSED)
        error = copy_by_pipe(buffer, pointer_to(address), size);
    if (error == REFUSED)
        error = copy_after_probe(buffer, pointer_to(address), size);
    return error;
}

int peek_write(uint64_t address, const void *bytes, size_t size)
{
    if (!range_fits(address, size, UINTPTR_MAX))
        return UNSPOOL_ERROR_UNREADABLE;
    int error = copy_by_process_vm(SYS_process_vm_writev, (void *)bytes, pointer_to(address), size);
    if (error == REFUSED)
        error = copy_by_pipe(pointer_to(address), bytes, size);
    return error ? UNSPOOL_ERROR_UNREADABLE : 0;
}
