/* Chooses the witnesses. glibc adds the bias to DT_STRTAB in a writable dynamic section, except on
 * RISC-V. Failing that, every loader relocates the arrays of constructors and destructors, to which
 * the compiler's start files give an entry. */
#include "local/loader/witness.h"

#include "local/loader/loader.h"
#include "os/safe_read.h"

#include <link.h>

enum {
    ENTRIES_PER_READ = 16,
    SEARCHED_SIZE = 16 << 10
};

/* The addresses of the words that may serve, or 0. */
struct candidates {
    uintptr_t names; /* The value of DT_STRTAB. */
    uintptr_t array; /* The first entry of such an array. */
    bool names_have_bias;
};

static bool read_part(const struct source *memory, uintptr_t address, void *buffer, size_t size)
{
    return (memory->read || safe_probe(address + size - 1) == 0) &&
           source_read(memory, address, buffer, size) == 0;
}

static bool find_candidates(const struct module *module, const struct source *memory,
                            struct candidates *found)
{
    const struct module_layout *layout = &module->layout;
    const size_t size = (size_t)min_u64(layout->dynamic.size, SEARCHED_SIZE);
    ElfW(Dyn) entries[ENTRIES_PER_READ];
    uintptr_t array = 0;
    for (size_t i = 0; i < size / sizeof *entries && !found->names_have_bias; i++) {
        const ElfW(Dyn) *entry = &entries[i % ENTRIES_PER_READ];
        uintptr_t at = (uintptr_t)layout->dynamic.address + i * sizeof *entry;
        if (entry == entries &&
            !read_part(memory, at, entries, min_size(sizeof entries, size - i * sizeof *entry)))
            return false;
        if (entry->d_tag == DT_STRTAB) {
            found->names = at + offsetof(ElfW(Dyn), d_un);
            found->names_have_bias = range_holds(layout->start, layout->end, entry->d_un.d_ptr);
        }
        /* Linkers put an array's size just after its address. */
        if ((entry->d_tag == DT_INIT_ARRAYSZ || entry->d_tag == DT_FINI_ARRAYSZ) &&
            entry->d_un.d_val != 0 && range_holds(layout->start, layout->end, array))
            found->array = array;
        array = entry->d_tag == DT_INIT_ARRAY || entry->d_tag == DT_FINI_ARRAY
                    ? (uintptr_t)layout->bias + entry->d_un.d_ptr
                    : 0;
    }
    return found->names || size == layout->dynamic.size;
}

/* The loader treats its own dynamic section as it does the others. */
static bool loader_adds_bias(void)
{
    const struct link_map *loader = NULL;
    for (const struct link_map *map = NULL; (map = loader_next_from_start_up(map));)
        loader = map;
    if (!loader || !loader->l_addr || safe_probe((uintptr_t)loader->l_ld) < 0)
        return false;
    const ElfW(Dyn) *entry = loader->l_ld;
    while (entry->d_tag != DT_STRTAB && entry->d_tag != DT_NULL)
        entry++;
    return range_holds(loader->l_addr, (uintptr_t)entry, entry->d_un.d_ptr);
}

/* A constructor that another module has interposed on is no evidence either way. In a program that
 * is not position-independent, its address is as low as one that lacks the bias. */
static bool is_own_function(const struct module *module, const struct source *memory,
                            uintptr_t slot)
{
    const struct module_layout *layout = &module->layout;
    uintptr_t function;
    return read_part(memory, slot, &function, sizeof function) &&
           (range_holds(layout->start, layout->end, function) ||
            (function < layout->end - layout->bias &&
             safe_probe(function) == UNSPOOL_ERROR_UNREADABLE));
}

NOINLINE void witness_find(struct module *module, const struct source *memory, bool is_relocated)
{
    const struct module_layout *layout = &module->layout;
    uintptr_t *relocation = &module->witnesses[WITNESS_RELOCATION];
    struct candidates found = {0};
    if (!module->can_be_truncated)
        return;
    if (layout->build_id.size >= WITNESSED_ID_SIZE && layout->build_id_address)
        module->witnesses[WITNESS_BUILD_ID] =
            (uintptr_t)layout->build_id_address + layout->build_id.size - sizeof(uintptr_t);
    if (layout->dynamic.size == 0 || layout->bias < layout->end - layout->bias ||
        !find_candidates(module, memory, &found))
        return;
    /* The mappings keep their old offsets, so in a file of another shape this is no dynamic
     * section, and has no address of the module. */
    if (!found.names)
        *relocation = (uintptr_t)layout->dynamic.address;
    else if (found.names_have_bias || (layout->is_dynamic_writable && loader_adds_bias()))
        *relocation = found.names;
    else if (found.array && is_relocated && is_own_function(module, memory, found.array))
        *relocation = found.array;
}
