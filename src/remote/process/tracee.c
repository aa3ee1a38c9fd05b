/* Reads a stopped thread's registers, and changes them to mend the call that it was in. */
#include "remote/process/tracee.h"

#include "host.h"
#include "os/system.h"
#include "restart.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* The kernel's ERESTARTNOHAND: the call starts again, unless a handler runs first. In that case it
 * fails with EINTR, as it would have without us. */
enum {
    RESTART_UNLESS_HANDLED = 514
};

enum {
    /* Numbers of devices, in the encoding that every port has for small ones. */
    ZERO_DEVICE = 1 << 8 | 5,
    RANDOM_DEVICE = 1 << 8 | 8,
    URANDOM_DEVICE = 1 << 8 | 9,
    LONGEST_READ = 0x7ffff000, /* See read(2). */
    SUPPLY_SIZE = 64 << 10
};

int tracee_read_set(int id, uint32_t type, struct register_set *set)
{
    struct iovec vector = {set->bytes, sizeof set->bytes};
    long result = system_call(SYS_ptrace, PTRACE_GETREGSET, id, type, &vector);
    set->size = vector.iov_len;
    return result < 0 ? system_error(result) : 0;
}

int tracee_decode_registers(int id, const struct arch *arch, const struct register_set *general,
                            struct remote_thread *state)
{
    *state = (struct remote_thread){0};
    if (!thread_state_decode(state, arch, NT_PRSTATUS, general->bytes, general->size))
        return UNSPOOL_ERROR_UNSUPPORTED_MACHINE;
    const uint32_t extras[] = {arch->floats_note, arch->signature_note, arch->vector_note};
    struct register_set set;
    for (size_t i = 0; i < COUNT_OF(extras); i++) {
        if (extras[i] && tracee_read_set(id, extras[i], &set) == 0)
            thread_state_decode(state, arch, extras[i], set.bytes, set.size);
    }
    return 0;
}

void tracee_note_wait(int id, const struct arch *arch, struct task_wait *wait)
{
    const struct call_restart *restart = arch_call_restart(arch->machine);
    if (!restart || restart->instruction_size == 0 || procfs_read_wait(id, wait) != 0)
        *wait = (struct task_wait){0};
}

static uint64_t word_at(const struct arch *arch, const struct register_set *set, size_t position)
{
    return load_number(set->bytes + position * arch->word_size, arch->word_size, arch->order);
}

static void set_word(const struct arch *arch, struct register_set *set, size_t position,
                     uint64_t value)
{
    store_number(set->bytes + position * arch->word_size, arch->word_size, arch->order, value);
}

static bool is_in_restartable_call(const struct arch *arch, const struct call_restart *restart,
                                   uint32_t noted_call, const struct register_set *set)
{
    if (restart->number_note)
        return noted_call != 0 && (uint16_t)noted_call != restart->close_number;
    uint64_t number = word_at(arch, set, restart->number_position);
    return number != arch_address_mask(arch) && number != restart->close_number;
}

/* Returns the sign that an error has as the call's result, or 0 if the result is no error. */
static int sign_of_error(const struct arch *arch, const struct call_restart *restart,
                         const struct register_set *set)
{
    uint64_t entry = word_at(arch, set, restart->entry_position);
    if (restart->entry_position == 0 || entry == restart->negating_entry)
        return -1;
    return entry == restart->flagging_entry &&
           (word_at(arch, set, restart->flags_position) & restart->error_flag);
}

static bool rewind_call(const struct arch *arch, const struct call_restart *restart,
                        const struct task_wait *wait, struct register_set *set)
{
    uint64_t pc = word_at(arch, set, restart->pc_position);
    bool is_short = word_at(arch, set, restart->mode_position) & restart->short_mode_bits;
    set_word(arch, set, restart->pc_position, pc - (restart->instruction_size >> is_short));
    set_word(arch, set, restart->result_position, wait->arguments[0]);
    return wait->is_in_call && wait->pc == pc && wait->number != restart->close_number;
}

