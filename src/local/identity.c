/* A module's identity is its build ID, or else the serial number of its load. With neither it is
 * its program headers, which prove only that its tables are where they were, and the file that it
 * came from. */
#include "local/identity.h"

#include "base/hash.h"
#include "base/peek.h"
#include "base/system.h"
#include "local/link_map.h"
#include "local/path.h"

/* The words of `identity`. */
enum {
    PRINT_RANGE, /* The bytes that identify it: their offset from its start, and above that their
                    size. With IN_LINK_MAP the offset is from that. */
    PRINT,       /* Their hash. */
    LOADER_END,  /* Its end, as the loader reckons it. */
    LINK_MAP,
    FILE_PRINT, /* A hash of where it came from, or 0 until its path or file is first used. */
};

#define IN_LINK_MAP (UINT64_C(1) << 63)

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
static COLD NOINLINE uint64_t print_by_copy(const struct source *memory, uint64_t address,
                                            size_t size)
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

static uint64_t range_of(uint64_t offset, size_t size)
{
    return (uint32_t)offset | (uint64_t)size << 32;
}

static size_t range_size(uint64_t range)
{
    return (uint16_t)(range >> 32);
}

static uint64_t range_address(uint64_t range, uint64_t start, const struct loaded_object *object)
{
    return (range & IN_LINK_MAP ? object->link_map : start) + (uint32_t)range;
}

/* Whatever is loaded there, it has a link_map and its first page is readable. */
static bool can_read_in_place(uint64_t range)
{
    return (range & IN_LINK_MAP) ||
           range_fits((uint32_t)range, range_size(range), SMALLEST_PAGE_SIZE);
}

/* A build ID is best, since the same library loaded again keeps its rules. But patchelf moves it
 * out of the first page, and there each check would take a system call. Returns 0 if there is no
 * proof. */
static uint64_t find_proof(const struct module_layout *layout, const struct loaded_object *object)
{
    size_t size = layout->build_id.size;
    uint64_t id = size ? range_of(layout->build_id_address - layout->start, size) : 0;
    if (id && can_read_in_place(id))
        return id;
    /* A freed link_map keeps its number, so this takes a loader that names the present one. */
    size_t serial = object->end ? link_map_serial_offset() : 0;
    return serial ? range_of(serial, sizeof(uint64_t)) | IN_LINK_MAP : id;
}

COLD int identity_record(struct module *module, const struct loaded_object *object,
                         const struct source *memory)
{
    const struct module_layout *layout = &module->layout;
    set_word(module, LOADER_END, object->end);
    set_word(module, LINK_MAP, object->link_map);
    set_word(module, FILE_PRINT, 0);
    module->lifetime = MODULE_LASTING;
    /* If this library goes, its cache goes with it. */
    if (object->is_lasting || holds_this_library(layout))
        return 0;
    uint64_t range = find_proof(layout, object);
    module->lifetime = range ? MODULE_CHECKED : MODULE_UNCERTAIN;
    if (!range)
        range = range_of(layout->header - layout->start,
                         (size_t)min_u64(layout->headers_size, HEADERS_PRINT_SIZE));
    uint64_t address = range_address(range, layout->start, object);
    /* The ID that the layout holds, lest another library has come since that was read. */
    bool is_id = layout->build_id.size != 0 && !(range & IN_LINK_MAP);
    set_word(module, PRINT_RANGE, range);
    set_word(module, PRINT,
             is_id ? hash_bytes(0, layout->build_id.bytes, range_size(range)) | 1
                   : print_by_copy(memory, address, range_size(range)));
    return get_word(module, PRINT) ? 0 : UNSPOOL_ERROR_UNREADABLE;
}

uintptr_t identity_loader_name(const struct module *module)
{
    return loader_name_of((uintptr_t)get_word(module, LINK_MAP));
}

/* A build ID vouches for the contents, but a copy under another name has the same one. */
static COLD bool is_from_same_file(struct module *module)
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
    uint64_t range = get_word(module, PRINT_RANGE);
    struct loaded_object object = {0};
    bool is_listed = loader_find((uintptr_t)start, &object) > 0;
    /* One that was found while it was being relocated has no end yet. */
    if (get_word(module, LOADER_END) != object.end || (is_listed && object.header != start))
        return false;

    /* A live frame keeps whatever is loaded at this range from going. If the frame is a corrupt
     * stack's invention, a quiet loader is our last guard. */
    bool is_safe =
        use == USE_LIVE_FRAME && is_listed && can_read_in_place(range) && loader_is_quiet();
    uint64_t address = range_address(range, start, &object);
    uint64_t print = is_safe ? hash_bytes(0, pointer_to(address), range_size(range)) | 1
                             : print_by_copy(&space->memory, address, range_size(range));
    if (print != get_word(module, PRINT))
        return false;
    if (use != USE_NAMES)
        return true;
    if (is_listed)
        set_word(module, LINK_MAP, object.link_map);
    return is_from_same_file(module);
}
