/* Reaches another process's memory with process_vm_readv, else /proc/ID/mem, else ptrace. */
#include "remote/process/process.h"

#include "os/proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

static int take_if_alive(void *data, int id)
{
    struct process_memory *memory = data;
    struct task_status status;
    if (procfs_read_status(id, &status) != 0 || status.has_exited)
        return 0;
    memory->thread = id;
    return 1;
}

bool process_memory_switch_thread(struct process_memory *memory)
{
    int old = memory->thread;
    procfs_list_threads(memory->process, take_if_alive, memory);
    return memory->thread != old;
}

/* Returns the count or a negative errno. */
static long transfer(struct process_memory *memory, long call, uint64_t address, const void *buffer,
                     size_t size)
{
    if (!range_fits(address, size, UINTPTR_MAX))
        return sizeof(uintptr_t) < sizeof address ? -ENOSYS : -EFAULT;
    struct iovec ours = {(void *)buffer, size};
    struct iovec theirs = {pointer_to(address), size};
    long count = system_call(call, memory->thread, &ours, 1, &theirs, 1, 0);
    if (count == -ESRCH && process_memory_switch_thread(memory))
        count = system_call(call, memory->thread, &ours, 1, &theirs, 1, 0);
    return count;
}

/* A sandbox refuses a system call with either of these. */
static bool is_refusal(long result)
{
    return result == -ENOSYS || result == -EPERM || result == -EACCES;
}

/* Returns how many bytes it moved. Reads if `out` is set, and otherwise writes `in`. */
static size_t safe_copy(int id, uint64_t address, uint8_t *out, const uint8_t *in, size_t size)
{
    size_t done = 0;
    while (done < size && address + done <= UINTPTR_MAX) {
        unsigned long word;
        size_t skip = (size_t)((address + done) % sizeof word);
        size_t count = min_size(sizeof word - skip, size - done);
        uintptr_t at = (uintptr_t)(address + done - skip);
        if (system_call(SYS_ptrace, PTRACE_PEEKDATA, id, at, &word) != 0)
            break;
        if (out) {
            memcpy(out + done, (uint8_t *)&word + skip, count);
        } else {
            memcpy((uint8_t *)&word + skip, in + done, count);
            if (system_call(SYS_ptrace, PTRACE_POKEDATA, id, at, word) != 0)
                break;
        }
        done += count;
    }
    return done;
}

size_t process_memory_fetch(void *data, uint64_t address, void *buffer, size_t size)
{
    struct process_memory *memory = data;
    long count = transfer(memory, SYS_process_vm_readv, address, buffer, size);
    if (!is_refusal(count))
        return count > 0 ? (size_t)count : 0;
    if (memory->descriptor < 0)
        memory->descriptor = system_open(procfs_path(memory->thread, "mem").text, O_RDONLY, 0);
    if (memory->descriptor < 0)
        return safe_copy(memory->tracee, address, buffer, NULL, size);
    count = system_read_at(memory->descriptor, address, buffer, size);
    return count > 0 ? (size_t)count : 0;
}

int process_memory_write(struct process_memory *memory, uint64_t address, const void *bytes,
                         size_t size)
{
    long count = transfer(memory, SYS_process_vm_writev, address, bytes, size);
    if (is_refusal(count))
        count = (long)safe_copy(memory->tracee, address, NULL, bytes, size);
    return count == (long)size ? 0 : UNSPOOL_ERROR_UNREADABLE;
}

void process_memory_reset(struct process_memory *memory)
{
    if (memory->descriptor >= 0)
        system_close(memory->descriptor);
    memory->descriptor = -1;
}
