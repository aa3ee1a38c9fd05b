/* Asks the sources of names in turn, and joins their answers. */
#include "symbol/sources.h"

#include "arch.h"
#include "breakpad/source.h"
#include "dwarf/source.h"
#include "go/names.h"
#include "pdb/source.h"

/* Those that know more come first. */
static const struct name_source *const sources[] = {
    &registered_code_source,    /* What a runtime has said of the code that it generated. */
    &preferred_breakpad_source, /* Only where the user has asked for it. */
    &dwarf_source,              /* In the module, its debug file or its .dSYM. */
    &debug_map_source,          /* DWARF in the object files of a Mach-O module. */
    &pdb_source,                /* Windows's debug data. */
    &go_names_source,           /* Go's own table, which stripping leaves. */
    &breakpad_source,           /* In a debug folder. */
    &plt_source,           /* Before the symbol tables, where mold has other names for stubs. */
    &elf_symbols_source,   /* .symtab, .dynsym, the debug file's and MiniDebugInfo. */
    &macho_symbols_source, /* Of the module or its .dSYM. */
    &perf_map_source,      /* Generated code that was never registered. */
};

/* Returns the state of the source at a position, or NULL if it has nothing for the module. */
static void *source_open(struct module_names *names, size_t position)
{
    struct source_state *state = &names->states[position];
    if (!state->is_open) {
        state->own = sources[position]->open(&names->query);
        state->is_open = state->own || !error_is_transient(names->query.trouble);
    }
    return state->own;
}

static bool symbol_find(struct name_query *query, struct function_symbol *symbol)
{
    struct module_names *names = CONTAINER_OF(query, struct module_names, query);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        void *state = sources[i]->find_symbol ? source_open(names, i) : NULL;
        if (state && sources[i]->find_symbol(state, query, symbol))
            return true;
    }
    return false;
}

struct module_names *names_create(void)
{
    struct arena arena = {0};
    struct module_names *names =
        arena_allocate(&arena, sizeof *names + COUNT_OF(sources) * sizeof names->states[0]);
    if (names) {
        names->query.arena = arena;
        names->query.find_symbol = symbol_find;
    }
    return names;
}

/* Returns a symbol's name as a string, which takes a copy if it has a version to leave out. */
static const char *symbol_string(struct module_names *names, const struct function_symbol *symbol)
{
    if (symbol->name[symbol->length] == '\0')
        return symbol->name;
    char *name = map_get(&names->plain_names, (uintptr_t)symbol->name);
    if (!name && (name = query_allocate(&names->query, symbol->length + 1))) {
        memcpy(name, symbol->name, symbol->length);
        map_put(&names->plain_names, (uintptr_t)symbol->name, name, &names->query.arena);
    }
    return name;
}

/* Names the outermost function by its symbol, or adds to the names that it has. */
static void symbol_apply(struct module_names *names, unspool_location *location)
{
    struct name_query *query = &names->query;
    bool is_named = location->function != NULL;
    if (query->role == SYMBOL_IS_A_NEIGHBOUR || (is_named && query->role == SYMBOL_ADDS_NOTHING))
        return;
    struct function_symbol symbol;
    if (!symbol_find(query, &symbol) || (is_named && symbol.name[0] != '_'))
        return;

    bool wants_scopes = !query_has_flag(query, UNSPOOL_SYMBOLIZER_NO_SCOPES);
    location->linkage_name = symbol_string(names, &symbol);
    if (is_named && query->role == SYMBOL_ADDS_FINAL_NAME && wants_scopes)
        return;
    const char *readable = query_demangle(query, location->linkage_name);
    if (readable || !is_named || !wants_scopes)
        location->function = readable ? readable : location->linkage_name;
}

static void calls_find(struct module_names *names, bool wants_lines)
{
    struct name_query *query = &names->query;
    for (size_t i = 0; i < COUNT_OF(sources) && query->chain.count == 0; i++) {
        bool is_wanted = sources[i]->find_calls && (wants_lines || sources[i]->is_free);
        void *state = is_wanted ? source_open(names, i) : NULL;
        if (state)
            sources[i]->find_calls(state, query);
        const unspool_location *first = query->chain.items;
        if (query->chain.count == 1 && !first->function && !first->file)
            query->chain.count = 0;
    }
    /* A chain that ran out of memory may lack its outer calls, so only a symbol is believed. */
    if (query->trouble == UNSPOOL_ERROR_NO_MEMORY)
        query->chain.count = 0;
}

static void trouble_tell(struct module_names *names)
{
    struct name_query *query = &names->query;
    if (query->trouble && !query->has_warned)
        files_warn(&query->files, query->trouble_path, query->trouble_part, query->trouble);
    query->has_warned |= query->trouble != 0;
}

int names_find_chain(struct module_names *names, uint64_t address, bool wants_lines)
{
    struct name_query *query = &names->query;
    query->address = address;
    query->chain.count = 0;
    query->role = SYMBOL_ADDS_NOTHING;
    query->trouble = 0;
    calls_find(names, wants_lines);
    if (query->chain.count == 0 && !query_add_call(query))
        return UNSPOOL_ERROR_NO_MEMORY;

    unspool_location *chain = query->chain.items;
    size_t count = query->chain.count;
    symbol_apply(names, &chain[count - 1]);
    for (size_t i = 0; i < count; i++) {
        chain[i].inlined = i + 1 < count;
        chain[i].linkage_name = chain[i].linkage_name ? chain[i].linkage_name : chain[i].function;
    }
    trouble_tell(names);
    if (query->trouble == UNSPOOL_ERROR_NO_MEMORY && !chain[count - 1].function)
        return UNSPOOL_ERROR_NO_MEMORY;
    return count > 1 || chain->function || chain->file ? (int)count : 0;
}

static int failure_of(struct module_names *names)
{
    trouble_tell(names);
    return error_is_transient(names->query.trouble) ? names->query.trouble
                                                    : UNSPOOL_ERROR_NOT_FOUND;
}

int names_find_function(struct module_names *names, const char *name, uint64_t *address)
{
    names->query.trouble = 0;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        void *state = sources[i]->find_function ? source_open(names, i) : NULL;
        if (state && sources[i]->find_function(state, &names->query, name, address))
            return 0;
    }
    return failure_of(names);
}

int names_open_any(struct module_names *names)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (source_open(names, i))
            return 0;
    return failure_of(names);
}
