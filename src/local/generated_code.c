/* Asks /proc for the permissions of memory, and remembers the last few executable mappings.
 *
 * Nothing tells us when one of those is unmapped. An address in it then passes for code, which
 * only loosens a test on a frame that must also pass others. */
#include "local/generated_code.h"

#include "os/proc/maps.h"
#include "os/system.h"

/* An entry is a first page, a number of pages, and in the lowest bit whether no file backs them. It
 * is one word and depends on no other, so it needs no ordering. */
enum {
    ENTRIES = 32,
    COUNT_BITS = 19,
    WINDOW_PAGES = 1 << (COUNT_BITS - 1), /* A larger mapping is kept in parts of this size. */
    LINE_ROOM = 256
};

static _Alignas(8) _Atomic uint64_t entries[ENTRIES];
static atomic_uint next_entry;

struct question {
    uint64_t address;
    uint64_t entry;
    bool has_listing;
};

static int match_mapping(void *data, const struct mapping *mapping)
{
    struct question *question = data;
    question->has_listing = true;
    if (question->address >= mapping->end)
        return 0;
    uint64_t window = align_down(question->address / SMALLEST_PAGE_SIZE, WINDOW_PAGES);
    uint64_t first = max_u64(mapping->start / SMALLEST_PAGE_SIZE, window);
    uint64_t end = min_u64(mapping->end / SMALLEST_PAGE_SIZE, window + WINDOW_PAGES);
    if (mapping->executable && question->address >= mapping->start)
        question->entry = (first << COUNT_BITS | (end - first)) << 1 | (mapping->inode == 0);
    return 1;
}

/* Returns 1 and sets `*entry`, 0 if the address is not executable, or -1 if /proc does not tell. */
static int find_entry(uint64_t address, uint64_t *entry)
{
    for (size_t i = 0; i < ENTRIES; i++) {
        *entry = atomic_load_explicit(&entries[i], memory_order_relaxed);
        uint64_t count = *entry >> 1 & ((1U << COUNT_BITS) - 1);
        if (address / SMALLEST_PAGE_SIZE - (*entry >> (COUNT_BITS + 1)) < count)
            return 1;
    }
    char line[LINE_ROOM];
    struct question question = {.address = address};
    if (maps_list("/proc/self/maps", line, sizeof line, match_mapping, &question) < 0 ||
        !question.has_listing)
        return -1;
    if ((*entry = question.entry) == 0)
        return 0;
    unsigned index = atomic_fetch_add_explicit(&next_entry, 1, memory_order_relaxed);
    atomic_store_explicit(&entries[index % ENTRIES], *entry, memory_order_relaxed);
    return 1;
}

int generated_code_holds(unspool_space *space, uint64_t address)
{
    (void)space;
    return find_entry(address, &(uint64_t){0});
}

static bool is_in_module(unspool_space *space, uint64_t address)
{
    struct module *module = space_find_known_module(space, address);
    if (module)
        module_release(module);
    return module != NULL;
}

static bool is_anonymous(uint64_t address)
{
    uint64_t entry;
    return find_entry(address, &entry) > 0 && (entry & 1);
}

bool generated_code_is_anonymous(unspool_space *space, uint64_t pc, uint64_t return_address)
{
    return_address &= atomic_load_explicit(&space->return_address_mask, memory_order_relaxed);
    /* Most guesses that fail are in modules or lead to small numbers, and need no listing. */
    return return_address >= SMALLEST_PAGE_SIZE && !is_in_module(space, pc) &&
           !is_in_module(space, return_address) && is_anonymous(pc) && is_anonymous(return_address);
}
