/* The symbol tables of a Mach-O file and its .dSYM, as a source of names. */
#include "symbol/sources.h"

#include "macho/symbols.h"

static void *symbols_open(struct name_query *query)
{
    return query->files.image && query->files.image->macho ? query : NULL;
}

/* Returns the table of the module's own file or of its debug file, or NULL. */
static struct macho_symbols *table_open(struct name_query *query, bool is_own)
{
    const struct image *image = is_own ? query->files.image : query_debug_file(query);
    if (!image || !image->macho)
        return NULL;
    query_note(query, macho_index_symbols(image->macho, &query->arena), image->path,
               "the symbol table");
    return image->macho->index;
}

static bool symbol_find(void *state, struct name_query *query, struct function_symbol *symbol)
{
    (void)state;
    for (int is_own = 1; is_own >= 0; is_own--) {
        struct macho_symbols *table = table_open(query, is_own);
        const struct interval *function =
            table ? intervals_find(&table->functions, query->address, &query->arena) : NULL;
        const char *name = function ? macho_symbol_name(table, function) : NULL;
        if (name) {
            *symbol = (struct function_symbol){name, strlen(name), function->start};
            return true;
        }
    }
    return false;
}

const struct name_source macho_symbols_source = {.open = symbols_open, .find_symbol = symbol_find};
