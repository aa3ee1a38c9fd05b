/* PLT stubs as a source of names: each is "name@plt", as objdump, gdb and perf have it. */
#include "symbol/sources.h"

#include "arch.h"
#include "elf/plt.h"

#define PLT_SUFFIX "@plt"

struct plt_names {
    uint64_t start; /* Of the sections that hold stubs. */
    uint64_t end;
    bool is_read;
    bool is_naming; /* A resolver is being named, which is never a stub. */
    struct plt plt;
    struct map names; /* By position among the targets. */
};

static void *stubs_open(struct name_query *query)
{
    const struct image *image = query->files.image;
    struct plt_names found = {.start = UINT64_MAX};
    struct elf_section section;
    for (uint32_t i = 1; image && elf_section_at(&image->elf, i, &section); i++) {
        if (section_is_plt(&section)) {
            found.start = min_u64(found.start, section.address);
            found.end = max_u64(found.end, section.address + section.size);
        }
    }
    struct plt_names *names = found.end ? query_allocate(query, sizeof *names) : NULL;
    if (names)
        *names = found;
    return names;
}

static const char *name_make(struct plt_names *names, const struct plt_target *target,
                             struct name_query *query)
{
    struct function_symbol symbol = {0};
    symbol.name = plt_target_name(&names->plt, target, &symbol.length);
    if (target->resolver) {
        const struct arch *arch = elf_arch(&query->files.image->elf);
        uint64_t address = query->address;
        query->address = target->resolver & ~(uint64_t)(arch ? arch->mode_bits : 0);
        names->is_naming = true;
        if (!query->find_symbol(query, &symbol) || symbol.start != query->address)
            symbol.name = NULL;
        names->is_naming = false;
        query->address = address;
    }
    char *name = symbol.name ? query_allocate(query, symbol.length + sizeof PLT_SUFFIX) : NULL;
    if (name) {
        memcpy(name, symbol.name, symbol.length);
        memcpy(name + symbol.length, PLT_SUFFIX, sizeof PLT_SUFFIX);
    }
    return name;
}

static bool stub_find(void *state, struct name_query *query, struct function_symbol *symbol)
{
    struct plt_names *names = state;
    if (names->is_naming || !range_holds(names->start, names->end, query->address))
        return false;
    if (!names->is_read) {
        names->plt = (struct plt){0};
        int error = plt_read(&names->plt, &query->files.image->elf, &query->arena);
        query_note(query, error, query->files.path, "the PLT");
        names->is_read = !error_is_transient(error);
    }
    const struct interval *stub = intervals_find(&names->plt.stubs, query->address, &query->arena);
    if (!stub || !names->is_read)
        return false;
    const char *name = map_get(&names->names, stub->value);
    const struct plt_target *targets = names->plt.targets.items;
    if (!name && (name = name_make(names, &targets[stub->value], query)))
        map_put(&names->names, stub->value, (void *)name, &query->arena);
    if (name)
        *symbol = (struct function_symbol){name, strlen(name), stub->start};
    return name != NULL;
}

const struct name_source plt_source = {.open = stubs_open, .find_symbol = stub_find};
