/* Keeps the records of stacks in a table whose sets are each one cache line. */
#include "local/stack/record.h"

#include "base/pages.h"

enum {
    RECORD_SETS = 1024,
    RECORD_WAYS = 4,
    PAGES_MASK = SMALLEST_PAGE_SIZE - 1
};

static _Alignas(CACHE_LINE_SIZE) struct stack_record records[RECORD_SETS][RECORD_WAYS];

/* Most processes walk only threads' own stacks, and so need never touch the table's pages. It is
 * a hint, which needs no ordering. */
static atomic_bool is_unused = true;

static uintptr_t extent_of(const struct stack_record *record)
{
    return atomic_load_explicit(&record->extent, memory_order_relaxed);
}

static struct stack_record *set_for(uintptr_t page)
{
    return records[hash_word(0, page / SMALLEST_PAGE_SIZE) % RECORD_SETS];
}

struct stack_record *stack_record_find(uintptr_t page)
{
    if (atomic_load_explicit(&is_unused, memory_order_relaxed))
        return NULL;
    struct stack_record *set = set_for(page);
    for (unsigned way = 0; way < RECORD_WAYS; way++)
        if ((extent_of(&set[way]) & ~(uintptr_t)PAGES_MASK) == page)
            return &set[way];
    return NULL;
}

static NOINLINE struct stack_record *add_record(uintptr_t page)
{
    static atomic_uint turn;
    struct stack_record *set = set_for(page);
    atomic_store_explicit(&is_unused, false, memory_order_relaxed);
    unsigned way = 0;
    while (way < RECORD_WAYS && extent_of(&set[way]) != 0)
        way++;
    if (way == RECORD_WAYS)
        way = atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed) % RECORD_WAYS;
    atomic_store_explicit(&set[way].extent, page + 1, memory_order_relaxed);
    atomic_store_explicit(&set[way].root, 0, memory_order_relaxed);
    atomic_store_explicit(&set[way].memo, 0, memory_order_relaxed);
    return &set[way];
}

struct stack_record *stack_record_obtain(uintptr_t page)
{
    struct stack_record *record = stack_record_find(page);
    return record ? record : add_record(page);
}

struct window stack_record_window(const struct stack_record *record, uintptr_t page)
{
    /* Another stack may have taken the record since it was found. */
    uintptr_t pages = extent_of(record) - page;
    return window_in_place(page, (pages <= PAGES_MASK ? pages : 1) * SMALLEST_PAGE_SIZE);
}

void stack_record_extend(const struct window *window)
{
    uintptr_t page = (uintptr_t)window->base;
    uintptr_t pages = min_size(window->length / SMALLEST_PAGE_SIZE, PAGES_MASK);
    atomic_store_explicit(&stack_record_obtain(page)->extent, page + pages, memory_order_relaxed);
}
