/* Keeps each source's tables with their module, and serves the sources. */
#include "space/tables.h"

/* See the note on it in debugfile/module_files.h. */
#pragma weak files_load_debug_frame

struct module_tables {
    struct module_tables *next;
    const struct rule_source *source;
    struct arena arena;
    max_align_t own[];
};

static struct module_query *query_of(struct rule_query *query)
{
    return CONTAINER_OF(query, struct module_query, rules);
}

static struct module_tables *find_tables(struct module_tables *list,
                                         const struct rule_source *source)
{
    while (list && list->source != source)
        list = list->next;
    return list;
}

/* Returns false if another thread was first. Release: pairs with module_open_tables. */
static bool publish_tables(struct module *module, struct module_tables *tables)
{
    tables->next = atomic_load(&module->tables);
    while (!find_tables(tables->next, tables->source))
        if (atomic_compare_exchange_weak(&module->tables, &tables->next, tables))
            return true;
    return false;
}

static NOINLINE int add_tables(struct module *module, const struct rule_source *source)
{
    struct arena arena = {0};
    struct module_tables *tables = arena_allocate(&arena, sizeof *tables + source->tables_size);
    if (!tables)
        return UNSPOOL_ERROR_NO_MEMORY;
    tables->arena = arena;
    tables->source = source;
    struct module_query query = {0};
    module_query_start(&query, module, USE_FRAME);
    int error = source->open(&query.rules, tables->own, &tables->arena);
    if (error || !publish_tables(module, tables))
        arena_release(&tables->arena);
    return error;
}

int module_open_tables(struct module *module, const struct rule_source *source, const void **tables)
{
    const struct module_tables *found;
    while (!(found = find_tables(atomic_load(&module->tables), source))) {
        int error = add_tables(module, source);
        if (error)
            return error;
    }
    *tables = found->own;
    return 0;
}

void module_free_tables(struct module *module)
{
    for (struct module_tables *next, *tables = atomic_load(&module->tables); tables;
         tables = next) {
        next = tables->next;
        arena_release(&tables->arena);
    }
}

/* What is kept with an uncertain module may be of an earlier one with the same layout, so the
 * thorough check comes first. */
static int confirm_module(struct module_query *query)
{
    struct module *confirmed;
    int error =
        space_find_module(query->module->space, query->rules.address, USE_NAMES, &confirmed);
    if (error)
        return error;
    module_release(query->module);
    query->module = confirmed;
    query->rules.layout = &confirmed->layout;
    return 0;
}

static int serve_tables(struct rule_query *rules, const struct rule_source *source,
                        const void **tables)
{
    struct module_query *query = query_of(rules);
    if (query->module->lifetime == MODULE_UNCERTAIN && confirm_module(query) != 0)
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    if (!query->defers_opening || find_tables(atomic_load(&query->module->tables), source))
        return module_open_tables(query->module, source, tables);
    if (!query->unopened)
        query->unopened = source;
    return UNSPOOL_ERROR_NO_UNWIND_DATA;
}

static int serve_file(struct rule_query *query, const struct elf **elf)
{
    const struct image *file;
    int error = module_open_file(query_of(query)->module, &file);
    if (!error)
        *elf = &file->elf;
    return error;
}

static int serve_debug_frame(struct rule_query *query, struct region *bytes)
{
    if (!files_load_debug_frame)
        return UNSPOOL_ERROR_NOT_FOUND;
    struct module *module = query_of(query)->module;
    struct module_files files;
    module_describe_files(module, &files);
    return files_load_debug_frame(&files, bytes, &module->arena);
}

void module_query_start(struct module_query *query, struct module *module, enum module_use use)
{
    static const struct rule_services services = {serve_tables, serve_file, serve_debug_frame};
    struct rule_query *rules = &query->rules;
    query->module = module;
    rules->arch = module->space->arch;
    rules->memory = &module->space->memory;
    rules->layout = &module->layout;
    rules->is_local = module->is_in_place;
    rules->is_lasting = module->is_in_place && (module->lifetime == MODULE_LASTING ||
                                                module->space->backend->keeps_modules(use));
    rules->is_in_place = rules->is_lasting || (module->is_in_place && use == USE_LIVE_FRAME);
    rules->summary = &module->eh_frame;
    rules->services = &services;
}
