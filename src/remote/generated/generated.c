/* The code provider of live processes and cores. */
#include "remote/generated/generated.h"

#include "cfi/sources.h"
#include "space/tables.h"

typedef void list_searcher(struct generated *generated, uint64_t header);
typedef uint64_t version_reader(unspool_space *space, uint64_t address);

/* Spares the data files that a database maps side by side, in their thousands. */
static bool may_be_module(const struct areas *areas, const struct area *header)
{
    const struct area *above = areas_find(areas, header->end);
    bool is_below_data_file = above && area_is_header(above) && above->flags & AREA_NOT_CODE;
    return !(header->flags & AREA_NOT_CODE && is_below_data_file);
}

void generated_add_list(struct generated *generated, struct code_lists *lists,
                        struct code_list list)
{
    struct code_list *added = vector_add(&lists->all, sizeof list, &generated->remote->space.arena);
    if (added)
        *added = list;
}

/* Searches every module again if any has come or gone. Returns true if it did. */
static bool update_lists(struct generated *generated, struct code_lists *lists,
                         list_searcher *search)
{
    struct areas *areas = &generated->remote->areas;
    if (generated->areas_changed)
        generated->modules_hash = areas_hash_headers(areas);
    generated->areas_changed = false;
    if (lists->searched == generated->modules_hash)
        return false;
    lists->searched = generated->modules_hash;
    lists->all.count = 0;
    generated->scanned_size = 0;
    /* A search may make the space read its mappings again, so no area is held across one. */
    for (uint64_t next = areas_header_below(areas, NULL); next;) {
        const struct area *area = areas_header_at(areas, next);
        if (!area)
            break;
        next = areas_header_below(areas, area);
        if (may_be_module(areas, area))
            search(generated, area->start);
    }
    arena_release(&generated->scratch);
    return true;
}

static int find_registered(struct generated *generated, uint64_t address,
                           struct generated_code *code)
{
    update_lists(generated, &generated->registries, registry_search);
    for (size_t i = 0; i < generated->registries.all.count; i++) {
        int error = registry_find(generated, code_lists_at(&generated->registries, i)->address,
                                  address, code);
        if (error != UNSPOOL_ERROR_NOT_FOUND)
            return error;
    }
    return UNSPOOL_ERROR_NOT_FOUND;
}

static void drop_objects(struct generated *generated)
{
    ranges_clear(&generated->objects);
    generated->has_objects = false;
}

static int find_announced(struct generated *generated, uint64_t address,
                          struct generated_code *code)
{
    if (update_lists(generated, &generated->descriptors, gdb_jit_search))
        drop_objects(generated);
    return gdb_jit_find(generated, address, code);
}

static int find_in_perf_map(struct generated *generated, uint64_t address,
                            struct generated_code *code)
{
    struct perf_map *map = &generated->perf_map;
    const char *fault = perf_map_update(map);
    if (fault)
        space_warn(&generated->remote->space, map->path, fault);
    const struct perf_symbol *symbol = perf_map_find(map, address);
    if (!symbol)
        return UNSPOOL_ERROR_NOT_FOUND;
    code->start = symbol->start;
    code->end = symbol->end;
    code->kind = CODE_NAME_ONLY;
    code->name = symbol->name;
    return 0;
}

static bool has_fde(struct module *module, uint64_t address)
{
    const void *table;
    struct cfi_fde fde;
    return module_open_tables(module, &eh_frame_source, &table) == 0 &&
           cfi_find_fde(table, address, &fde) == 0;
}

/* V8's built-in functions are in a library that has no symbols or tables for them. But a perf map
 * never takes a line back, so it is not believed of code that a compiler has described. Names are
 * asked for far more often than rules, so only a walk is worth a search that may load the map. */
static int find_in_module(struct generated *generated, struct module *module, uint64_t address,
                          struct generated_code *code)
{
    bool may_be_listed = generated->is_walking || perf_map_find(&generated->perf_map, address);
    return may_be_listed && !has_fde(module, address) ? find_in_perf_map(generated, address, code)
                                                      : UNSPOOL_ERROR_NOT_FOUND;
}

static int find_outside_modules(struct generated *generated, uint64_t address,
                                struct generated_code *code)
{
    const struct area *area = areas_find(&generated->remote->areas, address);
    if (!area || area->flags & AREA_NOT_CODE)
        return UNSPOOL_ERROR_NOT_FOUND;
    int error = find_announced(generated, address, code);
    return error == UNSPOOL_ERROR_NOT_FOUND ? find_in_perf_map(generated, address, code) : error;
}

static int find_anywhere(struct generated *generated, unspool_space *space, uint64_t address,
                         struct generated_code *code)
{
    /* This comes first because it brings the areas up to date if they need to be. */
    struct module *module;
    bool has_module = space_find_module(space, address, USE_FRAME, &module) == 0;
    int error = find_registered(generated, address, code);
    /* A runtime may map a piece of a file a second time, which makes a module with no header. */
    if (error == UNSPOOL_ERROR_NOT_FOUND)
        error = has_module && module->layout.header
                    ? find_in_module(generated, module, address, code)
                    : find_outside_modules(generated, address, code);
    if (has_module)
        module_release(module);
    return error;
}

static int find_generated(struct code_provider *provider, unspool_space *space, uint64_t address,
                          struct generated_code *code)
{
    /* The lists are no part of any thread's copies: read them from the target itself. */
    void *argument = space->argument;
    struct generated *generated = CONTAINER_OF(provider, struct generated, provider);
    generated->is_walking = argument != NULL;
    space->argument = space;
    int error = find_anywhere(generated, space, address, code);
    space->argument = argument;
    return error;
}

void generated_init(struct generated *generated, struct remote *remote)
{
    generated->remote = remote;
    generated->perf_map.arena = &remote->space.arena;
    generated->areas_changed = true;
    generated->provider.find = find_generated;
    remote_set_provider(remote, &generated->provider);
}

static bool has_any_changed(unspool_space *space, struct code_lists *lists, version_reader *read)
{
    bool has_changed = false;
    for (size_t i = 0; i < lists->all.count; i++) {
        struct code_list *list = code_lists_at(lists, i);
        uint64_t version = read(space, list->address);
        has_changed |= version != list->version;
        list->version = version;
    }
    return has_changed;
}

void generated_refresh(struct generated *generated)
{
    unspool_space *space = &generated->remote->space;
    bool is_stale = has_any_changed(space, &generated->registries, registry_version);
    /* GDB's list has no counter. An entry can be replaced by another at the same address, which
     * leaves the descriptor as it was, so no entry is believed twice. */
    is_stale |= has_any_changed(space, &generated->descriptors, gdb_jit_version);
    is_stale |= generated->objects.root != NULL;
    drop_objects(generated);
    generated->perf_map.is_current = false;
    if (is_stale)
        cache_invalidate(&space->cache);
}

void generated_free(struct generated *generated)
{
    drop_objects(generated);
    arena_release(&generated->object_arena);
}
