/* Names an address by a PDB's procedures or, in code that has none, by its public symbols. */
#include "pdb/source.h"

#include "pdb/pdb.h"

struct module_pdb {
    struct pdb pdb;
    const char *path;
    const struct pe *pe; /* NULL if there is only the PDB. */
    uint64_t base;
};

static void *module_open(struct name_query *query)
{
    const struct image *own = query->files.image;
    const struct image *image = own;
    if (own && own->pe && own->pe->pdb_path) {
        int error = found_debug_file(&query->found, &query->files, &image);
        if (error != UNSPOOL_ERROR_MISMATCH) /* That has had its warning. */
            query_note(query, error, own->pe->pdb_path, NULL);
    }
    struct module_pdb *module = image && image->pdb ? query_allocate(query, sizeof *module) : NULL;
    if (!module)
        return NULL;
    module->path = image->path;
    module->pe = own->pe;
    module->base = own->pe ? own->pe->image_base : 0;
    int error = pdb_open(&module->pdb, image->pdb, &query->arena);
    query_note(query, error, image->path, NULL);
    return error ? NULL : module;
}

/* Returns the piece of code that holds an address, or NULL. It leaves `procedure->name` NULL unless
 * a procedure does too. */
static const struct interval *code_find(struct pdb *pdb, uint64_t address,
                                        struct pdb_procedure *procedure)
{
    *procedure = (struct pdb_procedure){0};
    const struct interval *piece = intervals_find(&pdb->contributions, address, pdb->arena);
    if (piece) {
        procedure->unit = (struct pdb_unit *)pdb->units.items + piece->value;
        pdb_find_procedure(pdb, address, procedure);
    }
    return piece;
}

static void trouble_report(struct module_pdb *module, struct name_query *query)
{
    query_note(query, module->pdb.trouble, module->path, NULL);
    module->pdb.trouble = 0;
}

/* A 32-bit program has an underscore before each name but those that Microsoft's rules mangle. */
static void underscore_drop(const struct pdb *pdb, struct function_symbol *symbol)
{
    if (pdb->msf->word_size == sizeof(uint32_t) && symbol->name[0] == '_') {
        symbol->name++;
        symbol->length--;
    }
}

static void procedure_name(struct pdb *pdb, const struct pdb_procedure *procedure,
                           struct name_query *query, unspool_location *call)
{
    const char *mangled = NULL;
    struct function_symbol symbol;
    if (pdb_find_public(pdb, procedure->start, &symbol) && symbol.start == procedure->start) {
        underscore_drop(pdb, &symbol);
        const char *name = symbol.name;
        if (name[0] == '?' || (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R')))
            mangled = name;
    }
    call->linkage_name = mangled ? mangled : procedure->name;
    call->function = query_demangle(query, mangled);
    if (!call->function && query_has_flag(query, UNSPOOL_SYMBOLIZER_NO_SCOPES))
        call->function = call->linkage_name;
    if (!call->function && (mangled || query_has_flag(query, UNSPOOL_SYMBOLIZER_ALL_PARAMETERS)))
        call->function = pdb_procedure_name(pdb, procedure);
    if (!call->function)
        call->function = procedure->name;
}

static void calls_find(void *state, struct name_query *query)
{
    struct module_pdb *module = state;
    struct pdb *pdb = &module->pdb;
    uint64_t address = query->address - module->base;
    struct pdb_procedure procedure;
    if (code_find(pdb, address, &procedure) && procedure.name)
        pdb_find_calls(pdb, &procedure, address, query);
    if (query->chain.count > 0)
        procedure_name(pdb, &procedure, query, query->chain.items);
    query_reverse_chain(query);
    trouble_report(module, query);
}

/* A public symbol has no size. It names no more than the piece of code that it is in, no more than
 * one function of the exception table, and nothing if it is a procedure's, which has a size. */
static bool public_find(struct module_pdb *module, const struct interval *piece, uint64_t address,
                        struct function_symbol *symbol)
{
    struct pdb *pdb = &module->pdb;
    struct pdb_procedure procedure;
    if (!pdb_find_public(pdb, address, symbol) || symbol->start < piece->start ||
        (code_find(pdb, symbol->start, &procedure) && procedure.name))
        return false;
    underscore_drop(pdb, symbol);
    return !module->pe ||
           pe_function_start(module->pe, module->base + address) <= module->base + symbol->start;
}

static bool symbol_find(void *state, struct name_query *query, struct function_symbol *symbol)
{
    struct module_pdb *module = state;
    uint64_t address = query->address - module->base;
    struct pdb_procedure procedure;
    const struct interval *piece = code_find(&module->pdb, address, &procedure);
    if (procedure.name)
        *symbol = (struct function_symbol){procedure.name, strlen(procedure.name), procedure.start};
    bool is_found = procedure.name || (piece && public_find(module, piece, address, symbol));
    if (is_found)
        symbol->start += module->base;
    trouble_report(module, query);
    return is_found;
}

const struct name_source pdb_source = {
    .open = module_open, .find_calls = calls_find, .find_symbol = symbol_find};
