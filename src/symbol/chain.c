/* Puts together the chain of calls at an address, from lines, DIEs and symbols. */
#include "symbol/binary.h"

#include "symbol/calls.h"
#include "symbol/lines.h"
#include "symbol/names.h"

enum {
    USUAL_DEMANGLED_SIZE = 1024,
    DEMANGLED_SIZE_MAX = 1 << 20,
    SCANS_BEFORE_INDEX = 4,
};

/* Returns a terminated copy of `length` bytes, or NULL after noting that there is no memory. */
static char *string_keep(struct binary *binary, const char *bytes, size_t length)
{
    char *copy = arena_copy_string(&binary->arena, bytes, length);
    if (!copy)
        dwarf_note(&binary->context, UNSPOOL_ERROR_NO_MEMORY, "a name");
    return copy;
}

static NOINLINE const char *demangler_call(struct binary *binary, const char *mangled)
{
    const unspool_symbolizer_options *options = binary->origin.options;
    char usual[USUAL_DEMANGLED_SIZE];
    size_t length = options->demangle(options->data, mangled, usual, sizeof usual);
    if (length == 0 || length > DEMANGLED_SIZE_MAX)
        return mangled;
    if (length < sizeof usual)
        return string_keep(binary, usual, length);

    char *whole = arena_allocate(&binary->arena, length + 1);
    if (whole)
        options->demangle(options->data, mangled, whole, length + 1);
    else
        dwarf_note(&binary->context, UNSPOOL_ERROR_NO_MEMORY, "a name");
    return whole;
}

/* Returns the demangled name, or NULL if there is none. */
static const char *name_demangle(struct binary *binary, const char *mangled)
{
    if (!mangled || !binary->origin.options->demangle)
        return NULL;
    const char *name = map_get(&binary->readable_names, (uintptr_t)mangled);
    if (!name) {
        name = demangler_call(binary, mangled);
        if (name)
            map_put(&binary->readable_names, (uintptr_t)mangled, (void *)name, &binary->arena);
    }
    return name == mangled ? NULL : name;
}

/* Returns a symbol's name as a string, which takes a copy if it has a version to leave out. */
static const char *symbol_string(struct binary *binary, const struct function_symbol *symbol)
{
    if (symbol->name[symbol->length] == '\0')
        return symbol->name;
    char *name = map_get(&binary->plain_names, (uintptr_t)symbol->name);
    if (!name) {
        name = string_keep(binary, symbol->name, symbol->length);
        if (name)
            map_put(&binary->plain_names, (uintptr_t)symbol->name, name, &binary->arena);
    }
    return name;
}

static bool symbol_find(struct binary *binary, uint64_t address, struct function_symbol *symbol)
{
    int error = tables_find(&binary->tables, &binary->origin, address, symbol);
    if (error_is_transient(error))
        dwarf_note(&binary->context, error, "the symbol table");
    return error == 0;
}

/* gcc gives a C++ function of internal linkage no linkage name, but its symbol has one. The first
 * few are found without the cost of an index. */
static const char *mangled_symbol_at(struct binary *binary, uint64_t entry)
{
    struct symbol_table table;
    struct function_symbol symbol;
    bool is_found = binary->symbol_scans < SCANS_BEFORE_INDEX && !binary->tables.placement &&
                    symbol_table_open(&table, binary->dwarf_elf, SHT_SYMTAB, &binary->arena) == 0 &&
                    symbol_table_scan(&table, entry, &symbol);
    binary->symbol_scans += binary->symbol_scans < SCANS_BEFORE_INDEX;
    if (!is_found && !symbol_find(binary, entry, &symbol))
        return NULL;
    bool is_mangled = symbol.name[0] == '_' && symbol.name[1] == 'Z';
    return symbol.start == entry && is_mangled ? symbol_string(binary, &symbol) : NULL;
}

