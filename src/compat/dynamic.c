/* _U_dyn_register and _U_dyn_cancel, on unspool's registry of generated code.
 *
 * Each function of a table becomes one range there. Ranges cannot overlap, whereas in libunwind the
 * newest registration hides older ones, so a newcomer withdraws those in its way. */
#include "base/number.h"
#include "compat/adapter.h"
#include "compat/announce.h"
#include "compat/dyn_info.h"
#include "unspool/jit.h"

#include <string.h>

enum {
    NAME_SIZE = UNSPOOL_JIT_NAME_MAX + 1
};

/* Guards the list, and the `pad` of each member, which counts its ranges in the registry. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static unw_dyn_info_list_t list;

static bool has_table(const unw_dyn_info_t *info)
{
    struct search_table table;
    return dyn_info_table(info, &table);
}

static bool read_local(uint64_t address, void *buffer, size_t size)
{
    return unspool_space_read(unspool_space_local(), address, buffer, size) == 0;
}

/* libunwind ignores a table's name, so programs may leave anything there. Returns `name`, cut short
 * if need be, or NULL if there is none. */
static const char *read_name(const unw_dyn_info_t *info, char name[NAME_SIZE])
{
    unw_word_t address = dyn_info_name(info);
    if (address == 0)
        return NULL;
    long length = unspool_space_read_string(unspool_space_local(), address, name, NAME_SIZE);
    return length >= 0 ? name : NULL;
}

/* Gives the size of the FDE at `address`, with its length field (LSB 5.0, section 10.6.1). */
static bool measure_fde(uint64_t address, size_t *size)
{
    uint32_t length;
    uint64_t extended;
    if (!read_local(address, &length, sizeof(length)))
        return false;
    *size = sizeof(length) + (size_t)length;
    if (length != UINT32_MAX)
        return true;
    if (!read_local(address + sizeof(length), &extended, sizeof(extended)))
        return false;
    *size = sizeof(length) + sizeof(extended) + (size_t)extended;
    return true;
}

/* Describes one range, which runs up to the next. Returns false past the last. Without a table
 * there is just one, which has a name but no rules. */
static bool read_range(const unw_dyn_info_t *info, unw_word_t index, unspool_jit_code *code)
{
    *code = (unspool_jit_code){.size = sizeof(*code), .start = info->start_ip, .end = info->end_ip};
    struct search_table table;
    if (!dyn_info_table(info, &table))
        return index == 0 && info->format == UNW_INFO_FORMAT_DYNAMIC;

    struct table_entry entry;
    struct table_entry next = {.start = info->end_ip};
    if (index >= table.count ||
        !search_table_read(&table, index, unw_local_addr_space, NULL, &entry) ||
        (index + 1 < table.count &&
         !search_table_read(&table, index + 1, unw_local_addr_space, NULL, &next)))
        return false;
    code->start = entry.start;
    code->end = next.start;
    code->eh_frame = (const void *)entry.fde;
    return true;
}

static void withdraw(unw_dyn_info_t *info)
{
    unspool_jit_code code;
    for (int32_t i = 0; i < info->pad; i++)
        if (read_range(info, (unw_word_t)i, &code))
            unspool_jit_remove(code.start);
    info->pad = 0;
}

/* Registers all the ranges or none. Returns 0 or a negative unspool_error. */
static int publish(unw_dyn_info_t *info, const char *name)
{
    unspool_jit_code code;
    while (read_range(info, (unw_word_t)info->pad, &code)) {
        code.name = name;
        int result = UNSPOOL_ERROR_UNREADABLE;
        if (!code.eh_frame || measure_fde((uintptr_t)code.eh_frame, &code.eh_frame_size))
            result = unspool_jit_add(&code);
        if (result < 0) {
            withdraw(info);
            return result;
        }
        info->pad++;
    }
    return 0;
}

/* libunwind takes names only from one format and rules only from the others, so some programs
 * register the same code in both. The rules and the name are then put together. */
static void publish_over_others(unw_dyn_info_t *info, const char *name, char spare[NAME_SIZE])
{
    unw_dyn_info_t *winner = info;
    for (unw_dyn_info_t *other = info->next; other; other = other->next) {
        if (other->pad == 0 || other->end_ip <= info->start_ip || info->end_ip <= other->start_ip)
            continue;
        bool same_code = other->start_ip == info->start_ip && other->end_ip == info->end_ip;
        if (has_table(other) && !has_table(info)) {
            if (!same_code)
                return;
            winner = other;
        }
        if (!name && same_code && has_table(other) != has_table(info))
            name = read_name(other, spare);
        withdraw(other);
    }
    publish(winner, name);
}

void _U_dyn_register(unw_dyn_info_t *info)
{
    pthread_mutex_lock(&list_lock);
    info->pad = 0;
    info->prev = NULL;
    info->next = list.first;
    if (list.first)
        list.first->prev = info;
    list.first = info;
    list.generation++;

    char buffer[NAME_SIZE];
    const char *name = read_name(info, buffer);
    if (publish(info, name) == UNSPOOL_ERROR_EXISTS)
        publish_over_others(info, name, buffer);
    pthread_mutex_unlock(&list_lock);
}

void _U_dyn_cancel(unw_dyn_info_t *info)
{
    pthread_mutex_lock(&list_lock);
    if (info->prev || list.first == info) {
        withdraw(info);
        *(info->prev ? &info->prev->next : &list.first) = info->next;
        if (info->next)
            info->next->prev = info->prev;
        info->next = info->prev = NULL;
        list.generation++;
    }
    pthread_mutex_unlock(&list_lock);
}

unw_word_t _U_dyn_info_list_addr(void)
{
    return (unw_word_t)&list;
}

/* This file is in libunwind.so.8 alone, so it runs once. */
__attribute__((destructor)) static void announce_at_exit(void)
{
    announce_local_walks();
}
