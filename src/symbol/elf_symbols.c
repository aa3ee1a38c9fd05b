/* A module's ELF symbol tables, as a source of names. */
#include "symbol/sources.h"

#include "base/hash.h"
#include "symbol/tables.h"

enum {
    SCANS_BEFORE_INDEX = 8
};

struct elf_symbols {
    struct symbol_tables tables;
    unsigned scans;
    struct map starts; /* Functions by the hash of their names, from so many tables. */
    unsigned listed_tables;
};

struct named_start {
    const char *name;
    size_t length;
    uint64_t address;
    bool is_obsolete;
};

struct start_listing {
    struct map *starts;
    const struct symbol_table *table;
    struct arena *arena;
};

static void *symbols_open(struct name_query *query)
{
    const struct module *module = CONTAINER_OF(query, struct module_names, query)->module;
    const struct image *image = query->files.image;
    if (image ? !image_is_elf(image) : !module)
        return NULL;
    struct elf_symbols *symbols = query_allocate(query, sizeof *symbols);
    if (symbols)
        symbols->tables = (struct symbol_tables){&query->files, &query->found, module};
    return symbols;
}

/* The first few symbols of an unstripped file are found without the cost of an index. */
static bool symbol_scan(struct elf_symbols *symbols, struct name_query *query,
                        struct function_symbol *symbol)
{
    const struct image *image = query->files.image;
    if (symbols->scans == SCANS_BEFORE_INDEX || !image || image->placement ||
        atomic_load(&image->indexes[IMAGE_SYMTAB]))
        return false;
    symbols->scans++;
    struct symbol_table table;
    return symbol_table_open(&table, &image->elf, SHT_SYMTAB, &query->arena) == 0 &&
           symbol_table_scan(&table, query->address, symbol);
}

static bool symbol_find(void *state, struct name_query *query, struct function_symbol *symbol)
{
    struct elf_symbols *symbols = state;
    int error = symbol_scan(symbols, query, symbol)
                    ? 0
                    : tables_find(&symbols->tables, query->address, symbol);
    if (error_is_transient(error))
        query_note(query, error, query->files.path, "the symbol table");
    return error == 0;
}

/* Of several functions with one name, this takes the first that is not an old symbol version. */
static int start_add(void *data, const struct symbol *symbol)
{
    const struct start_listing *listing = data;
    struct named_start start = {.address = symbol->value};
    start.name = symbol_name(listing->table, symbol->name, &start.length);
    if (!start.name)
        return 0;

    uint64_t key = hash_bytes(0, start.name, start.length);
    struct named_start *known = map_get(listing->starts, key);
    if (known && !known->is_obsolete)
        return 0;
    start.is_obsolete = symbol_is_obsolete(listing->table, symbol);
    known = arena_allocate(listing->arena, sizeof *known);
    if (!known || !map_put(listing->starts, key, known, listing->arena))
        return UNSPOOL_ERROR_NO_MEMORY;
    *known = start;
    return 0;
}

static bool function_find(void *state, struct name_query *query, const char *name,
                          uint64_t *address)
{
    /* Exported names come first: they are the ones that dladdr and backtrace_symbols print. */
    static const enum table_kind order[TABLE_KINDS] = {TABLE_DYNSYM, TABLE_SYMTAB, TABLE_DEBUG_FILE,
                                                       TABLE_MINI_DEBUG_INFO};
    struct elf_symbols *symbols = state;
    size_t length = strlen(name);
    for (;; symbols->listed_tables++) {
        const struct named_start *start = map_get(&symbols->starts, hash_bytes(0, name, length));
        if (start && start->length == length && memcmp(start->name, name, length) == 0) {
            *address = start->address;
            return true;
        }
        if (symbols->listed_tables == TABLE_KINDS)
            return false;

        const struct symbol_index *index;
        int error = tables_index(&symbols->tables, order[symbols->listed_tables], &index);
        if (!error)
            error = symbol_table_visit(
                &index->table, start_add,
                &(struct start_listing){&symbols->starts, &index->table, &query->arena});
        if (error_is_transient(error)) {
            query_note(query, error, query->files.path, "the symbol table");
            return false;
        }
    }
}

const struct name_source elf_symbols_source = {
    .open = symbols_open, .find_symbol = symbol_find, .find_function = function_find};
