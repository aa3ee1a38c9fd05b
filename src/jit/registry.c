/* Adds and removes generated code, and provides it to the local address space. */
#include "unspool/jit.h"

#include "base/options.h"
#include "jit/record.h"
#include "jit/skip_list.h"
#include "os/trace_hook.h"
#include "unspool/probe.h"
#include "walk/caller.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

LINK_WITH(caller_by_hook);
LINK_WITH(space_find_code);

static int find_code(struct code_provider *self, unspool_space *space, uint64_t address,
                     struct generated_code *code)
{
    (void)self;
    (void)space;
    const struct jit_record *record = jit_list_find(address);
    return record ? jit_record_describe(record, address, code) : UNSPOOL_ERROR_NOT_FOUND;
}

static struct code_provider provider = {.find = find_code, .low = UINT64_MAX};

/* Only writers take it. It guards changes to the list, the provider's bounds, and `sections`. */
static pthread_mutex_t writer_lock = PTHREAD_MUTEX_INITIALIZER;
static void *sections; /* A search tree of jit_section, by address. */

static void lock(void)
{
    pthread_mutex_lock(&writer_lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&writer_lock);
}

static void unlock_in_child(void)
{
    grace_period_reset(&provider.readers);
    unlock();
}

static void install_provider(void)
{
    pthread_atfork(lock, unlock, unlock_in_child);
    /* Release: pairs with the load in space_find_code. */
    atomic_store_explicit(&unspool_space_local()->code_provider, &provider, memory_order_release);
}

static void begin_change(void)
{
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    pthread_once(&installed, install_provider);
    lock();
}

static void publish(struct jit_record *record)
{
    if (record->start < provider.low)
        provider.low = record->start;
    if (record->end > provider.high)
        provider.high = record->end;
    jit_list_link(record);
    space_code_added(unspool_space_local(), record->start, record->end);
    struct trace_hook_code code = {record->start, record->end - record->start,
                                   pointer_to(record->name)};
    UNSPOOL_USDT_(3, jit_add, code.start, code.size, code.name);
    trace_hook_call(TRACE_HOOK_CODE_ADDED, (uintptr_t)&code);
}

static void unpublish(struct jit_record *record)
{
    jit_list_unlink(record);
    space_code_removed(unspool_space_local(), record->start, record->end);
    UNSPOOL_USDT_(1, jit_remove, record->start);
    trace_hook_call(TRACE_HOOK_CODE_REMOVED, record->start);
}

/* Frees a block of unpublished records. It runs outside the lock, so that a slow reader holds up no
 * other writer. */
static int retire(void *block)
{
    if (!block)
        return UNSPOOL_ERROR_NOT_FOUND;
    grace_period_wait(&provider.readers);
    free(block);
    return 0;
}

static int add_record(struct jit_record *record)
{
    begin_change();
    bool overlaps = jit_list_overlaps(record->start, record->end);
    if (!overlaps)
        publish(record);
    unlock();
    if (overlaps)
        free(record);
    return overlaps ? UNSPOOL_ERROR_EXISTS : 0;
}

int unspool_jit_add(const unspool_jit_code *code)
{
    unspool_jit_code copy;
    struct jit_record *record;
    int saved_errno = errno;
    int status = options_copy(&copy, sizeof copy, code);
    if (status == 0)
        status = jit_record_create(&copy, &record);
    if (status == 0)
        status = add_record(record);
    errno = saved_errno;
    return status;
}

int unspool_jit_remove(uint64_t start)
{
    begin_change();
    struct jit_record *record = jit_list_find(start);
    if (record && record->start == start && !record->in_section)
        unpublish(record);
    else
        record = NULL;
    unlock();
    return retire(record);
}

static int compare_sections(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct jit_section *)left)->eh_frame;
    uintptr_t b = (uintptr_t)((const struct jit_section *)right)->eh_frame;
    return (a > b) - (a < b);
}

static void for_each_record(struct jit_section *section, void (*action)(struct jit_record *record))
{
    struct jit_record *record = NULL;
    for (size_t i = 0; i < section->count; i++) {
        record = jit_section_next(section, record);
        action(record);
    }
}

/* Makes every check before the first change, so that no reader sees a section that is refused. */
static int publish_section(struct jit_section *section)
{
    struct jit_record *record = NULL;
    for (size_t i = 0; i < section->count; i++) {
        record = jit_section_next(section, record);
        if (jit_list_overlaps(record->start, record->end))
            return UNSPOOL_ERROR_EXISTS;
    }
    struct jit_section **node = tsearch(section, &sections, compare_sections);
    if (!node)
        return UNSPOOL_ERROR_NO_MEMORY;
    if (*node != section)
        return UNSPOOL_ERROR_EXISTS;
    for_each_record(section, publish);
    return 0;
}

static int add_section(struct jit_section *section)
{
    begin_change();
    int status = publish_section(section);
    unlock();
    if (status < 0)
        free(section);
    return status;
}

int unspool_jit_add_eh_frame(const void *eh_frame, size_t size)
{
    if (!eh_frame)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct jit_section *section;
    int saved_errno = errno;
    int status = jit_section_create(eh_frame, size, &section);
    if (status == 0)
        status = add_section(section);
    errno = saved_errno;
    return status;
}

int unspool_jit_remove_eh_frame(const void *eh_frame)
{
    const struct jit_section key = {.eh_frame = eh_frame};
    begin_change();
    struct jit_section **node = tfind(&key, &sections, compare_sections);
    struct jit_section *section = node ? *node : NULL;
    if (section) {
        tdelete(&key, &sections, compare_sections);
        for_each_record(section, unpublish);
    }
    unlock();
    return retire(section);
}
