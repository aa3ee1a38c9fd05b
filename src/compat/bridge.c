/* Remote walks. A space whose accessors are the user's is read through a bridge, an unspool space
 * whose callbacks call them. One whose accessors are ours, unchanged, is read directly. */
#include "compat/adapter.h"
#include "compat/announce.h"
#include "compat/translate.h"
#include "unspool/cache.h"
#include "unspool/remote.h"

#include <stdatomic.h>
#include <string.h>

/* These are compared and never called, so their libraries need not be loaded. If one is loaded too
 * late to be seen, its accessors are treated as the user's, which is slower but no less right. */
#pragma weak _UPT_find_proc_info
#pragma weak _UPT_access_mem
#pragma weak _UPT_access_reg
#pragma weak _UPT_get_proc_name
#pragma weak _UPT_get_elf_filename
#pragma weak _UPT_ptrauth_insn_mask
#pragma weak _UCD_get_elf_filename
#pragma weak _UCD_find_proc_info
#pragma weak _UCD_access_mem
#pragma weak _UCD_access_reg
#pragma weak _UCD_get_proc_name

#define IS_OURS(space, member)                                                                     \
    ((space)->accessors.member &&                                                                  \
     ((space)->accessors.member == _UPT_##member || (space)->accessors.member == _UCD_##member))

struct target *bridge_target(unw_addr_space_t space, void *argument)
{
    return IS_OURS(space, access_reg) ? argument : NULL;
}

bool bridge_names_from_target(unw_addr_space_t space)
{
    return IS_OURS(space, get_proc_name);
}

static bool starts_function(uintptr_t address)
{
    unspool_procedure procedure;
    /* On ARM, a pointer to Thumb code is odd. */
    return unspool_space_procedure(unspool_space_local(), address, &procedure) == 0 &&
           address - procedure.start <= 1;
}

/* Nothing says how long a program's struct is, so what follows the first eight members may be any
 * other variable, or no memory at all. It is believed if it ends as a copy of ours does. Failing
 * that, any accessor of ours shows that the argument is a target, which knows its own modules. Only
 * a program that has neither has its get_elf_filename taken on trust, if that is a function. */
void bridge_copy_accessors(unw_addr_space_t space, const unw_accessors_t *given)
{
    unw_accessors_t *own = &space->accessors;
    unw_accessors_t whole = {0};
    memcpy(own, given, SHORT_ACCESSORS_SIZE);
    if (unspool_space_read(unspool_space_local(), (uintptr_t)given, &whole, sizeof(whole)) < 0)
        whole = (unw_accessors_t){0};

    if (whole.ptrauth_insn_mask && whole.ptrauth_insn_mask == _UPT_ptrauth_insn_mask)
        *own = whole;
    else if (IS_OURS(space, find_proc_info) || IS_OURS(space, access_mem) ||
             IS_OURS(space, access_reg) || IS_OURS(space, get_proc_name))
        own->get_elf_filename =
            _UPT_get_elf_filename ? _UPT_get_elf_filename : _UCD_get_elf_filename;
    else if (starts_function((uintptr_t)whole.get_elf_filename))
        own->get_elf_filename = whole.get_elf_filename;
}

/* Copies bytes to or from the target, whose accessor knows only aligned words. */
static int transfer(unw_addr_space_t space, void *argument, uint64_t address, char *bytes,
                    size_t size, bool write)
{
    if (!space->accessors.access_mem)
        return UNSPOOL_ERROR_UNREADABLE;

    while (size > 0) {
        unw_word_t word = 0;
        size_t skip = (size_t)(address % sizeof(word));
        size_t count = size < sizeof(word) - skip ? size : sizeof(word) - skip;
        unw_word_t at = (unw_word_t)(address - skip);
        if ((!write || count < sizeof(word)) &&
            space->accessors.access_mem(space, at, &word, false, argument) != 0)
            return UNSPOOL_ERROR_UNREADABLE;

        if (write) {
            memcpy((char *)&word + skip, bytes, count);
            if (space->accessors.access_mem(space, at, &word, true, argument) != 0)
                return UNSPOOL_ERROR_UNREADABLE;
        } else {
            memcpy(bytes, (char *)&word + skip, count);
        }
        address += count;
        bytes += count;
        size -= count;
    }
    return 0;
}

int bridge_read(void *space, void *argument, uint64_t address, void *buffer, size_t size)
{
    return transfer(space, argument, address, buffer, size, false);
}

int bridge_write(void *space, void *argument, uint64_t address, const void *bytes, size_t size)
{
    return transfer(space, argument, address, (char *)bytes, size, true);
}

static int read_for_core(void *data, void *argument, uint64_t address, void *buffer, size_t size)
{
    unw_addr_space_t space = data;
    return bridge_read(space, argument ? argument : space->argument, address, buffer, size);
}

static void return_borrowed(unw_addr_space_t space)
{
    struct shared_space *shared = space->borrowed;
    if (!shared)
        return;
    space->borrowed = NULL;
    pthread_mutex_unlock(&shared->lock);
    shared->release(shared);
}

/* The core reads these tables after find_table has returned, so they are held to the step's end. */
static int borrow(unw_addr_space_t space, const struct ticket *ticket, unspool_table *table)
{
    struct shared_space *shared = ticket->find(ticket->key);
    if (!shared)
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    pthread_mutex_lock(&shared->lock);
    space->borrowed = shared;
    table->space = shared->space;
    table->bias = ticket->bias;
    return 0;
}

static int redeem(unw_addr_space_t space, void *argument, const struct ticket *ticket,
                  unspool_table *table)
{
    struct target *target = bridge_target(space, argument);
    switch (ticket->kind) {
    case TICKET_FDE:
        table->fde = ticket->fde;
        return 0;
    case TICKET_LOCAL:
        table->space = unspool_space_local();
        return 0;
    case TICKET_TARGET:
        /* A kept ticket may name a process that has gone, such as this one's parent. */
        if (target && target_lock(target) == 0) {
            target_unlock(target);
            ticket = &target->ticket;
        }
        return borrow(space, ticket, table);
    case TICKET_FILE:
        return borrow(space, ticket, table);
    }
    return UNSPOOL_ERROR_NO_UNWIND_DATA;
}

static int find_table(void *data, void *argument, uint64_t address, unspool_table *table)
{
    unw_addr_space_t space = data;
    if (space->chosen_fde != 0) {
        table->fde = space->chosen_fde;
        return 0;
    }
    if (!space->accessors.find_proc_info)
        return UNSPOOL_ERROR_NO_UNWIND_DATA;

    return_borrowed(space);
    argument = argument ? argument : space->argument;
    unw_proc_info_t info = {0};
    int result = space->accessors.find_proc_info(space, (unw_word_t)address, &info, true, argument);
    space->told_to_stop = result == -UNW_ESTOPUNWIND;
    if (result < 0)
        return space->told_to_stop ? UNSPOOL_ERROR_UNSUPPORTED : UNSPOOL_ERROR_NO_UNWIND_DATA;

    /* As in libunwind, put_unwind_info gets only what the program made itself. */
    struct ticket ticket = {0};
    if (info.unwind_info && info.unwind_info_size == sizeof(ticket))
        memcpy(&ticket, info.unwind_info, sizeof(ticket));
    if (ticket.magic == TICKET_MAGIC)
        return redeem(space, argument, &ticket, table);
    if (info.format == UNW_INFO_FORMAT_DYNAMIC && space->accessors.put_unwind_info)
        space->accessors.put_unwind_info(space, &info, argument);
    return UNSPOOL_ERROR_NO_UNWIND_DATA;
}

int bridge_configure_cache(unw_addr_space_t space)
{
    if (!space->bridge)
        return 0;
    if (space->policy == UNW_CACHE_NONE)
        return unspool_cache_set(space->bridge, unspool_cache_none());

    int result = unspool_cache_set(space->bridge, NULL);
    unspool_cache_flush(space->bridge);
    size_t entries = atomic_load(&space->cache_size);
    if (result == 0 && entries != 0)
        result = unspool_cache_resize(space->bridge, entries);
    return result < 0 ? result : 0;
}

static int bridge_open(unw_addr_space_t space)
{
    const unspool_space_callbacks callbacks = {.size = sizeof(callbacks),
                                               .data = space,
                                               .read = read_for_core,
                                               .write = bridge_write,
                                               .find_table = find_table};
    unspool_space *bridge;
    int result = unspool_space_open_callbacks(unspool_space_arch(unspool_space_local()), &callbacks,
                                              NULL, &bridge);
    if (result < 0)
        return result;

    space->bridge = bridge;
    result = bridge_configure_cache(space);
    if (result < 0) {
        unspool_space_close(bridge);
        space->bridge = NULL;
    }
    return result;
}

int bridge_lock(unw_addr_space_t space, void *argument)
{
    pthread_mutex_lock(&space->lock);
    space->argument = argument;
    int result = space->bridge ? 0 : bridge_open(space);
    if (result < 0)
        pthread_mutex_unlock(&space->lock);
    return result;
}

void bridge_unlock(unw_addr_space_t space)
{
    return_borrowed(space);
    pthread_mutex_unlock(&space->lock);
}

/* Neither lock can fail: the cursor has started, so its space is open. */
void cursor_lock(const struct compat_cursor *cursor)
{
    if (cursor->flags & CURSOR_DIRECT)
        target_lock(cursor->argument);
    else if (cursor->flags & CURSOR_REMOTE)
        bridge_lock(cursor->space, cursor->argument);
}

void cursor_unlock(const struct compat_cursor *cursor)
{
    if (cursor->flags & CURSOR_DIRECT)
        target_unlock(cursor->argument);
    else if (cursor->flags & CURSOR_REMOTE)
        bridge_unlock(cursor->space);
}

/* Asks for no floating-point register: perf, for one, prints an error if it is asked. */
static int start_bridged(struct compat_cursor *cursor)
{
    unw_addr_space_t space = cursor->space;
    unspool_register registers[COMPAT_START_LIMIT];
    size_t count = 0;
    for (unw_regnum_t number = 0; number <= UNW_REG_LAST; number++) {
        const struct compat_register *entry = &compat_registers[number];
        if (entry->kind != COMPAT_INTEGER || entry->number == COMPAT_UNTRACKED)
            continue;
        unw_word_t value;
        int result = space->accessors.access_reg(space, number, &value, false, cursor->argument);
        if (result == 0)
            registers[count++] = (unspool_register){entry->number, value};
        else if (entry->number == UNSPOOL_REGISTER_PC || number == UNW_REG_SP)
            return result < 0 ? result : -UNW_EBADREG;
    }

    int result = bridge_lock(space, cursor->argument);
    if (result < 0)
        return translate_error(result);
    result = unspool_cursor_init_registers(&cursor->core, space->bridge, registers, count, 0);
    unspool_cursor_set_argument(&cursor->core, cursor->argument);
    bridge_unlock(space);
    return translate_error(result);
}

static void keep_target(unw_addr_space_t space, const struct target *target)
{
    pthread_mutex_lock(&space->lock);
    bool is_kept = false;
    for (size_t i = 0; i < KEPT_TARGETS; i++)
        is_kept |= space->kept[i] == target->shared;
    if (!is_kept) {
        struct shared_space **slot = &space->kept[space->kept_count++ % KEPT_TARGETS];
        if (*slot)
            (*slot)->release(*slot);
        *slot = target->ticket.find(target->ticket.key);
    }
    pthread_mutex_unlock(&space->lock);
}

int unw_init_remote(unw_cursor_t *opaque, unw_addr_space_t space, void *argument)
{
    if (space->is_local)
        return unw_init_local(opaque, argument);
    if (!space->accessors.access_reg)
        return -UNW_EINVAL;

    struct compat_cursor *cursor = cursor_of(opaque);
    cursor->flags = CURSOR_REMOTE;
    cursor->space = space;
    cursor->argument = argument;

    announce_remote_walk();
    struct target *target = bridge_target(space, argument);
    if (!target || !IS_OURS(space, access_mem) || !IS_OURS(space, find_proc_info))
        return start_bridged(cursor);
    cursor->flags |= CURSOR_DIRECT;
    int result = target_start(target, &cursor->core);
    if (result == 0 && target->is_process)
        keep_target(space, target);
    return translate_error(result);
}
LOCAL_TWIN(init_remote);
