/* libunwind-ptrace: the accessors for a thread that the caller traces. */
#include "compat/adapter.h"
#include "compat/translate.h"
#include "os/proc/procfs.h"
#include "unspool/remote.h"

#include <elf.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct thread {
    struct target target;
    pid_t id;
};

enum {
    REGISTER_SET_WORDS = 64,     /* More than any NT_PRSTATUS has. */
    SIGNATURE_MASKS_NOTE = 0x406 /* NT_ARM_PAC_MASK */
};

/* A sampler asks about the same process again and again. Signal 0 is never delivered: it only tests
 * that the thread is in that process, in a fraction of the time that /proc takes. */
static pid_t process_of(pid_t thread)
{
    static atomic_int last;
    pid_t process = atomic_load_explicit(&last, memory_order_relaxed);
    struct task_status status;
    if (process <= 0 || syscall(SYS_tgkill, process, thread, 0) != 0)
        process = procfs_read_status(thread, &status) == 0 ? status.process : 0;
    atomic_store_explicit(&last, process, memory_order_relaxed);
    return process;
}

/* All the threads of a process share one space, and so its tables, names and cache. */
static int thread_open(struct target *target)
{
    pid_t id = ((struct thread *)target)->id;
    pid_t process = process_of(id);
    if (process <= 0)
        return UNSPOOL_ERROR_NO_PROCESS;

    struct shared_space *shared = shared_space_find((uint64_t)process);
    if (!shared) {
        unspool_space *space;
        int result = unspool_space_open_process(id, NULL, &space);
        if (result < 0)
            return result;
        shared = shared_space_add(space, (uint64_t)process);
        if (!shared)
            return UNSPOOL_ERROR_NO_MEMORY;
    }
    target_adopt(target, shared);
    return 0;
}

static int thread_start(struct target *target, unspool_cursor *cursor)
{
    return unspool_cursor_init_traced(cursor, target->shared->space, ((struct thread *)target)->id);
}

void *_UPT_create(pid_t tid)
{
    struct thread *thread = malloc(sizeof(*thread));
    if (thread)
        *thread =
            (struct thread){{.is_process = true, .open = thread_open, .start = thread_start}, tid};
    return thread;
}

void _UPT_destroy(void *thread)
{
    if (thread)
        shared_space_release(((struct target *)thread)->shared);
    free(thread);
}

int _UPT_access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                    void *thread)
{
    (void)space;
    if (!thread)
        return -UNW_EINVAL;

    pid_t id = ((struct thread *)thread)->id;
    if (write)
        return ptrace(PTRACE_POKEDATA, id, (void *)address, (void *)*value) == 0 ? 0 : -UNW_EINVAL;

    errno = 0;
    *value = (unw_word_t)ptrace(PTRACE_PEEKDATA, id, (void *)address, NULL);
    return errno == 0 ? 0 : -UNW_EINVAL;
}

int _UPT_access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                    void *thread)
{
    (void)space;
    pid_t id = ((struct thread *)thread)->id;
    unw_word_t words[REGISTER_SET_WORDS] = {0};
    struct iovec set = {words, sizeof(words)};
    if (translate_register(number)->kind != COMPAT_INTEGER ||
        ptrace(PTRACE_GETREGSET, id, (void *)NT_PRSTATUS, &set) != 0)
        return -UNW_EBADREG;

    unw_word_t *word = &words[(size_t)_UPT_reg_offset[number] / sizeof(*word)];
    if (!write) {
        *value = *word;
        return 0;
    }
    *word = *value;
    return ptrace(PTRACE_SETREGSET, id, (void *)NT_PRSTATUS, &set) == 0 ? 0 : -UNW_EBADREG;
}

/* No accessor reaches the status word, so it is set here. A return address names its instruction
 * set, and an interrupted frame has its own status. */
static int install_status(pid_t id, const unspool_cursor *frame)
{
    unw_word_t words[REGISTER_SET_WORDS] = {0};
    struct iovec set = {words, sizeof(words)};
    if (ptrace(PTRACE_GETREGSET, id, (void *)NT_PRSTATUS, &set) != 0)
        return -UNW_EBADREG;
    unw_word_t *pc = &words[(size_t)_UPT_reg_offset[UNW_REG_IP] / sizeof(*pc)];
    unw_word_t *status = pc + 1;
    unspool_frame facts;
    uint64_t saved_pc;
    unspool_cursor_frame(frame, &facts);
    if (*pc & 1 || !facts.interrupted) {
        *status &= ~(unw_word_t)(compat_habits.odd_set_flag | compat_habits.sequence_bits);
        *status |= *pc & 1 ? compat_habits.odd_set_flag : 0;
        *pc &= ~(unw_word_t)1;
    } else if (unspool_cursor_locate_register(frame, UNSPOOL_REGISTER_PC, &saved_pc) > 0) {
        errno = 0;
        *status = (unw_word_t)ptrace(PTRACE_PEEKDATA, id, (uintptr_t)saved_pc + sizeof(*pc), NULL);
        if (errno != 0)
            return -UNW_EBADREG;
    }
    return ptrace(PTRACE_SETREGSET, id, (void *)NT_PRSTATUS, &set) == 0 ? 0 : -UNW_EBADREG;
}

int _UPT_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *thread)
{
    (void)space;
    pid_t id = ((struct thread *)thread)->id;
    int result =
        compat_habits.odd_set_flag && cursor ? install_status(id, &cursor_of(cursor)->core) : 0;
    return result < 0 || ptrace(PTRACE_CONT, id, NULL, NULL) == 0 ? result : -UNW_EINVAL;
}

/* A kernel that signs no pointers has no such register set. */
unw_word_t _UPT_ptrauth_insn_mask(unw_addr_space_t space, void *thread)
{
    (void)space;
    struct {
        uint64_t data;
        uint64_t code;
    } masks = {0};
    struct iovec set = {&masks, sizeof(masks)};
    pid_t id = ((struct thread *)thread)->id;
    if (ptrace(PTRACE_GETREGSET, id, (void *)SIGNATURE_MASKS_NOTE, &set) != 0)
        return 0;
    return (unw_word_t)masks.code;
}

/* Only the assembly in EXPORT_ACCESSORS may refer to this, which link-time optimization does not
 * see. */
__attribute__((used)) static unw_accessors_t ptrace_accessors = {
    .find_proc_info = _UPT_find_proc_info,
    .put_unwind_info = _UPT_put_unwind_info,
    .get_dyn_info_list_addr = _UPT_get_dyn_info_list_addr,
    .access_mem = _UPT_access_mem,
    .access_reg = _UPT_access_reg,
    .access_fpreg = _UPT_access_fpreg,
    .resume = _UPT_resume,
    .get_proc_name = _UPT_get_proc_name,
    .get_elf_filename = _UPT_get_elf_filename,
    .ptrauth_insn_mask = _UPT_ptrauth_insn_mask,
};
EXPORT_ACCESSORS(_UPT_accessors, ptrace_accessors);

__attribute__((constructor)) static void complete_accessors(void)
{
    accessors_complete_copy(&_UPT_accessors, &ptrace_accessors);
}
