/* Chooses the witnesses. glibc adds the bias to DT_STRTAB in a writable dynamic section, except on
 * RISC-V. Failing that, every loader relocates the arrays of constructors and destructors, to which
 * the compiler's start files give an entry. */
#include "local/loader/witness.h"

#include "local/loader/loader.h"
#include "os/safe_read.h"

#include <link.h>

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
    return dynamic_read_data(memory, slot, &function, sizeof function) &&
           (range_holds(layout->start, layout->end, function) ||
            (function < layout->end - layout->bias &&
             safe_probe(function) == UNSPOOL_ERROR_UNREADABLE));
}

void witness_find(struct module *module, const struct source *memory,
                  const struct dynamic_entries *entries, bool is_relocated)
{
    const struct module_layout *layout = &module->layout;
    uintptr_t *relocation = &module->witnesses[WITNESS_RELOCATION];
    if (layout->build_id.size >= WITNESSED_ID_SIZE && layout->build_id_address)
        module->witnesses[WITNESS_BUILD_ID] =
            (uintptr_t)layout->build_id_address + layout->build_id.size - sizeof(uintptr_t);
    if (!entries || layout->bias < layout->end - layout->bias)
        return;
    /* The mappings keep their old offsets, so in a file of another shape this is no dynamic
     * section, and has no address of the module. */
    if (!entries->names)
        *relocation = (uintptr_t)layout->dynamic.address;
    else if (entries->names_have_bias || (layout->is_dynamic_writable && loader_adds_bias()))
        *relocation = entries->names;
    else if (entries->array && is_relocated && is_own_function(module, memory, entries->array))
        *relocation = entries->array;
}