bool tracee_plan_restart(const struct arch *arch, const struct task_wait *wait, uint32_t noted_call,
                         struct register_set *set)
{
    const struct call_restart *restart = arch_call_restart(arch->machine);
    if (set->size < arch->thread_registers->size ||
        set->size <= (size_t)restart->entry_position * arch->word_size)
        return false;
    int64_t sign = sign_of_error(arch, restart, set);
    if (sign == 0 || word_at(arch, set, restart->result_position) !=
                         ((uint64_t)(sign * EINTR) & arch_address_mask(arch)))
        return false;
    if (restart->instruction_size)
        return rewind_call(arch, restart, wait, set);
    set_word(arch, set, restart->result_position, (uint64_t)(sign * RESTART_UNLESS_HANDLED));
    return is_in_restartable_call(arch, restart, noted_call, set);
}

/* Writes `size` zeros or random bytes into the thread's memory. Returns how many it wrote. */
static uint64_t supply_bytes(int id, uint64_t address, uint64_t size, bool is_random)
{
    void *bytes = pages_map(SUPPLY_SIZE);
    uint64_t done = 0;
    for (long count = 1; bytes && count > 0 && done<size; done += count> 0 ? (size_t)count : 0) {
        count = (long)min_u64(size - done, SUPPLY_SIZE);
        if (is_random && (count = system_call(SYS_getrandom, bytes, count, 0)) <= 0)
            break;
        struct iovec ours = {bytes, (size_t)count};
        struct iovec theirs = {pointer_to(address + done), (size_t)count};
        count = system_call(SYS_process_vm_writev, id, &ours, 1, &theirs, 1, 0);
    }
    if (bytes)
        pages_unmap(bytes, SUPPLY_SIZE);
    return done;
}

/* These reads never sleep, so they cannot be seen coming, and they give up at the end of a page if
 * a stop is pending. Their bytes are the same from anyone. */
static bool finish_read(int id, const struct arch *arch, const struct call_restart *restart,
                        struct register_set *set)
{
    const uint64_t count = word_at(arch, set, restart->result_position);
    struct task_wait call;
    if (arch->machine != HOST_ARCH.machine || count == 0 || count >= LONGEST_READ ||
        restart->instruction_size || !is_in_restartable_call(arch, restart, 1, set) ||
        procfs_read_wait(id, &call) != 0 || !call.is_in_call)
        return false;
    const bool is_read = call.number == SYS_read || call.number == SYS_pread64;
    const uint64_t size = min_u64(call.arguments[is_read + 1], LONGEST_READ);
    if (!(is_read || call.number == SYS_getrandom) || count >= size)
        return false;
    struct stat status = {.st_mode = S_IFCHR, .st_rdev = URANDOM_DEVICE};
    if (is_read &&
        system_status(procfs_descriptor_path(id, call.arguments[0]).text, -1, 0, &status))
        return false;
    const bool is_random = status.st_rdev == RANDOM_DEVICE || status.st_rdev == URANDOM_DEVICE;
    if (!S_ISCHR(status.st_mode) || !(is_random || status.st_rdev == ZERO_DEVICE))
        return false;
    const uint64_t rest =
        supply_bytes(id, call.arguments[is_read] + count, size - count, is_random);
    set_word(arch, set, restart->result_position, count + rest);
    return true;
}

void tracee_mend_call(int id, const struct arch *arch, const struct task_wait *wait,
                      struct register_set *general)
{
    const struct call_restart *restart = arch_call_restart(arch->machine);
    if (!restart)
        return;
    struct register_set note;
    uint32_t noted_call = 0;
    if (restart->number_note && tracee_read_set(id, restart->number_note, &note) == 0)
        noted_call = (uint32_t)load_number(note.bytes, sizeof noted_call, arch->order);
    if (finish_read(id, arch, restart, general) ||
        tracee_plan_restart(arch, wait, noted_call, general)) {
        struct iovec vector = {general->bytes, general->size};
        system_call(SYS_ptrace, PTRACE_SETREGSET, id, NT_PRSTATUS, &vector);
    }
}