static void call_name(struct binary *binary, struct unit *unit, struct call *call, uint64_t entry)
{
    struct die_reference die = {unit, call->die};
    bool wants_scopes = !(binary->origin.options->flags & UNSPOOL_SYMBOLIZER_NO_SCOPES);
    struct die_names names;
    die_names_find(die, true, &names);
    const char *linkage_name = names.linkage_name;
    if (!linkage_name && !call_caller(call) && names.has_scopes && !names.is_external)
        linkage_name = mangled_symbol_at(binary, entry);

    const char *function = name_demangle(binary, linkage_name);
    if (!function && wants_scopes) {
        if (names.linkage_name)
            die_names_find(die, false, &names);
        function = die_names_qualify(&names);
    }
    call->linkage_name = linkage_name ? linkage_name : names.name;
    call->function = function ? function : call->linkage_name;
}

static unspool_location *location_add(struct binary *binary, struct vector *chain,
                                      struct arena *arena)
{
    unspool_location *location = vector_add(chain, sizeof *location, arena);
    if (location)
        *location = (unspool_location){0};
    else
        dwarf_note(&binary->context, UNSPOOL_ERROR_NO_MEMORY, "the chain of calls");
    return location;
}

static void location_place(unspool_location *location, struct unit *unit,
                           const struct line_row *row)
{
    location->file = lines_file(unit, row->file);
    location->line = row->line;
    location->column = row->column;
    location->discriminator = row->discriminator;
}

/* Fills in the chain, which has one empty location, as far as DWARF can. */
static void chain_from_dwarf(struct binary *binary, struct dwarf *dwarf, uint64_t address,
                             struct vector *chain, struct arena *arena)
{
    struct unit *unit = unit_for_address(dwarf, address);
    if (!unit)
        return;
    unspool_location *location = chain->items;
    struct line_row row;
    if (lines_find(unit, address, &row))
        location_place(location, unit, &row);

    struct unit *contents = unit_contents(unit);
    uint64_t entry = 0;
    for (struct call *call = call_find(contents, address, &entry); call && location;) {
        if (!call->function)
            call_name(binary, contents, call, entry);
        location->function = call->function;
        location->linkage_name = call->linkage_name;
        /* Names found while memory ran out may not be the best, so they are not kept. */
        if (error_is_transient(binary->context.trouble))
            call->function = NULL;

        row = (struct line_row){0, call->file, call->line, call->column, call->discriminator};
        call = call_caller(call);
        location->inlined = call != NULL;
        if (call && (location = location_add(binary, chain, arena)))
            location_place(location, unit, &row);
    }
}

int binary_symbolize(struct binary *binary, uint64_t address, struct vector *chain,
                     struct arena *arena)
{
    struct dwarf_context *context = &binary->context;
    context->trouble = 0;
    chain->count = 0;
    if (!location_add(binary, chain, arena))
        return UNSPOOL_ERROR_NO_MEMORY;
    bool wants_lines = !(binary->origin.options->flags & UNSPOOL_SYMBOLIZER_NO_LINES);
    struct dwarf *dwarf = wants_lines ? binary_dwarf(binary) : NULL;
    if (dwarf)
        chain_from_dwarf(binary, dwarf, address, chain, arena);

    unspool_location *last = (unspool_location *)chain->items + chain->count - 1;
    struct function_symbol symbol;
    if (!last->function && symbol_find(binary, address, &symbol)) {
        last->linkage_name = symbol_string(binary, &symbol);
        const char *function = name_demangle(binary, last->linkage_name);
        last->function = function ? function : last->linkage_name;
    }

    if (context->trouble == UNSPOOL_ERROR_NO_MEMORY)
        return UNSPOOL_ERROR_NO_MEMORY;
    if (context->trouble && !binary->has_warned) {
        binary->has_warned = true;
        origin_warn(&binary->origin, dwarf ? binary->dwarf_path : "", context->subject,
                    context->trouble);
    }
    return chain->count > 1 || last->function || last->file ? (int)chain->count : 0;
}
