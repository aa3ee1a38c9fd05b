/* Fault-free access by the best means that the kernel, a sandbox or an emulator allows. */
#include "os/safe_read.h"

#include "base/compiler.h"
#include "base/number.h"
#include "os/system.h"
#include "os/thread_notes.h"
#include "os/valgrind.h"
#include "unspool/base.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/uio.h>

/* Each means returns how many bytes it copied, or this if it cannot be used. */
enum {
    REFUSED = -1
};

/* What is known of process_vm_readv here: one of these, or the process's ID, by which it works. */
enum {
    NOT_YET_ASKED = 0,
    UNUSABLE = -1,
    NEEDS_THREAD_ID = -2
};

THREAD_LOCAL struct thread_notes thread_notes;

/* A fork clears this page, since the child has another ID and may have another filter. It guards no
 * other data, so it needs no ordering. */
static _Atomic(atomic_int *) state_page;

/* Returns NULL if there is no memory, or the kernel is older than 4.14. */
static atomic_int *find_state(void)
{
    static atomic_bool cannot_wipe;
    atomic_int *state = atomic_load(&state_page);
    if (state || atomic_load(&cannot_wipe))
        return state;
    atomic_int *page = pages_map(sizeof *page);
    if (!page)
        return NULL;
    if (system_call(SYS_madvise, page, SMALLEST_PAGE_SIZE, MADV_WIPEONFORK) < 0)
        atomic_store(&cannot_wipe, true);
    else if (atomic_compare_exchange_strong(&state_page, &state, page))
        return page;
    pages_unmap(page, sizeof *page);
    return state;
}

/* Returns 1 if this thread has a seccomp filter, 0 if not, or a negative unspool_error. prctl would
 * tell sooner, but a filter may kill for that too. */
static NOINLINE int has_filter(void)
{
    static const char label[] = "\nSeccomp:\t";
    uint64_t mask = system_defer_signals();
    int descriptor = system_open("/proc/thread-self/status", O_RDONLY, 0);
    int result = descriptor < 0 ? descriptor : 0;
    size_t matched = 0;
    char piece[256];
    for (long count; descriptor >= 0 && matched < sizeof label &&
                     (count = system_read(descriptor, piece, sizeof piece)) != 0;) {
        if (count < 0) {
            result = (int)count;
            break;
        }
        for (long i = 0; i < count && matched < sizeof label; i++) {
            if (matched == sizeof label - 1)
                result = piece[i] != '0';
            bool goes_on = matched == sizeof label - 1 || piece[i] == label[matched];
            matched = goes_on ? matched + 1 : piece[i] == label[0];
        }
    }
    if (descriptor >= 0)
        system_close(descriptor);
    system_restore_signals(mask);
    return result;
}

static int ask_about_process_vm(atomic_int *state)
{
    int filter = has_filter();
    thread_notes.has_no_filter = filter == 0;
    int id = filter == 0 ? system_process_id() : UNUSABLE;
    if (filter >= 0 || filter == UNSPOOL_ERROR_NOT_FOUND)
        atomic_store(state, id > 0 ? id : UNUSABLE);
    return id > 0 ? id : UNUSABLE;
}

void safe_read_recheck_filter(void)
{
    atomic_int *state = find_state();
    int id = state ? atomic_load(state) : UNUSABLE;
    if (id != UNUSABLE && atomic_compare_exchange_strong(state, &id, NOT_YET_ASKED))
        ask_about_process_vm(state);
}

/* The process ID stops working when the main thread exits, and a child of vfork may have left its
 * own here. So the same call reads the ID back, which shows whose memory it reached. */
static long read_by_process_id(atomic_int *state, int id, struct iovec ours, struct iovec theirs)
{
    int echo = 0;
    struct iovec local[] = {{&echo, sizeof echo}, ours};
    struct iovec remote[] = {{(void *)state, sizeof echo}, theirs};
    long result = system_call(SYS_process_vm_readv, id, local, 2, remote, 2, 0);
    if (result >= (long)sizeof echo && echo == id)
        return result - (long)sizeof echo;
    atomic_store(state, NEEDS_THREAD_ID);
    return REFUSED;
}

static long copy_by_process_vm(long call, struct iovec ours, struct iovec theirs)
{
    atomic_int *state = find_state();
    int id = state ? atomic_load(state) : UNUSABLE;
    /* A filter may be for one thread alone, so each looks for itself. */
    if (id == NOT_YET_ASKED || (id != UNUSABLE && !thread_notes.has_no_filter))
        id = ask_about_process_vm(state);
    if (id == UNUSABLE)
        return REFUSED;
    long result = REFUSED;
    if (id > 0 && call == SYS_process_vm_readv)
        result = read_by_process_id(state, id, ours, theirs);
    if (result == REFUSED)
        result = system_call(call, system_thread_id(), &ours, 1, &theirs, 1, 0);
    if (result >= 0 || result == -EFAULT)
        return result >= 0 ? result : 0;
    atomic_store(state, UNUSABLE);
    return REFUSED;
}

static long read_by_process_vm(void *to, const void *from, size_t size)
{
    return copy_by_process_vm(SYS_process_vm_readv, (struct iovec){to, size},
                              (struct iovec){(void *)from, size});
}

static long pump(const int ends[2], char *to, const char *from, size_t size)
{
    size_t done = 0;
    while (done < size) {
        long count = system_call(SYS_write, ends[1], from + done, size - done);
        if (count <= 0)
            return count == -EFAULT ? (long)done : REFUSED;
        long received = system_call(SYS_read, ends[0], to + done, count);
        if (received != count)
            return received >= 0 || received == -EFAULT ? (long)done : REFUSED;
        done += (size_t)count;
    }
    return (long)done;
}

