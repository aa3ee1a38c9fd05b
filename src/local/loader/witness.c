/* Takes DT_STRTAB for the witness, since every dynamic section has one. */
#include "local/loader/witness.h"

#include "local/loader/loader.h"
#include "os/safe_read.h"
#include "space/space.h"

#include <link.h>

enum {
    ENTRIES_PER_READ = 16,
    SEARCHED_SIZE = 16 << 10
};

/* A program at a fixed address has no witness, so an overwritten library may be the first module
 * with one. The loader's own then shows what to expect. */
static bool loader_has_witness(void)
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

NOINLINE void witness_find(struct module *module, const struct source *memory)
{
    const struct module_layout *layout = &module->layout;
    if (!layout->is_dynamic_writable || layout->bias < layout->end - layout->bias)
        return;
    /* In a file of another shape this is no dynamic section, and has no address of the module. */
    uintptr_t witness = (uintptr_t)layout->dynamic.address;
    bool holds = false;
    ElfW(Dyn) entries[ENTRIES_PER_READ];
    for (size_t i = 0; i < layout->dynamic.size / sizeof *entries; i++) {
        uintptr_t at = (uintptr_t)layout->dynamic.address + i * sizeof *entries;
        size_t size = min_size(sizeof entries, (size_t)layout->dynamic.size - i * sizeof *entries);
        if (i * sizeof *entries >= SEARCHED_SIZE ||
            (i % ENTRIES_PER_READ == 0 &&
             ((!memory->read && module->can_be_truncated && safe_probe(at + size - 1) < 0) ||
              source_read(memory, at, entries, size) < 0)))
            return;
        const ElfW(Dyn) *entry = &entries[i % ENTRIES_PER_READ];
        if (entry->d_tag != DT_STRTAB)
            continue;
        witness = at + offsetof(ElfW(Dyn), d_un);
        holds = range_holds(layout->start, layout->end, entry->d_un.d_ptr);
        break;
    }
    if (holds || loader_has_witness())
        atomic_store_explicit(&module->space->has_witnesses, true, memory_order_relaxed);
    module->witness = witness;
}
