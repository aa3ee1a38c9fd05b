/* libunwind-ptrace: the accessors for a thread that the caller traces. */
#include "compat/target.h"
#include "compat/translate.h"
#include "unspool/remote.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

struct thread {
    struct target target;
    pid_t id;
};

enum {
    REGISTER_SET_WORDS = 64,     /* More than any NT_PRSTATUS has. */
    SIGNATURE_MASKS_NOTE = 0x406 /* NT_ARM_PAC_MASK */
};

/* Returns the process that a thread belongs to, or 0 if it is gone. */
static pid_t process_of(pid_t thread)
{
    char path[sizeof("/proc/-2147483648/status")];
    snprintf(path, sizeof(path), "/proc/%d/status", (int)thread);
    FILE *status = fopen(path, "re");
    if (!status)
        return 0;

    static const char label[] = "Tgid:";
    char line[128];
    pid_t process = 0;
    while (process == 0 && fgets(line, sizeof(line), status))
        if (strncmp(line, label, strlen(label)) == 0)
            process = (pid_t)strtol(line + strlen(label), NULL, 10);
    fclose(status);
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
        *thread = (struct thread){{.open = thread_open, .start = thread_start}, tid};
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

int _UPT_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *thread)
{
    (void)space, (void)cursor;
    return ptrace(PTRACE_CONT, ((struct thread *)thread)->id, NULL, NULL) == 0 ? 0 : -UNW_EINVAL;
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

unw_accessors_t _UPT_accessors = {
    .find_proc_info = _UPT_find_proc_info,
    .put_unwind_info = _UPT_put_unwind_info,
    .get_dyn_info_list_addr = _UPT_get_dyn_info_list_addr,
    .access_mem = _UPT_access_mem,
    .access_reg = _UPT_access_reg,
    .access_fpreg = _UPT_access_fpreg,
    .resume = _UPT_resume,
    .get_proc_name = _UPT_get_proc_name,
};