/* The pipe lasts for one copy: a kept descriptor could be closed and reused by the program. Signals
 * wait, since a handler that jumped away would leak it. */
static long copy_all_by_pipe(void *to, const void *from, size_t size, const uintptr_t *addresses,
                             uintptr_t *words)
{
    int ends[2] = {-1, -1};
    long result = REFUSED;
    uint64_t mask = system_defer_signals();
    if (system_call(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK) == 0) {
        result = pump(ends, to, from, size);
        for (size_t i = 0; addresses && i < SAFE_READ_WORDS; i++)
            if (addresses[i] && pump(ends, (char *)&words[i], pointer_to(addresses[i]),
                                     sizeof *words) != sizeof *words)
                result = REFUSED;
        system_close(ends[0]);
        system_close(ends[1]);
    }
    system_restore_signals(mask);
    return result;
}

static long copy_by_pipe(void *to, const void *from, size_t size)
{
    return copy_all_by_pipe(to, from, size, NULL, NULL);
}

/* The kernel reads the new mask before it rejects the invalid `how`. It skips a null one. */
static long probe_by_signal_mask(uintptr_t page)
{
    enum {
        INVALID_HOW = -1
    };
    long result =
        page ? system_call(SYS_rt_sigprocmask, INVALID_HOW, page, NULL, sizeof(uint64_t)) : -EFAULT;
    return result == -EINVAL ? 1 : result == -EFAULT ? 0 : REFUSED;
}

/* The last resort, in a sandbox with no descriptor to spare. It can lose a race with munmap. */
UNCHECKED static long copy_after_probe(char *to, const volatile char *from, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uintptr_t page = (uintptr_t)align_down((uintptr_t)from + i, SMALLEST_PAGE_SIZE);
        long verdict = i == 0 || page == (uintptr_t)from + i ? probe_by_signal_mask(page) : 1;
        if (verdict <= 0)
            return verdict == REFUSED ? REFUSED : (long)i;
        to[i] = from[i];
    }
    return (long)size;
}

static long read_somehow(uint64_t address, void *buffer, size_t size, bool prefers_pipe)
{
    if (!range_fits(address, size, UINTPTR_MAX))
        return 0;
    const void *from = pointer_to(address);
    long count = (prefers_pipe ? copy_by_pipe : read_by_process_vm)(buffer, from, size);
    if (count == REFUSED)
        count = (prefers_pipe ? read_by_process_vm : copy_by_pipe)(buffer, from, size);
    return count == REFUSED ? copy_after_probe(buffer, from, size) : count;
}

static int error_for(long count, size_t size)
{
    if (count == REFUSED)
        return UNSPOOL_ERROR_IO;
    return (size_t)count == size ? 0 : UNSPOOL_ERROR_UNREADABLE;
}

int safe_read(uint64_t address, void *buffer, size_t size)
{
    return error_for(read_somehow(address, buffer, size, false), size);
}

size_t safe_read_pages(uintptr_t address, void *buffer, size_t size)
{
    long count = read_somehow(address, buffer, min_size(size, UINTPTR_MAX - address), false);
    return count == REFUSED ? 0 : (size_t)count;
}

int safe_read_by_pipe(uint64_t address, void *buffer, size_t size)
{
    return error_for(read_somehow(address, buffer, size, true), size);
}

int safe_read_with_words(uint64_t address, void *buffer, size_t size,
                         const uintptr_t addresses[SAFE_READ_WORDS],
                         uintptr_t words[SAFE_READ_WORDS])
{
    if (range_fits(address, size, UINTPTR_MAX) &&
        copy_all_by_pipe(buffer, pointer_to(address), size, addresses, words) == (long)size)
        return 0;
    int error = safe_read_by_pipe(address, buffer, size);
    for (size_t i = 0; !error && i < SAFE_READ_WORDS; i++)
        error = addresses[i] ? safe_read_by_pipe(addresses[i], &words[i], sizeof *words) : 0;
    return error;
}

int safe_write(uint64_t address, const void *bytes, size_t size)
{
    if (!range_fits(address, size, UINTPTR_MAX))
        return UNSPOOL_ERROR_UNREADABLE;
    long count = copy_by_process_vm(SYS_process_vm_writev, (struct iovec){(void *)bytes, size},
                                    (struct iovec){pointer_to(address), size});
    if (count == REFUSED)
        count = copy_by_pipe(pointer_to(address), bytes, size);
    return count == (long)size ? 0 : UNSPOOL_ERROR_UNREADABLE;
}

/* Valgrind complains of every such mask, but lets a copy from anywhere pass. */
int safe_probe(uintptr_t address)
{
    uintptr_t page = (uintptr_t)align_down(address, SMALLEST_PAGE_SIZE);
    char byte;
    if (valgrind_tool() > VALGRIND_NONE)
        return safe_read(page, &byte, 1);
    long verdict = probe_by_signal_mask(page);
    return verdict == REFUSED ? safe_read_by_pipe(page, &byte, 1) : error_for(verdict, 1);
}

size_t safe_read_extent(uintptr_t address, size_t size)
{
    size_t done = 0;
    while (done < size) {
        if (safe_probe(address + done) < 0)
            return done;
        done = (uintptr_t)align_down(address + done, SMALLEST_PAGE_SIZE) + SMALLEST_PAGE_SIZE -
               address;
    }
    return size;
}
