/* A module's identity is its build ID. Without one it is its program headers, which prove only that
 * its tables are where they were, and the file that it came from. */
#include "local/identity.h"

#include "base/hash.h"
#include "base/peek.h"
#include "base/system.h"
#include "local/path.h"

/* The words of `identity`. */
enum {
    PRINT_RANGE, /* The bytes that identify it: their offset from its start, and above that their
                    size. */
    PRINT,       /* Their hash. */
    LOADER_END,  /* Its end, as the loader reckons it. */
    LINK_MAP,
    FILE_PRINT, /* A hash of where it came from, or 0 until its path or file is first used. */
};

enum {
    HEADERS_PRINT_SIZE = 1024
};

/* Acquire and release: whoever sees a word of a slot's later occupant then sees the flush that
 * freed the slot, which guard_check_module relies on. The same goes for `start`. */
static uint64_t get_word(const struct module *module, unsigned index)
{
    return atomic_load_explicit(&module->identity[index], memory_order_acquire);
}

static void set_word(struct module *module, unsigned index, uint64_t word)
{
    atomic_store_explicit(&module->identity[index], word, memory_order_release);
}

/* Returns 0 if the bytes cannot be read. */
static NOINLINE uint64_t print_by_copy(const struct source *memory, uint64_t address, size_t size)
{
    uint8_t bytes[HEADERS_PRINT_SIZE];
    if (size > sizeof bytes || source_read(memory, address, bytes, size) < 0)
        return 0;
    return hash_bytes(0, bytes, size) | 1;
}

static bool holds_this_library(const struct module_layout *layout)
{
    return range_holds(layout->start, layout->end, (uintptr_t)&holds_this_library);
}

int identity_record(struct module *module, const struct loaded_object *object,
                    const struct source *memory)
{
    const struct module_layout *layout = &module->layout;
    bool has_id = layout->build_id.size != 0;
    uint64_t address = has_id ? layout->build_id_address : layout->header;
    size_t size =
        has_id ? layout->build_id.size : (size_t)min_u64(layout->headers_size, HEADERS_PRINT_SIZE);
    set_word(module, PRINT_RANGE, (uint32_t)(address - layout->start) | (uint64_t)size << 32);
    set_word(module, LOADER_END, object->end);
    set_word(module, LINK_MAP, object->link_map);
    set_word(module, FILE_PRINT, 0);
    /* If this library goes, its cache goes with it. */
    if (object->is_lasting || holds_this_library(layout))
        return 0;
    module->lifetime = has_id ? MODULE_CHECKED : MODULE_UNCERTAIN;
    set_word(module, PRINT,
             has_id ? hash_bytes(0, layout->build_id.bytes, size) | 1
                    : print_by_copy(memory, address, size));
    return get_word(module, PRINT) ? 0 : UNSPOOL_ERROR_UNREADABLE;
}

uintptr_t identity_loader_name(const struct module *module)
{
    return loader_name_of((uintptr_t)get_word(module, LINK_MAP));
}

/* A build ID vouches for the contents, but a copy under another name has the same one. */
static bool is_from_same_file(struct module *module)
{
    uint64_t print = path_print_name(identity_loader_name(module));
    if (module->lifetime == MODULE_UNCERTAIN)
        print = hash_word(print, path_print_file(module));
    print |= 1;
    uint64_t first = 0;
    return atomic_compare_exchange_strong(&module->identity[FILE_PRINT], &first, print) ||
           first == print;
}

bool identity_is_current(unspool_space *space, struct module *module, enum module_use use)
{
    uint64_t start = atomic_load_explicit(&module->start, memory_order_acquire);
    uint64_t offset = (uint32_t)get_word(module, PRINT_RANGE);
    size_t size = (size_t)(get_word(module, PRINT_RANGE) >> 32);
    struct loaded_object object = {0};
    bool is_listed = loader_find((uintptr_t)start, &object) > 0;
    /* One that was found while it was being relocated has no end yet. */
    if (get_word(module, LOADER_END) != object.end || (is_listed && object.header != start))
        return false;

    /* A live frame keeps whatever is loaded at this range from going, and its first page is sure to
     * be readable. If the frame is a corrupt stack's invention, a quiet loader is our last guard.
     */
    bool is_safe = use == USE_LIVE_FRAME && is_listed &&
                   range_fits(offset, size, SMALLEST_PAGE_SIZE) && loader_is_quiet();
    uint64_t print = is_safe ? hash_bytes(0, pointer_to(start + offset), size) | 1
                             : print_by_copy(&space->memory, start + offset, size);
    if (print != get_word(module, PRINT))
        return false;
    if (use != USE_NAMES)
        return true;
    if (is_listed)
        set_word(module, LINK_MAP, object.link_map);
    return is_from_same_file(module);
}
